"""From an interval to a whole `Evaluation`: the baseline, the words and the warnings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Floats
from kinfold.inference import _tuning, _warnings
from kinfold.inference._baseline import baseline_scores
from kinfold.inference._design import Design
from kinfold.inference._evaluator import Evaluator, Outcome
from kinfold.inference._formulas import corrected_t
from kinfold.inference._pooling import is_approximate
from kinfold.inference._procedure import Procedure, describe_tuning, name_model
from kinfold.inference._result import Evaluation, about_metric, about_predictions
from kinfold.inference._scores import Scores
from kinfold.scoring import Criterion


class Limits(NamedTuple):
    """An interval's answer."""

    estimate: float
    low: float
    high: float
    level: float
    method: str
    target: str  # what it is about, with gaps for {new}, {n_train} and {n_rows}


def summarise(
    evaluator: Evaluator, design: Design, outcome: Outcome, limits: dict[str, Limits]
) -> dict[str, Evaluation]:
    """`limits` and the result are by each criterion's name."""
    search, run = evaluator.validator.search, outcome.run
    tuned = _tuning.tuned_by(search, evaluator.problem)
    of_the_data = list(_doubts_about_the_data(evaluator, design, outcome))
    if search is not None:
        comparable = [limits[c.name] for c in evaluator.criteria if _tuning.same_metric(tuned, c)]
        width = comparable[0].high - comparable[0].low if comparable else None
        of_the_data[:0] = _tuning.winner_on_edge(
            search, tried=run.tried, scores=run.tried_scores, chosen=run.chosen, width=width
        )

    explanation = evaluator.validator.engine.explain()
    n_train = round(design.splits.train_sizes.mean())
    new = "new rows of the same groups" if design.divides_groups else f"new {design.unit}s"
    procedure = Procedure(
        model=name_model(evaluator.estimator),
        tuning=None if search is None else describe_tuning(search, run.tried, tuned),
        splits=design.describe(),
        seed=design.seed,
        forward=design.forward,
        n_groups=design.n_units if design.grouped else None,
        scores_groups=design.scores_groups,
        stratified=bool(getattr(evaluator.splitter, "stratify", False)),
    )
    kept = about_predictions(outcome.predictions, evaluator.setup.class_names)
    encoded = outcome.predictions.encoded
    labels, results = encoded[1] if encoded else None, {}
    for criterion in evaluator.criteria:
        found, scores = limits[criterion.name], outcome.scores[criterion.name]
        baseline = baseline_scores(criterion, outcome.predictions, scores.pooled)
        caveats = [
            *of_the_data,
            *_tuning.tuned_on_another_metric(tuned, criterion, evaluator.criteria),
            *_doubts_about_the_score(criterion, outcome, found),
        ]
        if baseline is not None and not _beats(found, scores, baseline, design.scored):
            caveats.extend(_warnings.no_better_than_constant(criterion))
        optimism = None
        if run.best_scores and _tuning.same_metric(tuned, criterion) and not design.scores_groups:
            optimism = float(np.mean(run.best_scores) - found.estimate)
        results[criterion.name] = Evaluation(
            **about_metric(criterion, evaluator.setup.class_names),
            **kept,
            estimate=found.estimate,
            low=found.low,
            high=found.high,
            level=found.level,
            method=found.method,
            estimates=found.target.format(new=new, n_train=n_train, n_rows=design.n_rows),
            approximate=is_approximate(criterion, design.scored, labels, scores.pooled),
            protocol=_protocol(evaluator, design, found),
            unit=design.unit,
            n_rows=design.n_rows,
            n_train=n_train,
            split_scores=scores.split_scores,
            pooled=scores.pooled,
            baseline=None if baseline is None else float(baseline.mean()),
            chosen_params=run.chosen,
            optimism=optimism if optimism is not None and np.isfinite(optimism) else None,
            warnings=caveats,
            route=explanation.route,
            route_reason=explanation.reason,
            procedure=procedure,
        )
    return results


def _protocol(evaluator: Evaluator, design: Design, found: Limits) -> str:
    nested = "nested " if evaluator.validator.searches and found.method != "bbc_cv" else ""
    scored = ", one prediction for each group" if design.scores_groups else ""
    return nested + design.describe() + scored


def _doubts_about_the_data(
    evaluator: Evaluator, design: Design, outcome: Outcome
) -> Iterator[Caveat]:
    yield from _warnings.duplicates_across_splits(evaluator.problem, design.splits)
    yield from _warnings.groups_across_splits(design, evaluator.validator.searches)
    if outcome.predictions.encoded is not None:
        scored, (classes, labels) = design.scored, outcome.predictions.encoded
        n_folds = 2 if scored.kind == "leave-one-out" else round(1 / scored.test_fraction)
        names = evaluator.setup.class_names
        shown = [names[place] for place in classes] if names else classes.tolist()
        yield from _warnings.small_classes(shown, labels, min(n_folds, len(scored.splits)))


def _doubts_about_the_score(
    criterion: Criterion, outcome: Outcome, found: Limits
) -> Iterator[Caveat]:
    if not outcome.scores[criterion.name].pooled and found.method != "bbc_cv":
        yield from _warnings.one_sided_folds(criterion, outcome.predictions)
    yield from _warnings.heavy_tail(criterion, outcome.predictions)
    yield from _warnings.zero_width(found.low, found.high)


def _beats(found: Limits, scores: Scores, baseline: Floats, design: Design) -> bool:
    if scores.pooled or found.method == "bbc_cv" or design.kind == "single":
        return bool(found.low > baseline.mean())
    gain = corrected_t(scores.split_scores - baseline, design.test_fraction, floor=1)
    return gain.limits(found.level)[0] > 0
