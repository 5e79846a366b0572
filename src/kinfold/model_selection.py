"""Every name of `sklearn.model_selection`, with Kinfold's drop-in wherever there is one.

Examples
--------
>>> from kinfold.model_selection import GridSearchCV, KFold, train_test_split
>>> [name.__module__.partition(".")[0] for name in (GridSearchCV, KFold, train_test_split)]
['kinfold', 'sklearn', 'sklearn']
"""

from typing import Any

from sklearn import model_selection as _theirs

import kinfold as _ours

# scikit-learn may list these two only once they are enabled.
__all__ = sorted({*_theirs.__all__, "HalvingGridSearchCV", "HalvingRandomSearchCV"})


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_ours if name in dir(_ours) else _theirs, name)


def __dir__() -> list[str]:
    return __all__
