"""Whole processes, as users meet them: the first run, and `tune` beside an earlier checkout.

    python benchmarks/commands.py start
    python benchmarks/commands.py tune OLD_CHECKOUT TABLE --target COLUMN [other flags]

The runs take turns, and the shortest of each counts. `tune` checks that the results are the same.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import run_python

ROOT, TURNS = Path(__file__).parents[1], 3
# The README's example as scikit-learn has it, without an interval.
AS_SCIKIT_LEARN = {
    "from kinfold import GridSearchCV, evaluate": (
        "from sklearn.model_selection import GridSearchCV, cross_val_score"
    ),
    "evaluate(search, X, y)": "cross_val_score(search, X, y)",
}


def with_an_empty_cache(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        return run_python(*arguments, NUMBA_CACHE_DIR=cache)


def shortest(*works):
    turns = [[work() for work in works] for _ in range(TURNS)]
    return [min(runs, key=lambda run: run.seconds) for runs in zip(*turns, strict=True)]


def start():
    [ours] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    theirs = ours
    for old, new in AS_SCIKIT_LEARN.items():
        assert old in theirs
        theirs = theirs.replace(old, new)
    cold, peer = shortest(lambda: with_an_empty_cache("-c", ours), lambda: run_python("-c", theirs))
    print(
        f"The README's example: {cold.seconds:.1f} s with an empty cache, and {peer.seconds:.1f} s "
        f"on scikit-learn: {cold.seconds / peer.seconds:.2f} times as long"
    )
    demo = "-m", "kinfold", "demo"
    cold, warm = shortest(lambda: with_an_empty_cache(*demo), lambda: run_python(*demo))
    print(f"kinfold demo: {cold.seconds:.1f} s with an empty cache, and then {warm.seconds:.1f} s")


def tune(checkout, *flags):
    command = "-m", "kinfold", "tune", *flags, "--json"
    new, old = shortest(
        lambda: run_python(*command),
        lambda: run_python(*command, PYTHONPATH=str(Path(checkout, "src"))),
    )
    found, expected = (json.loads(run.output) for run in (new, old))
    assert all(found[key] == expected[key] for key in ("best_params", "chosen_params"))
    np.testing.assert_allclose(found["split_scores"], expected["split_scores"], rtol=1e-9)
    print(
        f"{Path(flags[0]).name}: {new.seconds:.1f} s and {new.gigabytes:.2f} GB, against "
        f"{old.seconds:.1f} s and {old.gigabytes:.2f} GB: {old.seconds / new.seconds:.2f}×"
    )


if __name__ == "__main__":
    jobs = {"start": start, "tune": tune}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
