"""Random rounds that rule out poor regions, then a grid over what is left."""

from collections.abc import Hashable, Iterable
from itertools import islice, product
from math import ceil, prod
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from kinfold._checks import check_between, check_count
from kinfold._types import Estimator, Folder, Params
from kinfold.engine import fingerprint
from kinfold.search._axes import Region, make_regions
from kinfold.search._base import BaseSearch
from kinfold.search._selection import RoundRequest, SearchRun, Strategy, guiding_metric

_Drawn: TypeAlias = tuple[int, Params]  # a region's number, and a candidate from it
_ATTEMPTS = 10  # draws for each candidate wanted, since some are repeats


class RefinedSearchCV(BaseSearch):
    """Narrow each parameter's range by random rounds, then cover what is left with a grid.

    After a round, a number's range shrinks to the span of the best candidates so far, widened to
    the nearest poorer value on each side. A category stays if one of the best has it, or if it is
    untried within their span.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_distributions : dict or list of dicts
        Lists, or SciPy distributions: `randint` for integers, `uniform` for continuous values and
        `loguniform` for a log scale.
    n_iter : int, default=20
        Candidates in each random round.
    n_rounds : int, default=2
        The number of random rounds.
    keep : float, default=0.2
        The fraction of a round's size that counts as the best.
    grid_size : int, default=60
        The most candidates in the final grid.
    random_state : int or RandomState, optional
        Seeds the draws.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    pool, checkpoint, to_optimum
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate. The column "iter" gives its round.
    best_estimator_, best_params_, best_score_, best_index_, route_, route_reason_
        As in `GridSearchCV`, and so are its other attributes.

    Examples
    --------
    >>> from scipy.stats import randint
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> space = {"n_neighbors": randint(1, 100)}
    >>> search = RefinedSearchCV(KNeighborsClassifier(), space, random_state=0).fit(X, y)
    >>> search.best_params_["n_neighbors"] < 20
    True
    """

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 20,
        n_rounds: int = 2,
        keep: float = 0.2,
        grid_size: int = 60,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.n_rounds = n_rounds
        self.keep = keep
        self.grid_size = grid_size
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _strategy(self, run: SearchRun) -> Strategy:
        n_iter, n_rounds = (
            check_count("n_iter", self.n_iter),
            check_count("n_rounds", self.n_rounds),
        )
        grid_size = check_count("grid_size", self.grid_size)
        n_best = ceil(check_between("keep", self.keep, 0, 1) * n_iter)
        rng = check_random_state(run.random_state)
        regions = dict(enumerate(make_regions(self.param_distributions, rng)))
        scored: dict[Hashable, _Drawn] = {}
        for number in range(n_rounds + 1):
            last = number == n_rounds
            proposed = (
                _grids(regions, grid_size, rng)
                if last
                else _draws(regions, _ATTEMPTS * n_iter, rng)
            )
            fresh = list(islice(_unseen(proposed, scored), grid_size if last else n_iter))
            if not fresh:
                continue
            fraction = (grid_size if last else n_iter) / (n_rounds * n_iter + grid_size)
            table = yield RoundRequest(
                fresh, run.splits, fraction, "refining-round", n_rounds + 1 - number
            )
            run.history.record(fresh, table, iter=number)
            means = run.history.means(guiding_metric(self.refit, run.history.metrics))
            best = [i for i in np.argsort(-means, kind="stable")[:n_best] if not np.isnan(means[i])]
            if best and not last:
                drawn = list(scored.values())
                regions = _narrow(regions, [drawn[i] for i in best], drawn)


def _unseen(proposed: Iterable[_Drawn], seen: dict[Hashable, _Drawn]) -> Iterable[Params]:
    for region, params in proposed:
        if (key := fingerprint(params)) not in seen:
            seen[key] = region, params
            yield params


def _draws(regions: dict[int, Region], count: int, rng: np.random.RandomState) -> Iterable[_Drawn]:
    for _ in range(count):
        number = list(regions)[rng.randint(len(regions))]
        yield number, {name: axis.draw(rng) for name, axis in regions[number].items()}


def _narrow(
    regions: dict[int, Region], best: list[_Drawn], tried: list[_Drawn]
) -> dict[int, Region]:
    narrowed = {}
    for number, region in regions.items():
        good = [params for source, params in best if source == number]
        seen = [params for source, params in tried if source == number]
        if good:
            # A category has lost only if it was tried where the numbers are good.
            rivals = seen
            for name in (name for name, axis in region.items() if axis.ordered):
                low, high = min(p[name] for p in good), max(p[name] for p in good)
                rivals = [params for params in rivals if low <= params[name] <= high]
            narrowed[number] = {
                name: axis.narrow(
                    [params[name] for params in good],
                    [params[name] for params in (seen if axis.ordered else rivals)],
                )
                for name, axis in region.items()
            }
        elif not seen:
            narrowed[number] = region
    return narrowed


def _grids(regions: dict[int, Region], size: int, rng: np.random.RandomState) -> Iterable[_Drawn]:
    budget = max(1, size // len(regions))
    for number, region in regions.items():
        # Refine the axes in turn for as long as the grid fits.
        axes = {name: axis.grid(2) for name, axis in region.items()}
        growing, points = list(region), 2
        while growing and points < budget:
            points += 1
            for name in list(growing):
                finer = axes | {name: region[name].grid(points)}
                if prod(map(len, finer.values())) > budget:
                    growing.remove(name)
                else:
                    axes = finer
        if prod(map(len, axes.values())) > budget:  # too many parameters for any grid
            yield from _draws({number: region}, budget, rng)
        else:
            yield from (
                (number, dict(zip(axes, values, strict=True))) for values in product(*axes.values())
            )
