"""How often does `permutation_test` find signal where there is none?

    python studies/permutations.py [--draws N]

The learner is k-NN, tuned inside each of 3 folds. In the grouped cases the rows of a group
resemble each other, so a test that ignored the groups would nearly always be fooled.
"""

import argparse
import zlib

import numpy as np

import kinfold

N_ROWS = 80
N_PERMUTATIONS = 39  # with these, p ≤ 0.05 has a chance of exactly 5% if no scores tie
CASES = ("rows", "whole groups", "within groups")


def one_draw(case, seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(N_ROWS), rng.choice([2, 4, 6], N_ROWS))[:N_ROWS]
    X = rng.normal(size=(N_ROWS, 4))
    if case != "rows":
        X = X[groups] + 0.3 * rng.normal(size=X.shape)
    if case == "within groups":
        y = rng.normal(size=N_ROWS)[groups] + rng.normal(size=N_ROWS)
        knn, scoring = kinfold.KNeighborsRegressor(), "neg_mean_squared_error"
    else:
        units = np.arange(N_ROWS) if case == "rows" else groups
        y = rng.permutation(np.arange(units.max() + 1) % 2)[units]
        knn, scoring = kinfold.KNeighborsClassifier(), "accuracy"
    search = kinfold.GridSearchCV(knn, {"n_neighbors": [1, 3, 7, 15]}, scoring=scoring, cv=3)
    result = kinfold.permutation_test(
        search,
        X,
        y,
        groups=None if case == "rows" else groups,
        cv=3,
        n_permutations=N_PERMUTATIONS,
        random_state=seed[-1],
    )
    assert result.scheme == case
    return result.p_value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    n_draws = parser.parse_args().draws
    print("| Targets move | Draws | p ≤ 0.05, in % | Mean p |\n|---|---|---|---|")
    for case in CASES:
        cell = zlib.crc32(case.encode())
        p_values = np.array([one_draw(case, (cell, draw)) for draw in range(n_draws)])
        rate = 100 * np.mean(p_values <= 0.05)
        print(f"| {case} | {n_draws} | {rate:.1f} | {p_values.mean():.2f} |", flush=True)


if __name__ == "__main__":
    main()
