"""The Gaussian process, against a slow reference that refits."""

from dataclasses import replace

import naive_gaussian as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinfold.estimators import dump_process, fit_process, restore_process
from kinfold.estimators.gaussian import _learning, _regions, _solving
from kinfold.estimators.gaussian._loss import loss_and_slopes

CATEGORICAL = np.array([False, False, False, True, True])
CLOSE = {"atol": 1e-3, "rtol": 0}  # float32, on targets whose spread is 1


@pytest.fixture(autouse=True)
def few_steps(monkeypatch, request):
    if "learns" not in request.node.name:
        monkeypatch.setattr(_learning, "_STEPS", 8)


@pytest.fixture
def small_regions(monkeypatch):
    for name, value in {"EXACT_ROWS": 100, "_FEWEST_ROWS": 70, "_MOST_ROWS": 70}.items():
        monkeypatch.setattr(_regions, name, value)


def make_table(n_rows, n_classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n_rows, 3)), rng.integers(-1, 4, (n_rows, 2))])
    y = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 3] == 1) + 0.2 * rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.1, 2] = np.nan
    return X, np.digitize(y, np.linspace(-0.4, 0.4, n_classes - 1)) if n_classes else y


def fit(X, y, n_classes=0, categorical=CATEGORICAL, **given):
    given = {"weights": None, "groups": None, "time": None} | given
    return fit_process(X, categorical, y, n_classes=n_classes, seed=0, **given)


def extras(kind, n_rows):
    rng = np.random.default_rng(1)
    return {
        "plain": {},
        "weights": {"weights": rng.uniform(0.2, 3, n_rows)},
        "groups": {"groups": rng.integers(0, 20, n_rows), "weights": rng.uniform(0.2, 3, n_rows)},
        "time": {"time": rng.permutation(n_rows) // 2},
    }[kind]


def slow_weights(process, X, known, queries):
    rows, similarity = process.examples.take(known), process.lesson.similarity
    return naive.row_weights(similarity, X[known], rows.weights, rows.groups, queries)


def slow_sums(process, X, known, queries):
    y = process.examples.y[known]
    outputs = np.eye(process.n_classes)[y] if process.n_classes else y[:, None]
    return slow_weights(process, X, known, queries) @ (outputs - process.lesson.link.means)


def partition(labels):
    return [(np.flatnonzero(labels != i), np.flatnonzero(labels == i)) for i in np.unique(labels)]


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("kind", ["plain", "weights", "groups"])
def test_the_loss_and_its_gradient_are_the_references(kind, n_classes):
    X, y = make_table(70, n_classes)
    process, rng = fit(X, y, n_classes, **extras(kind, 70)), np.random.default_rng(0)
    rows = process.examples
    space = _learning._TermSpace(process.lesson.similarity.pieces, rows)
    terms = 0.3 * rng.normal(size=space.size)

    def slow(terms):
        return naive.loss(*space.model(terms), X, rows.y, n_classes, rows.weights, rows.groups)

    loss, slopes = loss_and_slopes(*space.model(terms), rows)
    assert loss == pytest.approx(slow(terms), abs=1e-5)
    for places in space._terms(np.arange(space.size)):  # a random direction in each kind of term
        step = np.zeros(space.size)
        step[places.ravel()] = 1e-6 * rng.normal(size=places.size)
        expected = (slow(terms + step) - slow(terms - step)) / 2
        assert space.gradient(slopes) @ step == pytest.approx(expected, rel=2e-3, abs=1e-11)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("kind", ["plain", "groups", "time"])
def test_predictions_and_influences_are_the_references(kind, n_classes):
    (X, y), queries = make_table(150, n_classes), make_table(70, seed=1)[0]
    queries[:2, 0], queries[2, 3] = (1e300, -1e300), 9
    process = fit(X, y, n_classes, **extras(kind, 150))
    sums, link = slow_sums(process, X, np.arange(150), queries), process.lesson.link
    expected = process.centre + process.spread * (sums + link.means)
    if n_classes:
        expected = naive.probabilities(link, sums)
    assert_allclose(process.predict(queries, 1), expected, **CLOSE)

    found, weights = process.influences(queries, 4), slow_weights(process, X, range(150), queries)
    assert_allclose(found.weights, weights[found.queries, found.rows], **CLOSE)
    assert_allclose(np.abs(found.weights), -np.sort(-np.abs(weights))[:, :4].ravel(), **CLOSE)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("folds", ["shuffled", "sampled", "by group", "across groups", "forward"])
def test_held_out_predictions_are_those_of_a_refit(folds, n_classes, monkeypatch):
    monkeypatch.setattr(_solving, "_STRIP", 64)
    X, y = make_table(200, n_classes)
    given = extras(
        {"shuffled": "plain", "sampled": "weights", "forward": "time"}.get(folds, "groups"), 200
    )
    sides = partition(given["groups"] % 3 if folds == "by group" else np.arange(200) % 4)
    if folds == "sampled":
        sides = [(train[::-1], test[::-3]) for train, test in sides]
    if folds == "forward":
        order = np.argsort(given["time"])
        sides = [(order[:start], order[start : start + 30]) for start in (100, 130, 160)]
    process = fit(X, y, n_classes, **given)
    expected = np.vstack([slow_sums(process, X, train, X[test]) for train, test in sides])
    assert_allclose(process.held_out_sums(sides, 1), expected, **CLOSE)


@pytest.mark.usefixtures("small_regions")
def test_each_region_is_exact_on_its_own_rows():
    (X, y), queries = make_table(300), make_table(50, seed=1)[0]
    process, sides = fit(X, y), partition(np.arange(300) % 3)
    similarity, regions = process.lesson.similarity, process.regions
    assert len(regions.rows) > 4
    assert {len(rows) for rows in regions.rows} == {70}

    def slow(train, asked):
        homes = regions.locate(similarity, similarity.pieces.place(asked))
        sums = np.empty((len(asked), 1))
        for home in set(homes):
            known = np.intersect1d(regions.rows[home], train)
            sums[homes == home] = slow_sums(process, X, known, asked[homes == home])
        return sums

    expected = np.vstack([slow(train, X[test]) for train, test in sides])
    assert_allclose(process.held_out_sums(sides, 1), expected, **CLOSE)
    expected = process.centre + process.spread * slow(np.arange(300), queries)
    assert_allclose(process.predict(queries, 1), expected, **CLOSE)


@pytest.mark.usefixtures("small_regions")
def test_a_crowd_of_equal_rows_is_cut_down_to_a_regions_size():
    X, y = make_table(300)
    X[:200] = X[0]
    process = fit(X, y)
    assert max(map(len, process.regions.rows)) == 70
    held_out = process.held_out(partition(np.arange(300) % 3), 1)
    assert held_out.shape == (300, 1)
    assert process.predict(X[:1], 1)[0, 0] == pytest.approx(y[:200].mean(), abs=0.3)


@pytest.mark.usefixtures("small_regions")
@pytest.mark.parametrize(("n_rows", "n_classes"), [(90, 0), (600, 3)])
def test_results_are_the_same_on_any_threads_in_any_company_and_from_the_state(n_rows, n_classes):
    X, y = make_table(n_rows, n_classes)
    first, second = fit(X, y, n_classes), fit(X, y, n_classes)
    sides, expected = partition(np.arange(n_rows) % 3), first.predict(X, 1)
    assert_array_equal(first.held_out(sides, 1), second.held_out(sides, 3))
    assert_array_equal(second.predict(X, 3), expected)
    assert_array_equal(first.predict(X[7:8], 1), expected[7:8])
    restored = restore_process(dump_process(fit(X, y, n_classes), 2), X)
    assert len(restored.solved) == len(restored.regions.rows)
    assert_array_equal(restored.predict(X, 1), expected)
    assert_array_equal(restored.influences(X[:3], 5).rows, first.influences(X[:3], 5).rows)


def test_it_learns_which_columns_matter():
    (X, y), (queries, truth) = make_table(400), make_table(300, seed=1)
    process = fit(X, 1e9 + 1e3 * y)
    assert ((process.predict(queries, 1)[:, 0] - 1e9) / 1e3 - truth).std() < 0.27  # noise is 0.2


def test_it_learns_too_little_from_noise_to_look_good_on_held_out_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 40)), rng.normal(size=100)
    process, sides = fit(X, y, categorical=np.zeros(40, bool)), partition(np.arange(100) // 20)
    assert (process.held_out(sides, 1)[:, 0] - y).std() > 0.97 * y.std()
    plain = replace(process, lesson=process.lesson._replace(optimism=0.0))
    assert (plain.held_out(sides, 1)[:, 0] - y).std() < (process.held_out(sides, 1)[:, 0] - y).std()


@pytest.mark.parametrize("n_rows", [1, 2, 40])
@pytest.mark.parametrize("columns", ["varied", "constant", "blank"])
def test_a_constant_target_is_predicted(columns, n_rows):
    X = make_table(n_rows)[0]
    X[:, :3] = {"varied": X[:, :3], "constant": 1.0, "blank": np.nan}[columns]
    X[:, 3:] = 0
    assert_allclose(fit(X, np.full(n_rows, 7.0)).predict(X, 1), 7)
    assert_allclose(fit(X, np.ones(n_rows, int), 3).predict(X, 1), [[0, 1, 0]] * n_rows)
