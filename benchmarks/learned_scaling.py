"""Time and peak memory of the learned k-NN as rows grow, on 20 generated columns."""

import argparse
import resource
import sys
import time

from sklearn.datasets import make_friedman1

from kinfold import LearnedKNeighborsRegressor

N_QUERIES = 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    X, y = make_friedman1(max(arguments.rows) + N_QUERIES, 20, noise=1, random_state=0)
    model = LearnedKNeighborsRegressor(n_jobs=arguments.threads)
    model.fit(X[:1500], y[:1500]).predict(X[:1500])  # loads the compiled kernels
    print(f"   rows  fit s  processor s  predict {N_QUERIES} s     R²  peak MB")
    for n_rows in sorted(arguments.rows):
        started, used = time.perf_counter(), time.process_time()
        model.fit(X[:n_rows], y[:n_rows])
        fitted, used = time.perf_counter(), time.process_time() - used
        score = model.score(X[-N_QUERIES:], y[-N_QUERIES:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
        print(
            f"{n_rows:7} {fitted - started:6.2f} {used:12.2f} {time.perf_counter() - fitted:15.2f} "
            f"{score:6.3f} {megabytes:8.0f}"
        )


if __name__ == "__main__":
    main()
