import numpy as np
from numba import njit
from numpy.testing import assert_array_equal, assert_array_max_ulp

from kinfold.estimators._votes import exponentiate


@njit
def exponential(values):
    out = values.copy()
    exponentiate(out, len(out))
    return out


def test_it_is_numpys_down_to_underflow():
    rng = np.random.default_rng(0)
    values = -np.concatenate([rng.uniform(0, 760, 40_000), 10.0 ** rng.uniform(-300, 1, 8000)])
    assert_array_max_ulp(exponential(values), np.exp(values), maxulp=2)


def test_the_ends():
    found = exponential(np.tile([0.0, np.nan, -np.inf, -1e300], 4))
    assert_array_equal(found, np.tile([1, 1, 0, 0], 4))
