"""Breiman's one-standard-error rule, as a `refit` function."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from kinfold._checks import check_option
from kinfold._errors import InputError


@dataclass(frozen=True)
class OneStandardError:
    """Choose the simplest candidate whose score is within one standard error of the best.

    Parameters
    ----------
    param : str, optional
        The parameter that measures simplicity; by default, `n_neighbors`.
    simpler : {"larger", "smaller"}, default="larger"
        Which end of that parameter is the simple one.
    metric : str, default="score"
        Which metric to go by, when the search has several.

    Returns
    -------
    callable
        For a search's `refit`. It takes `cv_results_`, and returns the chosen candidate's index.

    Examples
    --------
    >>> results = {
    ...     "params": [{"n_neighbors": k} for k in (3, 9, 27)],
    ...     "mean_test_score": [0.90, 0.89, 0.80],
    ...     "split0_test_score": [0.88, 0.89, 0.80],
    ...     "split1_test_score": [0.92, 0.89, 0.80],
    ... }
    >>> OneStandardError()(results)
    1
    """

    param: str | None = None
    _: KW_ONLY
    simpler: str = "larger"
    metric: str = "score"

    def __call__(self, results: dict[str, Any], n_folds: int | None = None) -> int:
        """Kinfold's searches pass `n_folds`, so that repeats do not shrink the standard error."""
        check_option("simpler", self.simpler, ("larger", "smaller"))
        metrics = [
            key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")
        ]
        check_option("metric", self.metric, metrics)
        means = np.asarray(results[f"mean_test_{self.metric}"], float)
        best = int(np.nanargmax(means))
        scores: list[float] = []
        while (key := f"split{len(scores)}_test_{self.metric}") in results:
            scores.append(results[key][best])
        scores = [score for score in scores if not np.isnan(score)]
        if len(scores) < 2 or np.isnan(results.get(f"std_test_{self.metric}", means)[best]):
            raise InputError(
                "The one-standard-error rule needs a score for each of several splits. Use more "
                "splits, or a metric that need not be pooled, such as MSE or accuracy."
            )
        error = np.std(scores, ddof=1) / np.sqrt(min(n_folds or len(scores), len(scores)))

        name, sign = self._parameter(results["params"]), 1 if self.simpler == "larger" else -1
        close = [
            i for i in np.flatnonzero(means >= means[best] - error) if name in results["params"][i]
        ]

        def simplicity(i: Any) -> tuple[float, float]:
            value = results["params"][i][name]
            return sign * (np.inf if value is None else value), means[i]  # None is "no limit"

        return int(max(close, key=simplicity, default=best))

    def _parameter(self, candidates: list[dict[str, Any]]) -> str:
        names = sorted({name for params in candidates for name in params})
        about_k = [name for name in names if name.rpartition("__")[2] == "n_neighbors"]
        name = self.param or next(iter(about_k), None)
        check_option("param", name, names)
        return str(name)
