"""A search that learns where to look, and scores a whole range of one parameter from each fit."""

from collections.abc import Hashable
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kinfold._checks import check_count
from kinfold._types import Estimator, Folder, Params
from kinfold.engine import fingerprint
from kinfold.search._axes import Region, Window, make_regions
from kinfold.search._base import BaseSearch
from kinfold.search._selection import RoundRequest, SearchRun, Strategy, guiding_metric

# The parameters that a route may serve from one fit, and how many values of a distribution it gets.
_CHEAP = {"n_neighbors": 256, "n_estimators": 16, "max_iter": 16, "alpha": 32, "C": 16}
_MOST_LISTED = 256
_PATIENCE = 100  # repeats in a row, after which the space counts as used up
_GUIDED_REPEATS = 3  # after so many, the next proposals are drawn at random


class GuidedSearchCV(BaseSearch):
    """Let the scores so far guide the next settings to try. It takes `RandomizedSearchCV`'s place.

    Optuna's TPE sampler makes the proposals. Where one fit can serve every value of a parameter
    (the number of trees, k or the penalty), that parameter is not proposed: each proposal is scored
    across its whole range, and is judged by its best value.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_distributions : dict or list of dicts
        Each parameter's name, and a list or a SciPy distribution.
    n_iter : int, default=30
        How many proposals to score. Each costs about one cross-validation.
    random_state : int or RandomState, optional
        Seeds the proposals.
    unique : bool, default=True
        Whether a repeated proposal is replaced. Either way it is not scored again.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`. Of several metrics, the one that `refit` names guides, or the first.
    pool, checkpoint, to_optimum
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate, so several for most proposals. The column "iter" gives its round:
        the first holds the random proposals, and each later one a guided proposal.
    best_estimator_, best_params_, best_score_, best_index_, route_, route_reason_
        As in `GridSearchCV`, and so are its other attributes.

    Examples
    --------
    >>> from scipy.stats import loguniform, randint
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> space = {"n_neighbors": randint(1, 31), "sigma": loguniform(0.01, 10)}
    >>> search = GuidedSearchCV(KNeighborsClassifier(weights="gaussian"), space, n_iter=6)
    >>> len(search.fit(*load_iris(return_X_y=True)).cv_results_["params"])
    180
    """

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 30,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        unique: bool = True,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.unique = unique
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _strategy(self, run: SearchRun) -> Strategy:
        n_iter, rng = check_count("n_iter", self.n_iter), check_random_state(run.random_state)
        n_random = min(n_iter, int(np.clip(n_iter // 4, 3, 10)))
        guide = _Guide(run, make_regions(self.param_distributions, rng), n_random, rng)
        for count in [n_random] + [1] * (n_iter - n_random):
            asked = (guide.propose(self.unique) for _ in range(count))
            proposals = list(filter(None, takewhile(bool, asked) if self.unique else asked))
            if not proposals and self.unique:
                return
            if not proposals:
                continue
            candidates = [params for _, own in proposals for params in own]
            table = yield RoundRequest(candidates, run.splits, count / n_iter, "guided-round")
            scored = run.history.record(candidates, table, iter=len(run.history.rounds))
            metric = guiding_metric(self.refit, run.history.metrics)
            means = np.where(scored.usable(metric), scored.means(metric), -np.inf)
            for trial, own in proposals:
                guide.tell(trial, means[: len(own)].max())
                means = means[len(own) :]


class _Guide:
    """An Optuna study. It sees a number as its quantile, so any distribution can be searched."""

    def __init__(
        self, run: SearchRun, regions: list[Region], n_random: int, rng: np.random.RandomState
    ) -> None:
        import optuna  # only this search needs it

        self._run, self._regions = run, regions
        self._ranges = [_cheap_ranges(region) for region in regions]
        self._seen: set[Hashable] = set()
        sampler = optuna.samplers.TPESampler(n_startup_trials=n_random, seed=rng.randint(2**31))
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces each study
        self._study = optuna.create_study(sampler=sampler, direction="maximize")
        optuna.logging.set_verbosity(verbosity)
        self._random = optuna.samplers.RandomSampler(rng.randint(2**31))
        self._abandoned = optuna.trial.TrialState.FAIL

    def propose(self, persist: bool) -> tuple[Any, list[Params]] | None:
        """A trial and its candidates, or None if only repeats come up."""
        study, guided = self._study, self._study.sampler
        for attempt in range(_PATIENCE if persist else 1):
            study.sampler = guided if attempt < _GUIDED_REPEATS else self._random
            trial = study.ask()
            candidates = self._candidates(trial)
            study.sampler = guided
            if (key := fingerprint((candidates[0], candidates[-1]))) not in self._seen:
                self._seen.add(key)
                return trial, candidates
            study.tell(trial, state=self._abandoned)
        return None

    def tell(self, trial: Any, score: float) -> None:
        # Rounded, so that the order of additions cannot decide which of two equals is better.
        self._study.tell(trial, float(f"{score:.12g}"))

    def _candidates(self, trial: Any) -> list[Params]:
        number = trial.suggest_categorical("region", range(len(self._regions)))
        region = self._regions[number]

        def suggest(name: str) -> Any:
            axis, key = region[name], f"{number} {name}"
            if isinstance(axis, Window) or axis.ordered:
                return axis.at(trial.suggest_float(key, 0, 1))
            return axis.values[trial.suggest_categorical(key, range(len(axis.values)))]

        # Whether a parameter is cheap can depend on the others, as on a booster's type.
        ranges = self._ranges[number]
        params = {name: suggest(name) for name in region if name not in ranges}
        typical = params | {name: values[len(values) // 2] for name, values in ranges.items()}
        cheap = next((name for name in ranges if self._is_cheap(typical, name, ranges[name])), None)
        params |= {name: suggest(name) for name in ranges if name != cheap}
        return [params] if cheap is None else [params | {cheap: value} for value in ranges[cheap]]

    def _is_cheap(self, params: Params, name: str, values: list[Any]) -> bool:
        ends = [params | {name: values[0]}, params | {name: values[-1]}]
        return self._run.engine.plan(ends, self._run.scoring).is_one_shared_group


def _cheap_ranges(region: Region) -> dict[str, list[Any]]:
    """For each parameter that may be cheap, the values that one proposal would be scored on."""
    return {
        name: axis.grid(count if isinstance(axis, Window) else _MOST_LISTED)
        for name, axis in region.items()
        if axis.ordered and (count := _CHEAP.get(name.rpartition("__")[2]))
    }
