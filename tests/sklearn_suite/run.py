"""Run scikit-learn's own installed tests on Kinfold's drop-ins.

    python tests/sklearn_suite/run.py                     # all of them
    python tests/sklearn_suite/run.py test_search -k refit   # some files, then pytest's arguments

The tests in known_differences.toml must fail, and the others must pass.
"""

import os
import sys
from itertools import takewhile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MODULES = {
    "test_search": "sklearn.model_selection.tests",
    "test_successive_halving": "sklearn.model_selection.tests",
    "test_validation": "sklearn.model_selection.tests",
    "test_neighbors": "sklearn.neighbors.tests",
}


def main(arguments):
    named = list(takewhile(MODULES.__contains__, arguments))
    modules = [f"{MODULES[name]}.{name}" for name in named or MODULES]
    # Kinfold's own pytest settings are not for scikit-learn's tests.
    settings = ["-c", os.devnull, "--rootdir", str(HERE), "-p", "no:cacheprovider"]
    rest = arguments[len(named) :]
    return pytest.main([*settings, "-p", "drop_ins", "-q", "--pyargs", *modules, *rest])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
