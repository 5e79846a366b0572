"""How scikit-learn's `working_memory` setting is divided among the things that grow with a job."""

from sklearn import get_config

from kinfold._checks import check_between

SHORTLISTS = 2 / 8  # kept for later passes
INNER_SPLITS = 3 / 8  # of the outer splits that are tuned together
BATCH = 3 / 8  # the cells of the splits that are scored together


def allowance(fraction: float) -> int:
    """In bytes."""
    return int(
        fraction * check_between("working_memory", get_config()["working_memory"], 0) * 2**20
    )
