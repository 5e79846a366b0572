"""Tune a model and tell the truth about how good it is.

The names in `__init__.pyi` are the public interface. Each loads on first use, so that
`kinfold --help` does not wait for scikit-learn and Numba.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
