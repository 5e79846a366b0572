"""Each formula against a value worked out by hand or by other software."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from kinfold.inference.intervals import _formulas as formulas
from kinfold.inference.intervals._formulas import Estimate, scale_of
from kinfold.scoring import METRICS

SCORES = np.array([1.0, 2, 3, 6])  # mean 3, sample variance 14/3, population variance 7/2


def test_wilson():
    expected = stats.binomtest(81, 263).proportion_ci(0.9, "wilson")
    assert_allclose(formulas.wilson(81 / 263, 263, stats.norm.ppf(0.95)), expected)


def test_corrected_t_and_its_floors():
    # Two repeats of two folds: n_test / n_train is 1, and t(3) is 3.182446.
    for floor, factor in ((0, 1 / 4 + 1), (0.7, 0.35 + 1), (1, 1 / 2 + 1)):
        margin = 3.182446 * (14 / 3 * factor) ** 0.5
        limits = formulas.corrected_t(SCORES, 0.5, floor).limits(0.95)
        assert_allclose(limits, [3 - margin, 3 + margin], rtol=1e-6)


def test_row_wald():
    assert_allclose(formulas.row_wald(SCORES).limits(0.95), [1.166622, 4.833378], rtol=1e-5)
    assert formulas.row_wald(SCORES, inflation=2).error == pytest.approx(1.75**0.5)


def test_conservative_z():
    # ((1 - 2)² + (3 - 6)²) / (2 × 2)
    assert formulas.conservative_z(7, SCORES.reshape(2, 2)) == (7, 2.5**0.5, np.inf)


def test_bates():
    outer = [np.array([0.0, 2]), np.array([1.0, 1]), np.array([4.0, 4])]
    inner = [np.array([1.0, 1, 3, 3]), np.array([0.0, 2, 4, 6]), np.array([2.0, 2, 3, 3])]
    # a - b is (1 - 1, 4 - 0, 2.25 - 0), with mean 25/12. The inner mean is 2.5 and the outer 2.
    spread = formulas.bates(outer, inner, n_folds=3, n_rows=5)
    assert spread.centre == pytest.approx(2.5 - 4 / 3 * 0.5)
    assert spread.error == pytest.approx((2 / 3 * 25 / 12) ** 0.5)
    # The inner variance is 27/11, and the error is held between sd/√n and sd·√(K/n).
    assert formulas.bates(outer, inner, 3, 100).error == pytest.approx((27 / 11 * 3 / 100) ** 0.5)
    assert formulas.bates(outer, inner, 3, 1).error == pytest.approx((27 / 11) ** 0.5)


def test_newey_west():
    # Deviations are -2, -1, 0, 3, so g0 = 14/4, g1 = 2/4 and g2 = -3/4.
    variance = (14 / 4 + 2 * (2 / 3 * 2 / 4 - 1 / 3 * 3 / 4)) / 4
    assert formulas.newey_west(SCORES, lags=2).error == pytest.approx(variance**0.5)


def test_bootstrap_t_is_students_t_on_normal_data_and_leans_with_a_tail():
    grid = (np.arange(40) + 0.5) / 40
    normal, rng = stats.norm.ppf(grid), np.random.default_rng(0)
    expected = stats.ttest_1samp(normal, 0).confidence_interval()
    assert_allclose(formulas.bootstrap_t(normal, 0.95, 8000, rng), expected, rtol=0.05)
    losses = stats.expon.ppf(grid)
    low, high = formulas.bootstrap_t(losses, 0.95, 2000, rng)
    assert high - losses.mean() > 1.2 * (losses.mean() - low)


def test_p_values():
    assert formulas.scaled_t(SCORES, 1 / 4).p_value() == pytest.approx(
        stats.ttest_1samp(SCORES, 0).pvalue
    )
    assert formulas.mcnemar(1, 9) == pytest.approx(22 / 1024)
    assert formulas.mcnemar(0, 0) == formulas.mcnemar(4, 4) == Estimate(0, 0).p_value() == 1
    assert_allclose(formulas.holm([0.01, 0.04, 0.03, 0.9]), [0.04, 0.09, 0.09, 0.9])


def test_shaped_ends():
    level = 2 * stats.norm.cdf(2) - 1
    loss = scale_of(METRICS["neg_mean_squared_error"], None, np.zeros(1)).shaped(
        Estimate(-4, 1), level, 50
    )
    assert_allclose(loss, [-4 * np.exp(0.5), -4 / np.exp(0.5)])
    assert_allclose(
        scale_of(METRICS["r2"], None, np.zeros(1)).shaped(Estimate(0.5, 0.25), level, 50),
        [1 - np.e / 2, 1 - 0.5 / np.e],
    )
    assert scale_of(METRICS["neg_log_loss"], None, np.zeros(1)).shaped(Estimate(-1, 5), level, 3)[
        0
    ] == pytest.approx(-9 * np.e**2)
    # An F1 of 0 on three positive rows is worth three rows.
    few = scale_of(METRICS["f1"], np.arange(50) < 3, np.zeros(1)).shaped(Estimate(0, 0), level, 50)
    assert_allclose(few, stats.binomtest(0, 3).proportion_ci(level, "wilson"), atol=1e-12)
    # A standard error of 0.04 at a rate of 0.8 is worth 100 rows, but never more than there are.
    for n_rows, hits, worth in ((500, 80, 100), (50, 40, 50)):
        expected = stats.binomtest(hits, worth).proportion_ci(level, "wilson")
        assert_allclose(
            scale_of(METRICS["accuracy"], None, np.zeros(1)).shaped(
                Estimate(0.8, 0.04), level, n_rows
            ),
            expected,
        )
