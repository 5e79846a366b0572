"""One changed import line gives all of scikit-learn's names."""

import doctest
import subprocess
import sys

import pytest
from sklearn import model_selection as theirs
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

import kinfold
from kinfold import model_selection as ours


def test_each_name_is_the_drop_in_or_scikit_learns_own():
    assert set(theirs.__all__) <= set(ours.__all__) == set(dir(ours))
    drop_ins = {name for name in ours.__all__ if getattr(ours, name) is not getattr(theirs, name)}
    assert drop_ins == {name for name in kinfold.__all__ if hasattr(theirs, name)}
    assert {"GridSearchCV", "HalvingRandomSearchCV", "cross_val_score"} <= drop_ins
    assert all(getattr(ours, name) is getattr(kinfold, name) for name in drop_ins)


@pytest.mark.slow
def test_a_star_import_needs_no_experimental_switch():
    code = "from kinfold.model_selection import *; HalvingGridSearchCV, KFold"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_other_names_are_refused():
    with pytest.raises(ImportError, match="KNeighborsRegressor"):
        from kinfold.model_selection import KNeighborsRegressor  # noqa: F401


def test_the_example_holds():
    assert tuple(doctest.testmod(ours)) == (0, 2)
