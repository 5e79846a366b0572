import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor as TheirRegressor
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold
from kinfold import KNeighborsRegressor

MSE = "neg_mean_squared_error"
X, Y, LABELS = table(n=200)
X = StandardScaler().fit_transform(X)
CV = ms.RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)


def test_differences_are_paired_and_adjusted():
    learners = {"ridge": Ridge(), "knn": KNeighborsRegressor(15), "mean": DummyRegressor()}
    comparison = kinfold.compare(learners, X, Y, cv=CV, scoring=MSE)
    ridge, knn, _ = (ms.cross_val_score(m, X, Y, cv=CV, scoring=MSE) for m in learners.values())
    gain = ridge - knn
    law = stats.t(9, gain.mean(), gain.std(ddof=1) * (1 / 5 + 1 / 4) ** 0.5)
    found, back = comparison.difference("ridge", "knn"), comparison.difference("knn", "ridge")
    assert_allclose([found.estimate, found.low, found.high], [gain.mean(), *law.interval(0.95)])
    assert_allclose(
        [back.estimate, back.high, back.low], [-found.estimate, -found.low, -found.high]
    )
    assert found.p_value == found.unadjusted_p_value == pytest.approx(2 * law.cdf(0))
    clearest = min(comparison.differences, key=lambda pair: pair.p_value)
    assert clearest.p_value == pytest.approx(3 * clearest.unadjusted_p_value)
    assert (found.verdict, comparison.difference("mean", "knn").verdict) == (
        "inconclusive",
        "worse",
    )
    assert (comparison.best, comparison.contenders) == ("ridge", ["ridge", "knn"])
    assert len(comparison.to_frame()) == len(json.loads(comparison.to_json())["differences"]) == 3
    printed = dict(re.split(r"\s{2,}", line, maxsplit=1) for line in str(comparison).splitlines())
    assert printed["ridge − knn"].endswith(f"p = {found.p_value:.2g}: inconclusive")
    assert printed["knn − mean"].endswith(": better")
    assert printed["not shown worse"] == "ridge, knn"
    first, second, gap = (float(printed[k].split()[0]) for k in ("ridge", "knn", "ridge − knn"))
    assert [first, second, gap] == pytest.approx([ridge.mean(), knn.mean(), gain.mean()], abs=0.006)


@pytest.mark.parametrize(
    "settings",
    [
        {"cv": ms.KFold(5, shuffle=True)},  # unseeded, so only sharing the splits makes them agree
        {"cv": 5, "interval": "bates", "scoring": "neg_root_mean_squared_error"},
        {"cv": ms.ShuffleSplit(2), "interval": "conservative_z"},
        {"cv": ms.LeaveOneOut()},
        {"time": np.arange(200)},
    ],
)
def test_identical_learners_are_inconclusive(settings):
    learners = {"ours": KNeighborsRegressor(), "theirs": TheirRegressor()}
    comparison = kinfold.compare(learners, X, Y, **settings)
    found = comparison.difference("ours", "theirs")
    assert_allclose([found.estimate, found.low, found.high], 0, atol=1e-12)
    assert (found.p_value, found.verdict) == (1, "inconclusive")
    assert comparison.contenders == ["ours", "theirs"]


def test_fitted_models_get_paired_tests():
    models = {"a": LogisticRegression(), "b": DummyClassifier()}
    hits = [m.fit(X[:100], LABELS[:100]).predict(X[100:]) == LABELS[100:] for m in models.values()]
    found = kinfold.compare_models(models, X[100:], LABELS[100:]).difference("a", "b")
    only_a, discordant = int((hits[0] & ~hits[1]).sum()), int((hits[0] != hits[1]).sum())
    assert found.p_value == pytest.approx(stats.binomtest(only_a, discordant).pvalue)

    models = {"a": Ridge(), "b": Ridge(120)}
    losses = [(m.fit(X[:100], Y[:100]).predict(X[100:]) - Y[100:]) ** 2 for m in models.values()]
    found = kinfold.compare_models(models, X[100:], Y[100:], scoring=MSE).difference("a", "b")
    assert found.p_value == pytest.approx(stats.ttest_rel(*losses).pvalue)
    assert (found.verdict, found.intervals_overlap) == ("better", True)
    assert (
        kinfold.compare_models(models, X[100:], Y[100:]).differences[0].method == "paired_bootstrap"
    )


def test_bad_comparisons_are_named():
    with pytest.raises(ValueError, match="at least two estimators"):
        kinfold.compare([Ridge(), Ridge()], X, Y)
    with pytest.raises(ValueError, match="different metrics"):
        kinfold.compare({"a": Ridge(), "b": LogisticRegression()}, X, LABELS)
    with pytest.raises(ValueError, match="not 'a' and 'c'"):
        kinfold.compare({"a": Ridge(), "b": Ridge()}, X, Y, cv=3).difference("a", "c")


def test_the_sharper_test_is_by_name_and_in_tables_and_for_several_metrics():
    learners = {"ridge": Ridge(), "knn": KNeighborsRegressor(15)}
    cv = ms.RepeatedKFold(n_splits=5, n_repeats=4, random_state=0)
    ridge, knn = (ms.cross_val_score(m, X, Y, cv=cv, scoring=MSE) for m in learners.values())
    gain = ridge - knn
    law = stats.t(19, gain.mean(), gain.std(ddof=1) * (0.4 / 5 + 1 / 4) ** 0.5)
    default = kinfold.compare(learners, X, Y, cv=cv, scoring=MSE)
    named = kinfold.compare(learners, X, Y, cv=cv, scoring=MSE, test="sharp_t")
    several = kinfold.compare(learners, X, Y, cv=cv, scoring=[MSE, "r2"], pool=False)[MSE]
    for [found] in (named.differences, several.differences):
        assert_allclose([found.low, found.high], law.interval(0.95))
        assert found.p_value < default.differences[0].p_value
    row = kinfold.results_table(default).to_frame().iloc[-1]
    assert_allclose([-row["high"], -row["low"]], law.interval(0.95))
    assert (row["method"], default.differences[0].method) == ("sharp_t", "fold_floor_t")
    grouped = kinfold.compare(learners, X, Y, groups=np.arange(200) // 2, scoring=[MSE])[MSE]
    gain = np.subtract(*(result.split_scores for result in grouped.evaluations.values()))
    law = stats.t(99, gain.mean(), gain.std(ddof=1) * (0.7 / 10 + 1 / 9) ** 0.5)
    assert grouped.differences[0].low == pytest.approx(law.ppf(0.025))
    forward = kinfold.compare(learners, X, Y, time=np.arange(200), scoring=MSE, test="sharp_t")
    assert forward.differences[0].method == "forward_t"
