"""False positives and power of `compare`, beside the published tests.

    python studies/comparisons.py [--draws N]

Both learners are tuned k-NN. An equal rival sees a different five of six exchangeable features;
a weaker one sees only three. Cells show the share of draws with p < 0.05, in %.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from problems import DESIGN
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import Pipeline

import kinfold

RIVALS = {"equal": [1, 2, 3, 4, 5], "weaker": [0, 1, 2]}
TESTS = ["default", "corrected_t", "5×2cv t", "5×2cv F", "plain t"]


def seeing(problem, columns):
    search = problem.learner("k-NN", 0)
    select = ColumnTransformer([("seen", "passthrough", columns)])
    return search.set_params(
        estimator=Pipeline([("select", select), ("knn", search.estimator)]),
        param_grid={"knn__n_neighbors": search.param_grid["n_neighbors"]},
    )


def gains(comparison):
    first, second = comparison.evaluations.values()
    return first.split_scores - second.split_scores


def one_draw(problem, n, rival, seed):
    warnings.simplefilter("ignore")
    X, y, *_ = problem.draw(np.random.default_rng([seed, n, len(rival)]), n)
    learners = {"a": seeing(problem, [0, 1, 2, 3, 4]), "b": seeing(problem, rival)}

    def compare(**settings):
        return kinfold.compare(learners, X, y, random_state=seed, **settings)

    default = compare()
    scores = gains(default)
    error = scores.std(ddof=1) * np.sqrt(1 / len(scores) + 1 / 9)
    halves = gains(compare(cv=RepeatedKFold(n_splits=2, n_repeats=5, random_state=seed)))
    variance = np.mean(np.diff(halves.reshape(5, 2)) ** 2) / 2
    return [
        default.difference("a", "b").p_value,
        2 * stats.t.sf(abs(scores.mean()) / error, len(scores) - 1),
        2 * stats.t.sf(abs(halves[0]) / np.sqrt(variance), 5),
        stats.f.sf(np.mean(halves**2) / variance, 10, 5),
        stats.ttest_1samp(scores, 0).pvalue,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    print("| Rival | Problem | n | " + " | ".join(TESTS) + " |")
    print("|---" * (3 + len(TESTS)) + "|")
    with Parallel(arguments.jobs) as parallel:
        for kind, rival in RIVALS.items():
            for name in ("regression", "binary"):
                for n in (100, 400):
                    draws = range(arguments.draws)
                    p_values = parallel(delayed(one_draw)(DESIGN[name], n, rival, d) for d in draws)
                    rates = [f"{100 * rate:.1f}" for rate in np.mean(np.array(p_values) < 0.05, 0)]
                    print("| " + " | ".join([kind, name, str(n), *rates]) + " |", flush=True)


if __name__ == "__main__":
    main()
