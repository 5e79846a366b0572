"""An estimator under evaluation, ready to be scored on any splits."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from kinfold._errors import InputError, in_callers_terms, spell
from kinfold._types import Array, Estimator, Floats
from kinfold.inference._design import (
    Design,
    ForwardFolds,
    ShuffledFolds,
    is_biased_by_fold,
    must_pool,
    number_groups,
    outer_splitter,
)
from kinfold.inference._predictions import KeptPredictions, group_problem, needs_no_model
from kinfold.inference._setup import Setup, naming_one_class_splits, require_variety
from kinfold.inference.intervals._scores import Scores, scores_from
from kinfold.runtime import Progress
from kinfold.scoring import (
    Criterion,
    Problem,
    Responses,
    Scoring,
    Splits,
    is_several,
    require_positive,
)
from kinfold.search import (
    Choices,
    OtherFolds,
    as_kinfold,
    is_search,
    make_validator,
    with_inner_splits,
)

_MOST_PROBABILITIES = 20_000_000  # the most that are kept for plots, if no metric reads them


@dataclass(frozen=True)
class Outcome:
    """One cross-validation of one estimator."""

    run: Choices
    predictions: KeptPredictions  # of groups, if they are what is scored
    scores: dict[str, Scores]  # by each criterion's name


@dataclass(kw_only=True)
class FittedSplits(Choices):
    """What a `FitsItsSplits` made of the test rows, split after split."""

    predictions: Array
    probabilities: Floats | None  # of all the setup's `class_names`
    records: list[Any]  # one for each split, of a type that is the estimator's own
    final: Any  # with `in_full`, the fit on all the rows


class FitsItsSplits(ABC):
    """An estimator that is given all the splits at once, so that they can share fits."""

    @abstractmethod
    def _fit_splits(
        self, setup: Setup, splits: Splits, progress: Progress, in_full: bool
    ) -> FittedSplits | None:
        """Or None, to be cloned and fitted in each split like any other estimator."""


class Evaluator:
    """An estimator and its `Setup`. Its runs share neighbour graphs, but no results."""

    def __init__(self, estimator: Estimator, setup: Setup, cv: Any = None) -> None:
        """`cv` replaces the setup's, for an interval that comes with its own splits."""
        self.setup = setup
        self._fitted: FittedSplits | None = None
        problem = Problem(setup.X, setup.y)
        require_variety(problem)
        stratify = is_classifier(estimator) and problem.encoded is not None
        self.splitter = outer_splitter(
            setup.cv if cv is None else cv,
            n_rows=problem.n_rows,
            stratify=stratify,
            timed=setup.time is not None,
            seed=setup.seed,
        )
        self.estimator = _with_matching_inner_splits(as_kinfold(estimator), setup, stratify)
        self.validator = make_validator(
            self.estimator,
            setup.X,
            setup.y,
            cv=self.splitter,
            groups=setup.groups if setup.time is None else number_groups(setup.time, "time"),
            time=setup.time,
            scoring=setup.scoring,
            params=setup.params,
            n_jobs=setup.n_jobs,
            keep_choices=True,
        )
        self.problem, self.classifier = self.validator.problem, self.validator.classifier
        if setup.share_folds and self.validator.searches and self.validator.nested is None:
            raise InputError(
                "share_folds needs a search that is not wrapped, subclassed or given callbacks, "
                "and a named scorer or one from make_scorer. Put a pipeline inside the search."
            )
        self.criteria = [setup.weighed(c.recognised(self.problem)) for c in self.validator.criteria]
        for criterion in self.criteria:
            require_scorable(criterion, self.problem, self.classifier)
            if setup.score_by == "group" and (criterion.params or not needs_no_model(criterion)):
                raise InputError(
                    f"{spell('score_by', 'group')} needs an unweighted metric that is named, or "
                    f"from make_scorer, which {criterion.title} is not."
                )

    def design(self) -> Design:
        setup, grouped = self.setup, self.setup.groups is not None
        with warnings.catch_warnings():
            # Both are reported with the result, under their own codes.
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
            splits = self.validator.split(self.splitter)
        if setup.time is not None:
            times = number_groups(setup.time, "time")
            if any(times[fold.train].max() > times[fold.test].min() for fold in splits.folds):
                raise InputError(
                    "cv trains on rows that are later than those it tests. With `time`, leave cv "
                    "out or give it a number of splits."
                )
        design = Design(
            splits,
            units=number_groups(setup.groups) if grouped else np.arange(self.problem.n_rows),
            grouped=grouped,
            forward=setup.forward,
            seed=setup.seed,
            scores_groups=setup.score_by == "group",
            weights=setup.weights,
        )
        if design.scores_groups and design.divides_groups:
            raise InputError(
                f"{spell('score_by', 'group')} needs splits that keep each group whole. Leave cv "
                "out, or use a group splitter."
            )
        if setup.share_folds and (design.kind != "k-fold" or design.n_folds == 2):
            raise InputError(
                f"share_folds needs at least three folds that divide the rows, and this is "
                f"{design.describe()}. Leave it out, or use cv=5."
            )
        return design

    def pooled(
        self, design: Design, if_misleading: bool = True, if_biased: bool = True
    ) -> list[str]:
        """The criteria to compute once, on all the splits' predictions together.

        A biased mean is pooled only on the default folds. On others it is labelled approximate.
        """
        setup, problem, scored = self.setup, self.problem, design.scored
        if design.scores_groups:
            problem = group_problem(problem, self.classifier, design.units)
        labels = problem.encoded[1] if self.classifier and problem.encoded else None
        if_biased = if_biased and setup.cv is None and setup.pool == "auto"
        return [
            c.name
            for c in self.criteria
            if must_pool(c, scored.splits, problem, setup.pool, if_misleading)
            or (if_biased and is_biased_by_fold(c, scored, labels))
        ]

    @property
    def is_nested(self) -> bool:
        """Whether settings are chosen inside each split."""
        return bool(self.validator.searches) or isinstance(self.estimator, FitsItsSplits)

    def route(self) -> tuple[str, str]:
        """How the splits were fitted, and why."""
        if self._fitted is not None:
            return "a fit for each split", "Each split runs the whole procedure afresh."
        explanation = self.validator.engine.explain()
        return explanation.route, explanation.reason

    def fit_splits(
        self, design: Design, progress: Progress, in_full: bool = False
    ) -> FittedSplits | None:
        """If the estimator can fit them itself, and no metric needs more than predictions."""
        if isinstance(self.estimator, FitsItsSplits) and all(map(needs_no_model, self.criteria)):
            return self.estimator._fit_splits(self.setup, design.splits, progress, in_full)
        return None

    def rescoring(self, fitted: FittedSplits, scoring: Any, pool: bool | str) -> "Evaluator":
        """One that scores these finished fits by another metric, and fits nothing."""
        other = Evaluator(self.estimator, replace(self.setup, scoring=scoring, pool=pool))
        other._fitted = fitted
        return other

    def run(self, design: Design, pooled: Collection[str], progress: Progress) -> Outcome:
        splits = design.splits
        known: dict[str, Floats] = {}
        if fitted := self._fitted or self.fit_splits(design, progress):
            run: Choices = fitted
            responses: Responses = {"predict": fitted.predictions}
            if fitted.probabilities is not None:
                responses["predict_proba"] = fitted.probabilities[:, self.problem.classes]
        else:
            run, responses, known = self._run_on_engine(splits, pooled, progress)
        predictions = KeptPredictions(responses, self.problem, self.classifier, splits)
        if design.scores_groups:
            predictions = predictions.by_group(design.units)
        scores = {}
        for criterion in self.criteria:
            is_pooled = criterion.name in pooled
            split_scores = known.get(criterion.name)
            if split_scores is None:
                split_scores = predictions.split_scores(criterion, is_pooled)
            require_defined(criterion, split_scores)
            scores[criterion.name] = scores_from(criterion, predictions, split_scores, is_pooled)
        return Outcome(run, predictions, scores)

    def _run_on_engine(
        self, splits: Splits, pooled: Collection[str], progress: Progress
    ) -> tuple[Choices, Responses, dict[str, Floats]]:
        """With the splits' scores by those criteria that are not read off the predictions."""
        scoring = Scoring(
            tuple(c for c in self.criteria if not self._reads_off_predictions(c)),
            pool=False,
            error_score="raise",
            keep=self._kept_methods(splits),
            pooled_names=frozenset(pooled),
        )
        with naming_one_class_splits(
            self.setup, self.validator.engine.estimator, splits, self.validator.search
        ):
            run = self.validator.run(splits, scoring, progress)
        if set(run.table.test) != {criterion.name for criterion in scoring.criteria}:
            raise InputError(
                "The scorer returns several metrics. Give a list of names, or a dict of scorers "
                "that each return a number."
            )
        responses = run.table.responses() if scoring.keep else {}
        return run, responses, {name: scores[0] for name, scores in run.table.test.items()}

    def _reads_off_predictions(self, criterion: Criterion) -> bool:
        """Whether to score kept predictions, which is quicker than calling several scorers."""
        if self.setup.score_by == "group":
            return True
        sweep = criterion.sweep_metric(self.problem, self.classifier)
        return is_several(self.setup.scoring) and sweep is not None

    def _kept_methods(self, splits: Splits) -> tuple[str, ...]:
        problem = self.problem
        if problem.y is None:
            return ()
        read = [name for c in self.criteria for name in c.methods(problem, self.classifier)]
        if self.classifier and problem.encoded and "predict_proba" not in read:
            size = len(splits.cell_rows) * len(problem.encoded[0])
            if size <= _MOST_PROBABILITIES and hasattr(self.estimator, "predict_proba"):
                read.append("predict_proba")
        return tuple(dict.fromkeys(["predict", *read]))


def require_scorable(criterion: Criterion, problem: Problem, classifier: bool) -> None:
    if criterion.metric and criterion.metric.has_positive and classifier and problem.encoded:
        require_positive(criterion.metric.name, criterion.positive, problem.encoded[0].tolist())


def require_defined(criterion: Criterion, split_scores: Floats) -> None:
    if undefined := np.count_nonzero(~np.isfinite(split_scores)):
        remedy = in_callers_terms(command="fewer --folds", python="larger folds, pool=True")
        raise InputError(
            f"{criterion.title} is undefined on {undefined} of {len(split_scores)} splits. Use "
            f"{remedy} or another metric."
        )


def _with_matching_inner_splits(estimator: Estimator, setup: Setup, stratify: bool) -> Estimator:
    """A search that gives only a number of folds gets folds that respect groups or time."""
    if setup.share_folds and is_search(estimator):
        return copy(estimator).set_params(cv=OtherFolds())
    if setup.forward:
        return with_inner_splits(estimator, ForwardFolds, needs_groups=setup.time is not None)
    if setup.groups is not None:
        folds = partial(ShuffledFolds, stratify=stratify, seed=setup.seed)
        return with_inner_splits(estimator, folds, needs_groups=True)
    return estimator
