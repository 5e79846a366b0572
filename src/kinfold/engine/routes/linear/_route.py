"""Claims linear models, and decides which of them go together."""

import time
import warnings
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier

from kinfold._threads import blocks
from kinfold._types import Floats, Params
from kinfold.engine._job import FIT_PER_CANDIDATE, Demands, ScoringJob
from kinfold.engine._route import INVALID, Candidate, Claim, Group, Refusal, Route, Template
from kinfold.engine.routes._fit_each import FitEachRoute
from kinfold.engine.routes._preprocessing import sharing_order
from kinfold.engine.routes.columnwise import ColumnwiseTable, read_columnwise
from kinfold.engine.routes.linear._batch import score_batch
from kinfold.engine.routes.linear._block import (
    BlockScorer,
    Solution,
    is_worth_solving,
)
from kinfold.engine.routes.linear._training import TrainingSets
from kinfold.runtime import Progress, budget
from kinfold.scoring import METHODS, BatchScores, Predictors, Problem

_NEEDS_OPT_IN = Refusal(
    "scikit-learn stops short of the optimum, so no shared work can match it; "
    "to_optimum=True solves every penalty on one warm path"
)
_REAL_FITS = "{fell_back} of {tried} linear models could not be solved accurately, and were fitted"


class _Reading(NamedTuple):
    candidate: Candidate
    setting: Any


class LinearRoute(Route):
    name: str
    reason: str
    is_exact: bool  # whether it gives scikit-learn's numbers, or else those of the optimum
    known_parameters: frozenset[str]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._objection = cache(self._objection_to)
        self._tables: dict[Hashable, ColumnwiseTable | Refusal] = {}

    @abstractmethod
    def read(self, candidate: Candidate) -> Any | Refusal:
        """What `solve` needs to know of a candidate."""

    @staticmethod
    @abstractmethod
    def solve(training: TrainingSets, tests: Floats, settings: list[Any]) -> Solution: ...

    def is_isotropic(self, settings: list[Any]) -> bool:
        """Whether rotating the features changes no prediction."""
        return False

    def claim(self, candidate: Candidate, demands: Demands) -> Claim | Refusal:
        setting = self.read(candidate)
        if isinstance(setting, Refusal):
            return setting
        if not (self.is_exact or demands.to_optimum):
            return _NEEDS_OPT_IN
        if reason := demands.why_each_model_is_seen:
            return Refusal(reason)
        template = candidate.template
        return self._objection(template) or Claim(
            self.name, self.reason, template, template, _Reading(candidate, setting)
        )

    def run(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        if any(is_classifier(group.common.model) for group in groups) and _lacks_a_class(job):
            reason = "a split's training rows lack a class"
            unshared = [replace(group, route=FIT_PER_CANDIDATE, reason=reason) for group in groups]
            FitEachRoute(self.problem).run(unshared, job, progress)
            return
        # Groups go together where they can share the first steps of the real preprocessing.
        alike: dict[Hashable, list[Group]] = defaultdict(list)
        for place in sharing_order([group.common.preprocessing for group in groups]):
            group, steps = groups[place], groups[place].common.preprocessing
            for some in blocks(len(group.members), _candidates_at_once(job)):
                few = replace(group, members=group.members[some], settings=group.settings[some])
                shares_steps = steps and self._usable_table(few, job) is None
                alike[steps[0].unsized_key if shares_steps else few].append(few)
        for together in alike.values():
            self._run_together(together, job, progress.part(1 / len(alike)))

    def _run_together(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        n_real_fits = np.zeros(len(groups), int)
        for batch in job.collector.batches([_predictors(group) for group in groups]):
            started = time.perf_counter()
            scorers = [self._scorer(*pair, job) for pair in zip(groups, batch.scores, strict=True)]
            n_real_fits += score_batch(scorers, batch.scores, job, progress.part(batch.fraction))
            batch.fit_seconds = time.perf_counter() - started
        for group, n_fits in zip(groups, n_real_fits.tolist(), strict=True):
            n_sides = 2 if job.demands.scoring.train else 1
            n_wanted = n_sides * int(job.collector.table.wanted[group.members].sum())
            if n_fits < n_wanted:
                job.note(group.route, group.reason, group.members)
                job.log.count(_REAL_FITS, fell_back=n_fits, tried=n_wanted)
            else:
                reason = (
                    "the features are sparse, float32, too many or too ill-conditioned for sums"
                )
                job.note(FIT_PER_CANDIDATE, reason, group.members)

    def _scorer(self, group: Group, scores: BatchScores, job: ScoringJob) -> BlockScorer:
        settings = [member.setting for member in group.settings]
        return BlockScorer(
            candidates=[member.candidate for member in group.settings],
            settings=settings,
            solve=self.solve,
            reducer=scores.reducer,
            table=self._usable_table(group, job),
            is_exact=self.is_exact,
            is_isotropic=self.is_isotropic(settings),
        )

    def _usable_table(self, group: Group, job: ScoringJob) -> ColumnwiseTable | None:
        table = self._table(group.common)
        if isinstance(table, Refusal):
            return None
        n_features = table.points.shape[1]
        is_tall = n_features <= job.splits.train_sizes.min()
        return table if is_tall and is_worth_solving(n_features, len(group.members)) else None

    def _table(self, template: Template) -> ColumnwiseTable | Refusal:
        key = tuple(step.key for step in template.preprocessing)
        if key not in self._tables:
            self._tables[key] = read_columnwise(self.problem, template.preprocessing)
        return self._tables[key]

    def _objection_to(self, template: Template) -> Refusal | None:
        model, problem, table = template.model, self.problem, self._table(template)
        classifier, fit_params = is_classifier(model), template.steps[-1].fit_params
        if unknown := template.unknown_settings(self.known_parameters):
            return unknown
        if model.fit_intercept is not True:
            return Refusal("the model has no intercept")
        if not _is_plain_target(problem, classifier):
            return Refusal("y is not one column of labels, nor finite float64 numbers")
        if set(fit_params) - {"sample_weight"} or not _are_plain_weights(fit_params, problem):
            return Refusal("the fit parameters are not one weight for each row")
        is_sparse = sparse.issparse(problem.X) and not template.preprocessing
        if is_sparse or (self.is_exact and isinstance(table, ColumnwiseTable) and table.is_sparse):
            return Refusal("the input is sparse, which scikit-learn solves by iteration")
        if self.is_exact and getattr(problem.X, "dtype", None) == np.float32:
            return Refusal("the input is float32, in which scikit-learn solves and scores")
        if not template.changed_settings:
            return None
        # Only scikit-learn knows which settings it refuses.
        y = problem.encoded[0] if classifier and problem.encoded else np.arange(2.0)
        try:
            with warnings.catch_warnings(action="ignore"):
                clone(model).fit(np.zeros((2 * len(y), 1)), np.tile(y, 2))
        except (ValueError, TypeError):
            return INVALID
        return None


def is_number(value: Any) -> bool:
    return (
        isinstance(value, Real)
        and not isinstance(value, bool | np.float32)
        and bool(np.isfinite(float(value)))
    )


def _is_plain_target(problem: Problem, classifier: bool) -> bool:
    y = np.asarray(problem.y)
    if classifier:
        return y.ndim == 1 and problem.encoded is not None and len(problem.encoded[0]) > 1
    is_one_column = y.shape[1:] == (1,)  # the models differ in the shape that they then predict
    return problem.targets is not None and not is_one_column and y.dtype != np.float32


def _are_plain_weights(fit_params: Params, problem: Problem) -> bool:
    if fit_params.get("sample_weight") is None:
        return True
    weights = np.asarray(fit_params["sample_weight"])
    is_numeric = weights.dtype.kind in "biuf" and weights.shape == (problem.n_rows,)
    return is_numeric and bool((np.isfinite(weights) & (weights >= 0)).all())


def _lacks_a_class(job: ScoringJob) -> bool:
    assert job.problem.encoded is not None
    classes, labels = job.problem.encoded
    return not job.splits.train_totals(labels, len(classes), np.ones(len(labels))).all()


def _candidates_at_once(job: ScoringJob) -> int:
    """One split's outputs, and a few arrays like them, must fit in the budget."""
    splits, width = job.splits, job.problem.prediction_width(is_classifier(job.estimator))
    n_rows = max(splits.test_sizes.max(), splits.train_sizes.max() * job.demands.scoring.train)
    return max(1, budget.allowance(budget.BATCH) // int(4 * 8 * n_rows * width))


def _predictors(group: Group) -> Predictors:
    model = group.common.model
    methods = tuple(method for method in METHODS if hasattr(model, method))
    return Predictors(group.members, is_classifier(model), methods)
