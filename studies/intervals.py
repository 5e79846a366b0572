"""How often does each interval cover the truth?

    python studies/intervals.py design|confirmation|learners|rivals|metrics [--draws N]

Each line shows the coverage in % of the expected score and of the refitted model's own score, and
the mean width over that of the naive interval, 1.96 × the fold scores' standard deviation / √10.
"""

import argparse
import warnings
import zlib

import numpy as np
from joblib import Parallel, delayed
from problems import CONFIRMATION, DESIGN, OTHER_METRICS
from scipy.stats import t
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

import kinfold

SEEN = slice(5)  # the learner misses one of the six features
SOME = {name: CONFIRMATION[name] for name in ("regression", "binary", "pure noise")}
SIZES = (100, 400, 2000)
# Problems, learners, sizes, draws, and the intervals that need a run of their own.
STUDIES = {
    "design": (DESIGN, ["k-NN"], SIZES, 500, []),
    "confirmation": (CONFIRMATION, ["k-NN"], SIZES, 500, []),
    "learners": (SOME, ["tree", "linear"], SIZES[:2], 200, []),
    "rivals": (SOME, ["k-NN"], SIZES[:1], 200, ["bates", "conservative_z", "bbc_cv", "row_wald"]),
    "metrics": (OTHER_METRICS, ["k-NN"], SIZES[:2], 200, []),
}


def one_draw(problem, learner_name, n, rivals, seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X, y, groups, _ = problem.draw(rng, n)
    X, learner = X[:, SEEN], problem.learner(learner_name, seed[-1])
    settings = {"scoring": problem.scoring, "groups": groups, "random_state": seed[-1]}
    result = kinfold.evaluate(learner, X, y, **settings)
    limits = {"default": (result.low, result.high)}
    if not result.pooled:
        scores, spread = result.split_scores, result.std
        quantile = t.ppf(0.975, len(scores) - 1)
        for name, margin in (
            ("naive", 1.96 * spread / np.sqrt(10)),
            ("corrected_t", quantile * spread * np.sqrt(1 / len(scores) + 1 / 9)),
            ("fold_floor_t", quantile * spread * np.sqrt(1 / 10 + 1 / 9)),
        ):
            limits[name] = (result.mean - margin, result.mean + margin)
    for name in rivals:
        rival = kinfold.evaluate(learner, X, y, interval=name, **settings)
        limits[name] = (rival.low, rival.high)

    if groups is not None and learner_name == "k-NN":
        model = clone(learner).set_params(cv=GroupKFold(5)).fit(X, y, groups=groups)
    else:
        model = clone(learner).fit(X, y)
    return problem.true_score(model, rng, SEEN), limits


def summarise(draws, method):
    own = np.array([truth for truth, _ in draws])
    both = [limits for _, limits in draws if method in limits and "naive" in limits]
    found = np.array([method in limits for _, limits in draws])
    if found.mean() < 0.5:
        return ["", "", ""]
    low, high = np.array([limits[method] for _, limits in draws if method in limits]).T
    covered = [
        100 * np.mean((low <= truth) & (truth <= high)) for truth in (own.mean(), own[found])
    ]
    widths = [sum(np.diff(limits[name])[0] for limits in both) for name in (method, "naive")]
    return [*(f"{rate:.1f}" for rate in covered), f"{widths[0] / widths[1]:.2f}" if both else ""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    problems, learners, sizes, n_draws, rivals = STUDIES[arguments.study]
    methods = ["default", "naive", "corrected_t", "fold_floor_t", *rivals]
    print("| Problem | Learner | n | Interval | Expected % | Own % | Width |")
    print("|---" * 7 + "|")
    with Parallel(arguments.jobs) as parallel:
        for n in sizes:
            for learner in learners:
                for name, problem in problems.items():
                    cell = zlib.crc32(f"{arguments.study} {name}".encode())
                    draws = parallel(
                        delayed(one_draw)(problem, learner, n, rivals, (cell, n, draw))
                        for draw in range(arguments.draws or n_draws)
                    )
                    for method in methods:
                        cells = [name, learner, f"{n:,}", method, *summarise(draws, method)]
                        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
