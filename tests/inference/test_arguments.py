"""What every protocol makes of its estimator and of the positive class."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import people, table

import kinfold
from kinfold import KNeighborsClassifier

X, Y, _ = table(n=80)
X, RARE = StandardScaler().fit_transform(X), np.quantile(Y, 0.7) < Y
FRAUD, CV = np.where(RARE, "fraud", "ok"), ms.KFold(3)
GRID = {"n_neighbors": [1, 3, 9, 25]}


def f1_for(label):
    return metrics.make_scorer(metrics.f1_score, pos_label=label)


def search_by(scoring, kind=kinfold.GridSearchCV, **settings):
    return kind(KNeighborsClassifier(), GRID, scoring=scoring, cv=CV, **settings)


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("fraud", "ok", "fraud"),
        ("sick", "fine", "sick"),
        (2, 1, 2),
        (0, 1, 1),
        (-1, 1, 1),
        (False, True, True),
        ("No", "Yes", "Yes"),
    ],
)
def test_every_protocol_takes_the_same_class(rare, common, positive):
    y, model, scorer = np.where(RARE, rare, common), KNeighborsClassifier(3), f1_for(positive)
    expected = ms.cross_val_score(model, X, y, cv=CV, scoring=scorer).mean()
    given = {"cv": CV, "scoring": "f1"}
    compared = kinfold.compare({"a": model, "b": LogisticRegression()}, X, y, **given)
    for result in (kinfold.evaluate(model, X, y, **given), compared.evaluations["a"]):
        assert (result.positive, result.estimate) == (positive, pytest.approx(expected))
    tested = kinfold.permutation_test(model, X, y, n_permutations=1, **given)
    assert tested.score == pytest.approx(expected)

    model.fit(X[:40], y[:40])
    test = X[40:], y[40:]
    compared = kinfold.compare_models({"a": model, "b": model}, *test, scoring="f1")
    for result in (kinfold.evaluate_model(model, *test, scoring="f1"), compared.evaluations["a"]):
        assert (result.positive, result.estimate) == (positive, pytest.approx(scorer(model, *test)))
    assert kinfold.train_validate_test(search_by(None), X, y, scoring="f1").positive == positive

    ax = kinfold.plot_roc(kinfold.evaluate(model, X, y, cv=CV), ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [str(positive)]


def test_a_fitted_model_knows_a_class_that_the_test_rows_lack():
    model = KNeighborsClassifier(1).fit(X, FRAUD)
    result = kinfold.evaluate_model(model, X[~RARE], FRAUD[~RARE], scoring="specificity")
    assert (result.positive, result.estimate) == ("fraud", 1)


@pytest.mark.parametrize("positive", [None, "ok"])
@pytest.mark.parametrize(
    "wrap",
    [
        search_by,
        lambda scoring: search_by(scoring, ms.GridSearchCV),
        lambda scoring: search_by({"a": "accuracy", "b": scoring}, refit="b"),
        lambda scoring: make_pipeline(StandardScaler(), search_by(scoring)),
    ],
)
def test_a_search_by_f1_tunes_for_the_positive_class_where_no_label_is_1(wrap, positive):
    given, label = wrap("f1"), positive or "fraud"
    expected = ms.cross_val_score(wrap(f1_for(label)), X, FRAUD, cv=CV, scoring=f1_for(label))
    for scoring in (None, "f1"):
        result = kinfold.evaluate(given, X, FRAUD, cv=CV, scoring=scoring, positive=positive)
        assert_allclose(result.split_scores, expected)
        assert result.positive == label
        assert "tuned_on_another_metric" not in str(result)
    assert repr(given) == repr(wrap("f1"))


@pytest.mark.slow
def test_the_other_protocols_give_a_search_the_class_too():
    named, spelt = search_by("f1"), search_by(f1_for("fraud"))
    compared = kinfold.compare({"a": named, "b": spelt}, X, FRAUD, cv=CV, scoring="f1")
    assert compared.differences[0].estimate == 0
    for run in (
        lambda search: kinfold.train_validate_test(search, X, FRAUD).estimate,
        lambda search: kinfold.permutation_test(search, X, FRAUD, cv=CV, n_permutations=1).score,
    ):
        assert run(named) == pytest.approx(run(spelt))


def test_a_search_that_can_tune_for_1_is_judged_as_it_is():
    y, search = np.where(RARE, 2, 1), search_by("f1")
    for scoring in (None, "f1"):
        result = kinfold.evaluate(search, X, y, cv=CV, scoring=scoring)
        assert result.positive == 1
        assert_allclose(result.split_scores, ms.cross_val_score(search, X, y, cv=CV))
    result = kinfold.evaluate(search, X, y, cv=CV, scoring="f1", positive=2)
    assert_allclose(result.split_scores, ms.cross_val_score(search, X, y, cv=CV, scoring=f1_for(2)))
    assert "by f1 for 1, and is judged here by f1 for 2" in str(result)
    with pytest.raises(ValueError, match="would be ignored"):
        kinfold.evaluate(search, X, y, positive=2)


def test_the_replacement_for_scikit_learns_test_keeps_its_rule():
    job = KNeighborsClassifier(), X, np.where(RARE, 2, 1)
    given = {"cv": CV, "scoring": "f1", "n_permutations": 1}
    ours = kinfold.permutation_test_score(*job, **given)
    assert ours[0] == pytest.approx(ms.permutation_test_score(*job, **given)[0])


@pytest.mark.parametrize("model", [KNeighborsClassifier(), search_by(None), LogisticRegression()])
def test_a_checkpoint_keeps_probabilities(model, tmp_path):
    expected = kinfold.evaluate(model, X, FRAUD, cv=CV).probabilities
    for _ in ("written", "read"):
        result = kinfold.evaluate(model, X, FRAUD, cv=CV, checkpoint=tmp_path)
        assert_array_equal(result.probabilities, expected)
    assert kinfold.plot_roc(result, ax=Figure().subplots()).lines


def test_what_is_no_estimator_is_told_what_to_use():
    saved = kinfold.tune(people(), target="size", k=[3], folds=2, repeats=1).model
    for thing, advice in (
        (saved, "use kinfold.train, or give AutoRegressor"),
        (Ridge, r"the class Ridge. Call it to make one: Ridge\(\)"),
        ("ridge", "got a str. Give one such as"),
        (None, "Give one such as"),
    ):
        for protocol in (
            kinfold.evaluate,
            kinfold.evaluate_model,
            kinfold.train_validate_test,
            kinfold.permutation_test,
            kinfold.permutation_test_score,
        ):
            with pytest.raises(ValueError, match=advice):
                protocol(thing, X, Y)
        for protocol in (kinfold.compare, kinfold.compare_models):
            with pytest.raises(ValueError, match=advice):
                protocol({"a": Ridge(), "b": thing}, X, Y)
