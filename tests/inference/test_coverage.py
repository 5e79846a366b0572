"""A quick, seeded check that the automatic intervals cover. studies/ has the full one.

On pure noise the truth is known exactly. With 60 draws, an interval that covers 95% seldom falls
below 87%, and one of half the width nearly always does.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn import model_selection as ms
from support import table

from kinfold import KNeighborsClassifier, KNeighborsRegressor, evaluate

MSE = "neg_mean_squared_error"
N, K = 60, 5


@pytest.mark.parametrize(
    ("method", "settings", "truth"),
    [
        ("shaped_t", {"scoring": "accuracy", "cv": 10}, 0.5),
        ("doubled_wald", {"scoring": MSE, "cv": ms.LeaveOneOut()}, -(1 + 1 / K)),
        ("doubled_bootstrap", {"scoring": "r2", "cv": ms.LeaveOneOut()}, -1 / K),
        ("forward_t", {"scoring": MSE, "time": np.arange(N)}, -(1 + 1 / K)),
    ],
)
def test_each_automatic_interval_covers(monkeypatch, method, settings, truth):
    monkeypatch.setattr("kinfold.inference.intervals._scores.DRAWS", 60)
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        X, y = rng.normal(size=(N, 2)), rng.normal(size=N)
        model = KNeighborsRegressor(K)
        if settings["scoring"] == "accuracy":
            model, y = KNeighborsClassifier(K), y > 0
        result = evaluate(model, X, y, **settings)
        assert result.method == method
        covered.append(result.low <= truth <= result.high)
    assert np.mean(covered) >= 0.87


def shortfall_limits(loss, margin):
    return [-loss * np.exp(margin / loss), -loss * np.exp(-margin / loss)]


def test_three_intervals_equal_their_plain_definitions():
    X, y, _ = table(n=N)
    model, singly = KNeighborsRegressor(K), ms.LeaveOneOut()
    predicted = ms.cross_val_predict(model, X, y, cv=singly)
    losses = (predicted - y) ** 2
    result = evaluate(model, X, y, cv=singly, scoring=MSE)
    margin = stats.norm.ppf(0.975) * np.sqrt(2 * losses.var() / N)
    assert_allclose([result.low, result.high], shortfall_limits(losses.mean(), margin))

    rng = np.random.default_rng(0)
    draws = [rng.integers(N, size=N) for _ in range(999)]
    ratios = [losses[rows].mean() / y[rows].var() for rows in draws]
    margin = stats.t.ppf(0.975, N - 1) * np.sqrt(2) * np.std(ratios, ddof=1)
    result = evaluate(model, X, y, cv=singly, scoring="r2")
    limits = shortfall_limits(losses.mean() / y.var(), margin)
    assert_allclose([result.low - 1, result.high - 1], limits)

    cv = ms.TimeSeriesSplit(4)
    scores = ms.cross_val_score(model, X, y, cv=cv, scoring=MSE)
    result = evaluate(model, X, y, cv=cv, scoring=MSE)
    margin = stats.t.ppf(0.975, 3) * stats.sem(scores)
    assert_allclose([result.low, result.high], shortfall_limits(-scores.mean(), margin))


def test_repeats_do_not_narrow_a_metric_of_one_class():
    X, y, _ = table(n=N)
    labels, once = (
        (y > np.median(y)).astype(int),
        list(ms.StratifiedKFold(3).split(X, y > np.median(y))),
    )
    found = evaluate(KNeighborsClassifier(), X, labels, cv=once * 9, scoring="f1")
    error, rate = found.std * np.sqrt(1 / 3 + 1 / 2), found.estimate
    trials, quantile = min(N, rate * (1 - rate) / error**2), stats.t.ppf(0.975, 2)
    for limit in (found.low, found.high):  # Wilson's limits solve this equation
        assert (rate - limit) ** 2 == pytest.approx(quantile**2 * limit * (1 - limit) / trials)
    groups = np.arange(N) // 2
    assert evaluate(
        KNeighborsClassifier(), X, labels, cv=3, scoring="f1", groups=groups
    ).approximate


def test_a_metric_that_folds_would_bias_is_pooled_or_labelled():
    X, y, _ = table(n=400)
    rare = (y > np.quantile(y, 0.9)).astype(int)
    for model, target, scoring, function in (
        (KNeighborsRegressor(), y, "r2", metrics.r2_score),
        (KNeighborsClassifier(), rare, "precision", metrics.precision_score),
    ):
        result = evaluate(model, X, target, scoring=scoring)
        assert result.estimate == pytest.approx(
            function(result.actual, result.predictions["prediction"])
        )
        assert result.approximate == (target is rare)
        own = evaluate(model, X, target, scoring=scoring, cv=3)
        assert (own.pooled, "approximate" in str(own)) == (False, True)
    assert not evaluate(KNeighborsClassifier(), X, rare, cv=3).approximate
