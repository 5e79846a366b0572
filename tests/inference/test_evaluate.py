import json
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor as TheirRegressor
from sklearn.preprocessing import StandardScaler
from support import knn_grid, pipeline, table

import kinfold
from kinfold import KNeighborsClassifier, KNeighborsRegressor, evaluate

MSE, MAE = "neg_mean_squared_error", "neg_mean_absolute_error"
X, Y, LABELS = table(n=120)
X = StandardScaler().fit_transform(X)
FOLDS = ms.KFold(4, shuffle=True, random_state=0)


def search(model=KNeighborsRegressor, ks=(1, 3, 9, 27), **settings):
    return kinfold.GridSearchCV(model(), {"n_neighbors": list(ks)}, **settings)


def codes(result):
    return [warning.code for warning in result.warnings]


def test_nesting_equals_scikit_learns_and_keeps_what_it_saw():
    grid = knn_grid(n_neighbors=[2, 5, 11], p=[1, 2])
    theirs = ms.GridSearchCV(pipeline(StandardScaler(), TheirRegressor()), grid, scoring=MSE, cv=3)
    slow = ms.cross_validate(theirs, X, Y, cv=FOLDS, return_estimator=True)
    result = evaluate(theirs, X, Y, cv=FOLDS, interval="corrected_t", level=0.9)
    scores = slow["test_score"]
    assert_allclose(result.split_scores, scores)
    assert_allclose(
        [result.mean, result.std, result.standard_error],
        [scores.mean(), scores.std(ddof=1), stats.sem(scores)],
    )
    limits = stats.t.interval(0.9, 3, scores.mean(), scores.std(ddof=1) * (1 / 4 + 1 / 3) ** 0.5)
    assert_allclose([result.low, result.high], limits)
    assert result.chosen_params == [fitted.best_params_ for fitted in slow["estimator"]]
    best = np.mean([fitted.best_score_ for fitted in slow["estimator"]])
    assert result.optimism == pytest.approx(best - scores.mean())
    assert_allclose(
        result.predictions.sort_values("row")["prediction"],
        ms.cross_val_predict(theirs, X, Y, cv=FOLDS),
    )
    assert (result.route, result.metric) == ("shared graph", MSE)


@pytest.mark.sweep(8)
@pytest.mark.parametrize(
    "interval",
    [
        "auto",
        "corrected_t",
        "fold_floor_t",
        "conservative_z",
        "bates",
        "row_wald",
        "bbc_cv",
        "doubled_bootstrap",
    ],
)
@pytest.mark.parametrize("scoring", ["accuracy", "neg_root_mean_squared_error"])
def test_every_interval_is_ordered_in_range_and_on_the_graph(interval, scoring):
    # Nearly separable classes and a nearly exact target press the limits against their range.
    y = (X[:, 0] > 0).astype(int) if scoring == "accuracy" else X[:, 0].round()
    y[:2] = 1 - y[:2]
    model = search(
        KNeighborsClassifier if scoring == "accuracy" else KNeighborsRegressor,
        scoring=scoring,
        cv=3,
    )
    cv = None if interval == "bbc_cv" else ms.RepeatedKFold(n_splits=6, n_repeats=1, random_state=0)
    narrow, wide = (
        evaluate(model, X[:, :1], y, cv=cv, interval=interval, level=level)
        for level in (0.5, 0.999)
    )
    assert wide.low < narrow.low <= narrow.estimate <= narrow.high <= wide.high
    assert wide.high <= (scoring == "accuracy")
    assert wide.route == "shared graph"
    assert wide.method == {"auto": "shaped_t"}.get(interval, interval)


def test_bates_equals_its_plain_definition():
    folds, model = [test for _, test in FOLDS.split(X)], Ridge()

    def losses(tested, *left_out):
        train = np.setdiff1d(
            np.arange(120), np.concatenate([folds[i] for i in (tested, *left_out)])
        )
        return (model.fit(X[train], Y[train]).predict(X[folds[tested]]) - Y[folds[tested]]) ** 2

    outer = [losses(i) for i in range(4)]
    inner = np.reshape([losses(j, i) for i, j in permutations(range(4), 2)], (4, -1))
    excess = [
        (a.mean() - b.mean()) ** 2 - b.var(ddof=1) / 30 for a, b in zip(inner, outer, strict=True)
    ]
    floor = inner.std(ddof=1) / 120**0.5
    error = np.clip(np.sqrt(max(0, 0.75 * np.mean(excess))), floor, 2 * floor)
    centre = inner.mean() - 1.5 * (inner.mean() - np.mean(outer))
    result = evaluate(model, X, Y, cv=FOLDS, scoring=MSE, interval="bates")
    assert_allclose([-result.high, -result.low], stats.norm.interval(0.95, centre, error))


def test_bbc_cv_equals_its_plain_definition():
    ks, rng = (1, 3, 9, 27), np.random.default_rng(0)
    losses = np.column_stack([abs(ms.cross_val_predict(TheirRegressor(k), X, Y) - Y) for k in ks])
    scores = []
    for drawn in (rng.integers(120, size=120) for _ in range(999)):
        scores.append(
            -np.delete(losses, drawn, axis=0)[:, losses[drawn].mean(axis=0).argmin()].mean()
        )
    result = evaluate(search(scoring=MAE).fit(X, Y), X, Y, interval="bbc_cv")
    expected = [np.mean(scores), *np.quantile(scores, [0.025, 0.975])]
    assert_allclose([result.estimate, result.low, result.high], expected)


def test_row_wald_takes_roots_for_rmse_and_does_not_shrink_with_repeats():
    errors = (ms.cross_val_predict(Ridge(), X, Y, cv=FOLDS) - Y) ** 2
    limits = np.sqrt(stats.norm.interval(0.95, errors.mean(), errors.std() / 120**0.5))
    for cv in (FOLDS, list(FOLDS.split(X)) * 3):
        result = evaluate(
            Ridge(), X, Y, cv=cv, scoring="neg_root_mean_squared_error", interval="row_wald"
        )
        assert_allclose([-result.high, -result.low], limits)


@pytest.mark.slow
def test_the_nested_estimate_is_not_optimistic_and_repeats_do_not_shrink_its_interval():
    rng, model = np.random.default_rng(0), search(KNeighborsClassifier, range(1, 20, 2))
    draws = [(rng.normal(size=(40, 2)), rng.integers(2, size=40)) for _ in range(250)]
    results = [evaluate(model, *draw, cv=ms.KFold(5)) for draw in draws]
    assert np.mean([result.estimate for result in results]) == pytest.approx(0.5, abs=0.025)
    assert np.mean([result.optimism for result in results]) > 0.05
    worst = draws[np.argsort([result.estimate for result in results])[25]]
    result = evaluate(model, *worst, cv=ms.RepeatedKFold(n_splits=5, n_repeats=40, random_state=0))
    assert result.mean + 1.96 * result.standard_error < 0.5
    assert result.low < 0.5 < result.high


def test_default_splits_are_shuffled_stratified_seeded_and_repeated():
    order = np.argsort(LABELS)
    first, again, other = (
        evaluate(KNeighborsClassifier(), X[order], LABELS[order], random_state=s) for s in (1, 1, 2)
    )
    assert first.to_json() == again.to_json() != other.to_json()
    assert first.protocol == "10 × 10-fold cross-validation"
    for _, tested in first.predictions.groupby("split"):
        assert_allclose(np.bincount(LABELS[order][tested["row"]]), np.bincount(LABELS) / 10, atol=1)


@pytest.mark.parametrize("kind", ["groups", "time"])
def test_groups_and_time_are_respected_at_both_levels(kind):
    units = np.random.default_rng(0).permutation(120) // 6
    seen = []

    class Spy(DummyRegressor):
        def fit(self, X, y):
            self.trained_ = X[:, 0]
            return super().fit(X, y)

        def predict(self, X):
            seen.append(
                not set(X[:, 0]) & set(self.trained_)
                and (kind == "groups" or X.min() > self.trained_.max())
            )
            return super().predict(X)

    tuned = kinfold.GridSearchCV(Spy(), {"strategy": ["mean", "median"]}, scoring=MSE, cv=2)
    result = evaluate(tuned, units[:, None], Y, cv=3, **{kind: units})
    assert len(seen) >= 3 * 5
    assert all(seen)
    assert (result.approximate, result.unit) == (
        (True, "row") if kind == "time" else (False, "group")
    )
    assert tuned.cv == 2


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({"cv": ms.LeaveOneOut(), "scoring": MSE}, "doubled_wald"),
        ({"cv": ms.LeaveOneOut()}, "doubled_bootstrap"),
        ({"cv": ms.ShuffleSplit(1, random_state=0)}, "doubled_bootstrap"),
        ({"cv": ms.ShuffleSplit(8, random_state=0)}, "shaped_t"),
        ({"cv": ms.TimeSeriesSplit()}, "forward_t"),
        ({"cv": ms.TimeSeriesSplit(), "scoring": MSE, "interval": "newey_west"}, "newey_west"),
        ({"scoring": lambda model, X, y: -abs(model.predict(X) - y).max(), "cv": 3}, "shaped_t"),
    ],
)
def test_auto_suits_the_splits(settings, method):
    result = evaluate(KNeighborsRegressor(), X, Y, **settings)
    assert result.method == method
    assert result.low < result.estimate < result.high
    assert json.loads(result.to_json())["low"] == result.low


def test_r2_over_small_groups_is_pooled():
    result = evaluate(KNeighborsRegressor(), X, Y, groups=np.argsort(np.argsort(Y)) // 10)
    predicted = result.predictions
    assert result.estimate == pytest.approx(r2_score(Y[predicted["row"]], predicted["prediction"]))
    assert (result.pooled, result.std) == (True, None)


@pytest.mark.parametrize("cv", [FOLDS, ms.LeaveOneOut()])
@pytest.mark.parametrize("scoring", [MSE, MAE, "neg_max_error", "accuracy", "neg_log_loss"])
def test_the_baseline_is_a_constant_fitted_in_each_split(cv, scoring):
    if scoring in ("accuracy", "neg_log_loss"):
        model, dummy, y = KNeighborsClassifier(), DummyClassifier(), LABELS[:41]
    else:
        model, y = KNeighborsRegressor(), Y[:41]
        dummy = DummyRegressor(strategy="median" if scoring == MAE else "mean")
    expected = kinfold.cross_val_score(dummy, X[:41], y, cv=cv, scoring=scoring).mean()
    assert evaluate(model, X[:41], y, cv=cv, scoring=scoring).baseline == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interval": "naive"}, "interval='naive' is not an option"),
        ({"interval": "bates", "scoring": "r2"}, "mean over rows, which r2 is not"),
        ({"interval": "bates", "groups": np.arange(120) // 4}, "assumes independent rows"),
        ({"interval": "bates", "cv": 2}, "at least 3 folds"),
        ({"interval": "corrected_t", "time": np.arange(120)}, "these are forward.*forward_t"),
        ({"interval": "corrected_t", "cv": ms.LeaveOneOut(), "scoring": "r2"}, "pooled"),
        ({"interval": "conservative_z", "cv": 2}, "too few to train on"),
        ({"interval": "bbc_cv"}, "needs a grid or random search"),
        ({"groups": np.arange(120) % 2}, "2 groups are too few"),
        ({"groups": [None] * 120}, "groups has no value at row 0"),
        ({"groups": Y, "time": Y}, "Give only one"),
        ({"time": Y, "cv": ms.TimeSeriesSplit()}, "trains on rows that are later"),
        ({"level": 95}, "level=95 is not valid"),
        ({"scoring": lambda *_: {"a": 1, "b": 2}}, "several metrics"),
        ({"scoring": ["r2", "r2"]}, "distinct names"),
        ({"positive": 0}, "would be ignored"),
        ({"score_by": "group"}, "needs groups"),
        ({"level": 0.9999999999999999}, "level="),
        ({"y": np.ones(120)}, "target is constant"),
        ({"X": X[:2], "y": Y[:2]}, "2 rows are too few"),
        ({"X": X[:5], "y": Y[:5]}, "largest usable k is 4"),
    ],
)
def test_refusals_give_a_reason(settings, message):
    with pytest.raises(ValueError, match=message):
        evaluate(KNeighborsRegressor(), **{"X": X, "y": Y, "scoring": MSE} | settings)


def test_each_warning_fires_on_its_cause_and_none_on_a_sound_problem():
    def found(model=None, X=X, y=Y, **settings):
        return codes(
            evaluate(model or search(scoring=MSE), X, y, **{"cv": 6, "scoring": MSE} | settings)
        )

    groups = np.arange(120) // 4
    assert found() == found(groups=groups) == []
    assert found(search(ks=[1, 2, 3], scoring=MSE)) == ["winner_on_edge"]
    assert found(X=np.vstack([X, X[:9]]), y=np.r_[Y, Y[:9]]) == ["duplicate_rows"]
    assert "small_class" in found(KNeighborsClassifier(), y=np.r_[3, LABELS[1:]], scoring=None)
    perfect = {"X": LABELS[:, None], "y": LABELS, "scoring": None, "interval": "corrected_t"}
    assert "zero_width_interval" in found(KNeighborsClassifier(), **perfect)
    assert "heavy_tailed_loss" in found(y=np.r_[40, Y[1:]])
    assert found(Ridge(), y=Y[::-1]) == ["no_better_than_constant"]
    assert found(groups=groups, cv=FOLDS) == ["groups_across_splits"]
    assert found(search(cv=FOLDS), groups=groups) == ["inner_splits_differ"]


def test_a_result_prints_and_converts():
    result = evaluate(search(KNeighborsClassifier), X, np.r_[["<b>"], LABELS[1:]], cv=3)
    assert f"{result.estimate:.3f}" in str(result)
    assert "&lt;b&gt;" in result._repr_html_()
    assert list(result.to_frame().columns) == ["score", "param_n_neighbors"]
    assert_array_equal(json.loads(result.to_json())["split_scores"], result.split_scores)


def test_held_out_intervals():
    classifier, regressor = (
        LogisticRegression().fit(X[:60], LABELS[:60]),
        Ridge().fit(X[:60], Y[:60]),
    )
    result = kinfold.evaluate_model(classifier, X[60:], LABELS[60:])
    hits = int((classifier.predict(X[60:]) == LABELS[60:]).sum())
    assert_allclose(
        [result.low, result.high], stats.binomtest(hits, 60).proportion_ci(method="wilson")
    )

    scores = -((regressor.predict(X[60:]) - Y[60:]) ** 2)
    result = kinfold.evaluate_model(regressor, X[60:], Y[60:], scoring=MSE, interval="normal")
    assert_allclose(
        [result.low, result.high], stats.norm.interval(0.95, scores.mean(), stats.sem(scores))
    )
    assert kinfold.evaluate_model(regressor, X[60:], Y[60:], scoring=MSE).method == "bootstrap_t"

    result, rng = kinfold.evaluate_model(regressor, X[60:], Y[60:]), np.random.default_rng(0)
    predicted = regressor.predict(X[60:])
    draws = [
        r2_score(Y[60:][rows], predicted[rows])
        for rows in (rng.integers(60, size=60) for _ in range(999))
    ]
    assert_allclose([result.low, result.high], np.quantile(draws, [0.025, 0.975]))
    with pytest.raises(ValueError, match="it needs accuracy"):
        kinfold.evaluate_model(regressor, X, Y, interval="wilson")


def test_a_test_set_may_lack_a_class():
    model, rows = LogisticRegression().fit(X, LABELS), LABELS < 2
    result = kinfold.evaluate_model(model, X[rows], LABELS[rows], scoring="neg_log_loss")
    assert result.estimate == pytest.approx(
        np.log(model.predict_proba(X)[rows, LABELS[rows]]).mean()
    )
    with pytest.raises(ValueError, match="undefined on these test rows"):
        kinfold.evaluate_model(model, X[LABELS == 0], LABELS[LABELS == 0], scoring="roc_auc_ovr")


@pytest.mark.parametrize("by", [{}, {"groups": np.arange(120) // 6}, {"time": -np.arange(120)}])
def test_train_validate_test_refits_on_all_but_the_test_rows(by):
    result = kinfold.train_validate_test(search(scoring=MSE), X, Y, **by)
    test = result.predictions["row"].to_numpy()
    assert result.protocol == "72 training, 24 validation and 24 test rows"
    model = TheirRegressor(**result.chosen_params[0]).fit(np.delete(X, test, 0), np.delete(Y, test))
    assert_allclose(result.model.predict(X), model.predict(X))
    assert result.estimate == pytest.approx(-np.mean((model.predict(X[test]) - Y[test]) ** 2))
    if by:
        assert len(set(test // 6)) == 4
    if "time" in by:
        assert test.tolist() == list(range(24))
