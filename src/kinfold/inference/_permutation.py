"""`permutation_test`: could a procedure score this well if the features said nothing?"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from kinfold._caveat import Caveat
from kinfold._checks import check_count
from kinfold._errors import InputError, in_callers_terms
from kinfold._rows import take_rows
from kinfold._types import Data, Estimator, Floats, Ints, Params
from kinfold.inference import _warnings
from kinfold.inference._design import DEFAULT_FOLDS, Design
from kinfold.inference._evaluator import Evaluator
from kinfold.inference._pooling import must_pool
from kinfold.inference._printing import Printable, figures, to_plain
from kinfold.inference._procedure import name_model
from kinfold.inference._relabelling import Relabelled, relabel
from kinfold.inference._setup import Setup, seed_from, with_positive
from kinfold.inference._splitters import ShuffledFolds, ignores_targets
from kinfold.runtime import Progress
from kinfold.scoring import is_several
from kinfold.search import is_search, with_inner_splits

_ROUNDING = 1e-12  # a permutation that differs from the score by less than this equals it


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PermutationTest(Printable):
    """A procedure's score beside its scores on shuffled targets. Higher is better.

    Attributes
    ----------
    p_value : float
        (1 + permutations that scored at least `score`) / (1 + permutations).
    score : float
        On the true targets, with the same splits as the permutations.
    permutation_scores : ndarray
        NaN where the procedure failed, which counts against the model.
    metric, title, model, protocol : str
    scheme : {"rows", "whole groups", "within groups"}
        How the targets moved.
    estimator, cv
        As they were run: `evaluate` with these gives any of the scores again.
    route_reason : str
        What work the permutations shared.
    warnings : list

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, permutation_test
    >>> X, y = load_iris(return_X_y=True)
    >>> result = permutation_test(KNeighborsClassifier(), X, y, n_permutations=19)
    >>> sum(sorted(y[rows]) == sorted(y) for rows in result.permutations())
    19
    """

    p_value: float
    score: float
    permutation_scores: Floats
    metric: str
    title: str
    model: str
    protocol: str
    scheme: str
    estimator: Estimator
    cv: Any
    route_reason: str
    warnings: list[Caveat] = field(default_factory=list)
    _units: Ints
    _seed: int

    @property
    def headline(self) -> str:
        """The p-value, and what it is from."""
        moved = self.scheme if self.scheme == "within groups" else f"of {self.scheme}"
        return f"p = {self.p_value:.2g}, from {len(self.permutation_scores):,} permutations {moved}"

    def permutations(self) -> Iterator[Ints]:
        """For each permutation, the rows such that `y[rows]` was its target."""
        return _shuffles(self._units, self.scheme, len(self.permutation_scores), self._seed)

    def to_dict(self) -> dict[str, Any]:
        names = ("p_value", "score", "permutation_scores", "metric", "protocol", "scheme")
        values = {name: getattr(self, name) for name in (*names, "route_reason")}
        return to_plain(values | {"warnings": [asdict(warning) for warning in self.warnings]})

    def _lines(self) -> list[tuple[str, str]]:
        usual = np.nanquantile(self.permutation_scores, [0.5, 0.025, 0.975])
        score, *others = figures(self.score, *usual)
        return [
            ("against chance", self.headline),
            (self.metric, score),
            ("when permuted", "{}  (95% lie from {} to {})".format(*others)),
            ("from", self.protocol),
            *(("warning", str(warning)) for warning in self.warnings),
        ]


def permutation_test(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    cv: Any = None,
    n_permutations: int = 999,
    scoring: Any = None,
    positive: Any = None,
    score_by: str = "row",
    time: Data = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: Params | None = None,
    pool: bool | str = "auto",
) -> PermutationTest:
    """Test whether the features predict the target at all, by redoing everything on shuffled ones.

    A search is tuned afresh in every split of every permutation. For k-NN the neighbours are
    found only once, unless the preprocessing or a splitter reads y.

    Parameters
    ----------
    estimator : estimator or search
    X, y : array-like
    groups : array-like, optional
        Splits keep them whole. Targets that are constant within groups move as whole groups;
        others move within their groups.
    cv : int, splitter or list of index pairs, optional
        By default 10 folds, once. A number, here or as a search's `cv`, gives folds that are not
        stratified, so that the same ones can serve every permutation. A stratified splitter is
        run again for each, which is several times slower.
    n_permutations : int, default=999
        The smallest p-value is 1 / (n_permutations + 1).
    time : None
        Rows in time order are refused: shuffling them would break their likeness to their
        neighbours in time, and make p too small.
    scoring, positive, score_by, random_state, n_jobs, params, pool
        As in `evaluate`, for one metric.

    Returns
    -------
    PermutationTest

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> permutation_test(search, *load_iris(return_X_y=True), n_permutations=99).p_value
    0.01
    """
    if is_several(scoring):
        raise InputError("A permutation test is of one metric. Choose it before seeing the scores.")
    setup = Setup(
        X,
        y,
        cv=cv,
        scoring=with_positive(scoring, positive),
        groups=groups,
        time=time,
        params=params,
        pool=pool,
        seed=seed_from(random_state),
        n_jobs=n_jobs,
        score_by=score_by,
    )
    with setup.running("Permuting", None) as progress:
        return permutation_test_on(estimator, setup, n_permutations, progress)


def time_order_error() -> InputError:
    time = in_callers_terms(command="--time", python="time= or forward splits")
    return InputError(
        f"A permutation test cannot be used with {time}. Rows close in time are alike, and "
        "shuffled targets would not be, so p would be too small. Judge the model by its interval "
        "against the constant guess."
    )


def permutation_test_on(
    estimator: Estimator, setup: Setup, n_permutations: int, progress: Progress
) -> PermutationTest:
    check_count("n_permutations", n_permutations)
    if setup.forward:
        raise time_order_error()
    if setup.y is None:
        raise InputError("A permutation test needs y.")
    setup = replace(setup, cv=_unstratified(setup.cv, setup.seed))
    evaluator = Evaluator(_with_unstratified_searches(estimator, setup), setup)
    design, [criterion] = evaluator.design(), evaluator.criteria
    outcome = evaluator.run(
        design,
        evaluator.pooled(
            design,
        ),
        progress.part(0),
    )

    relabelled = None
    if ignores_targets(setup.cv):
        relabelled = relabel(evaluator.validator, design.splits, outcome.run.tried, n_permutations)
    score_of: Callable[[Ints], float]
    if relabelled is None:
        score_of, score = partial(_run_again, evaluator, design), outcome.scores["score"].estimate
        reason = f"Each permutation ran in turn. {evaluator.validator.engine.explain().reason}"
    else:
        score_of = partial(_read_off, relabelled, evaluator, design)
        score = score_of(np.arange(design.n_rows))  # unseeded inner splits were drawn anew
        reason = "The neighbours were found once, for all the permutations."

    scheme = _scheme(setup.y, design)
    scores = np.full(n_permutations, np.nan)
    for number, rows in enumerate(_shuffles(design.units, scheme, n_permutations, setup.seed)):
        with suppress(ValueError):  # such as a training set that is left with one class
            scores[number] = score_of(rows)
        progress.advance(1 / n_permutations)
    beaten = np.count_nonzero(scores < score - _ROUNDING * abs(score))
    nested = "nested " if evaluator.validator.searches else ""
    return PermutationTest(
        p_value=float(1 + n_permutations - beaten) / (1 + n_permutations),
        score=score,
        permutation_scores=scores,
        metric=criterion.title,
        title=criterion.metric.title if criterion.metric else criterion.title,
        model=name_model(estimator),
        protocol=nested + design.describe(),
        scheme=scheme,
        estimator=evaluator.estimator,
        cv=setup.cv,
        route_reason=reason,
        warnings=[
            *_warnings.duplicates_across_splits(evaluator.problem, design.splits),
            *_warnings.groups_across_splits(design, evaluator.validator.searches),
            *_warnings.failed_permutations(scores),
        ],
        _units=design.units,
        _seed=setup.seed,
    )


def _unstratified(cv: Any, seed: int) -> Any:
    """Folds stratified by the true classes would favour them over the shuffled ones."""
    if cv is None or isinstance(cv, Integral):
        return ShuffledFolds(DEFAULT_FOLDS if cv is None else check_count("cv", cv, 2), seed=seed)
    if isinstance(cv, ShuffledFolds):
        return replace(cv, stratify=False)
    return cv if hasattr(cv, "split") else list(cv)


def _with_unstratified_searches(estimator: Estimator, setup: Setup) -> Estimator:
    if is_search(estimator) and isinstance(estimator.cv, ShuffledFolds):
        return copy(estimator).set_params(cv=_unstratified(estimator.cv, setup.seed))
    if not is_classifier(estimator):
        return estimator
    folds = partial(ShuffledFolds, seed=setup.seed)
    return with_inner_splits(estimator, folds, needs_groups=setup.groups is not None)


def _run_again(evaluator: Evaluator, design: Design, rows: Ints) -> float:
    setup = replace(evaluator.setup, y=take_rows(evaluator.problem.y, rows))
    permuted = Evaluator(evaluator.estimator, setup)
    permuted.validator.engine.share_work_on_features(evaluator.validator.engine)
    if not ignores_targets(setup.cv):
        design = permuted.design()
    pooled = permuted.pooled(
        design,
    )
    return permuted.run(design, pooled, Progress()).scores["score"].estimate


def _read_off(relabelled: Relabelled, evaluator: Evaluator, design: Design, rows: Ints) -> float:
    predictions, [criterion] = relabelled.predictions(rows), evaluator.criteria
    if design.scores_groups:
        predictions = predictions.by_group(design.units)
    pooled = must_pool(criterion, predictions.splits, predictions.problem, evaluator.setup.pool)
    return float(predictions.split_scores(criterion, pooled).mean())


def _scheme(y: Data, design: Design) -> str:
    if not design.grouped:
        return "rows"
    return "whole groups" if constant_within(design.units, y) else "within groups"


def constant_within(groups: Data, y: Data) -> bool:
    _, first_rows, owners = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    targets = np.asarray(y)
    return bool((targets == targets[first_rows[owners]]).all())


def _shuffles(units: Ints, scheme: str, count: int, seed: int) -> Iterator[Ints]:
    rng = np.random.default_rng([seed, 2])
    first_rows = np.unique(units, return_index=True)[1]
    by_group = np.argsort(units, kind="stable")
    for _ in range(count):
        if scheme == "within groups":
            rows = np.empty_like(by_group)
            rows[by_group] = np.lexsort([rng.random(len(units)), units])
            yield rows
        else:  # without groups, each row is a unit
            yield rng.permutation(first_rows)[units]
