"""The time left."""

import numpy as np
import pytest

from kinfold.runtime._progress import Pace


def estimates(fractions, times):
    pace = Pace()
    return [pace.seconds_left(done, now) for done, now in zip(fractions, times, strict=True)]


@pytest.mark.parametrize("start", [0, 30, 3000])
def test_a_slow_start_does_not_count(start):
    fractions = np.linspace(0.0001, 1, 500)
    found = estimates(fractions, start + 240 * fractions)
    assert found[:10] == [None] * 10
    assert found[10:] == pytest.approx(240 * (1 - fractions[10:]))


def test_a_wait_for_the_compiler_is_soon_forgotten():
    fractions = np.linspace(0.001, 1, 1000)
    times = 240 * fractions + 30 * (fractions > 0.005)
    assert estimates(fractions, times)[20:] == pytest.approx(240 * (1 - fractions[20:]))


def test_steps_that_end_together_give_no_estimate():
    assert estimates([0.1, 0.2, 0.3], [50, 50.001, 50.002]) == [None] * 3
