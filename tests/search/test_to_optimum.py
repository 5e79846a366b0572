"""`to_optimum` reaches the engine from every search, function and curve, and only when asked."""

from functools import partial

import pytest
from sklearn.base import clone
from sklearn.linear_model import Lasso
from support import table

import kinfold
from kinfold.engine import Engine

X, y, _ = table()
GRID = {"alpha": [0.1, 1.0]}
FUNCTIONS = {
    "cross_validate": {},
    "cross_val_score": {},
    "cross_val_predict": {},
    "learning_curve": {"train_sizes": [1.0]},
    "validation_curve": {"param_name": "alpha", "param_range": [0.1]},
}


@pytest.fixture
def asked(monkeypatch):
    """What each new engine was told."""
    told, build = [], Engine.__init__

    def recording(*arguments, to_optimum=False, **keywords):
        told.append(to_optimum)
        build(*arguments, to_optimum=to_optimum, **keywords)

    monkeypatch.setattr(Engine, "__init__", recording)
    return told


@pytest.mark.filterwarnings("ignore:The total space of parameters")
@pytest.mark.parametrize("name", [name for name in kinfold.__all__ if name.endswith("SearchCV")])
def test_a_search_tells_its_engine_alone_and_nested(asked, name):
    search = getattr(kinfold, name)(Lasso(), GRID, cv=2)
    search.fit(X, y)
    opted_in = clone(search.set_params(to_optimum=True))
    opted_in.fit(X, y)
    kinfold.cross_val_score(opted_in, X, y, cv=2)
    assert asked == [False, True, True]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_tells_its_engine(asked, name):
    call = partial(getattr(kinfold, name), Lasso(), X, y, cv=2, **FUNCTIONS[name])
    call()
    call(to_optimum=True)
    assert asked == [False, True]


def test_a_checkpoint_is_not_resumed_with_the_other_setting(tmp_path):
    kinfold.cross_val_score(Lasso(), X, y, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="checkpoint"):
        kinfold.cross_val_score(Lasso(), X, y, checkpoint=tmp_path, to_optimum=True)
