"""False positives and power of the paired tests that `compare` offers.

    python studies/comparisons.py [PROBLEM ...] [--draws N]

The six features are exchangeable, so learners that each miss a different one are exactly equal.
Each draw scores four of them on the same splits, which gives six equal pairs, and one weaker
learner that sees three features, which gives four unequal pairs. Cells show how often p < 0.05.
"""

import argparse
import warnings
import zlib
from itertools import combinations

import numpy as np
from problems import DESIGN, KS

import kinfold
from kinfold.inference import ShuffledFolds
from kinfold.inference.intervals._formulas import corrected_t
from kinfold.inference.intervals._paired import FLOORS, floor_of

MISSED = [[0], [1], [2], [3], [3, 4, 5]]
# The problem, the learner and the draws for n = 100 and for n = 400.
CELLS = [
    ("regression", "tuned k-NN", 60),
    ("binary", "tuned k-NN", 60),
    ("regression", "1-NN", 120),
    ("grouped", "9-NN", 120),
]


def learner(name, problem, seed):
    knn = kinfold.KNeighborsClassifier if problem.classifies else kinfold.KNeighborsRegressor
    if name != "tuned k-NN":
        return knn(int(name.removesuffix("-NN")))
    inner = ShuffledFolds(5, stratify=problem.classifies, seed=seed)
    return kinfold.GridSearchCV(knn(), {"n_neighbors": KS}, scoring=problem.scoring, cv=inner)


def one_draw(problem, name, n, seed):
    """For equal and for unequal pairs, the fraction that each test rejects."""
    X, y, groups, _ = problem.draw(np.random.default_rng(seed), n)
    model = learner(name, problem, seed[-1])
    given = {"groups": groups, "scoring": problem.scoring, "random_state": seed[-1]}
    *equal, weaker = (
        kinfold.evaluate(model, np.delete(X, columns, axis=1), y, **given).split_scores
        for columns in MISSED
    )
    floors = [floor_of(test, grouped=groups is not None) for test in FLOORS]
    differences = [a - b for a, b in combinations(equal, 2)], [a - weaker for a in equal]
    return [
        np.mean([[corrected_t(d, 0.1, f).p_value() < 0.05 for f in floors] for d in own], 0)
        for own in differences
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--draws", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    heads = [f"{kind}, {test}" for kind in ("False positives", "Power") for test in FLOORS]
    print("| Problem | Learner | n | Draws | " + " | ".join(heads) + " |")
    print("|---" * (4 + len(heads)) + "|")
    for kind, name, n_draws in CELLS:
        if arguments.problems and kind not in arguments.problems:
            continue
        for n in (100, 400):
            cell, draws = zlib.crc32(f"{kind} {name}".encode()), range(arguments.draws or n_draws)
            found = [one_draw(DESIGN[kind], name, n, (cell, n, draw)) for draw in draws]
            rates = [f"{100 * rate:.1f}" for rate in np.mean(found, axis=0).ravel()]
            print(
                "| " + " | ".join([kind, name, str(n), str(len(draws)), *rates]) + " |", flush=True
            )


if __name__ == "__main__":
    main()
