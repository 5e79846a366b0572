"""Bootstrap bias-corrected cross-validation: an honest score from one search, with no nesting.

It is a protocol of its own, and no entry among the intervals, since it has no outer splits.
"""

from typing import Any

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Array, Floats, Ints
from kinfold.inference._bootstrap import defined_only, draw_counts
from kinfold.inference._design import Design
from kinfold.inference._evaluator import Evaluator, Outcome
from kinfold.inference._predictions import KeptPredictions
from kinfold.inference._result import Evaluations
from kinfold.inference._scores import scores_from
from kinfold.inference._splitters import number_groups
from kinfold.inference._summary import Limits, summarise
from kinfold.inference._tuning import same_metric, tuned_by
from kinfold.runtime import Progress
from kinfold.scoring import SweepMetric, Truth
from kinfold.search import CrossRun, GridSearchCV, RandomizedSearchCV

_TARGET = "the score on {new} of the model that this search selects"


def evaluate_by_bbc(evaluator: Evaluator, level: float, progress: Progress) -> Evaluations:
    _require_valid(evaluator)
    setup, problem, classifier = evaluator.setup, evaluator.problem, evaluator.classifier
    [criterion], nested = evaluator.criteria, evaluator.validator.nested
    sweep = criterion.sweep_of_kept(problem, classifier)
    assert nested is not None
    assert sweep is not None
    selection = nested.select(progress, ("predict", *criterion.methods(problem, classifier)))
    run, best, metric = selection.run, selection.best, selection.metric
    assert best is not None
    assert metric is not None
    grouped = setup.groups is not None
    units = number_groups(setup.groups) if grouped else run.rows
    design = Design(run.splits, units, grouped=grouped, forward=False, seed=setup.seed)

    table, rows = run.history.rounds[0].table, run.splits.cell_rows
    usable = np.flatnonzero(~table.failed().any(axis=1)).tolist()
    each: list[Any] = [criterion.read(sweep, table.responses(i), problem) for i in usable]
    truth = criterion.truth(problem, classifier, rows, np.zeros(len(rows), int))
    drawn = _scores_of_winners(sweep, each, truth, units[rows], setup.seed)
    low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2]).tolist()

    predictions = KeptPredictions(table.responses(best), problem, classifier, run.splits)
    scores = scores_from(criterion, predictions, table.test[metric][best], metric in table.pooled)
    searched = CrossRun(
        table,
        chosen=[selection.params] * len(run.splits),
        best_scores=[selection.score],
        tried=selection.candidates,
        tried_scores=list(run.history.means(metric)),
    )
    outcome = Outcome(searched, predictions, {criterion.name: scores})
    limits = Limits(float(drawn.mean()), low, high, level, method="bbc_cv", target=_TARGET)
    return Evaluations(summarise(evaluator, design, outcome, {criterion.name: limits}))


def _scores_of_winners(
    sweep: SweepMetric, candidates: list[Array], truth: Truth, units: Ints, seed: int
) -> Floats:
    """The score of each bootstrap draw's best candidate, on the rows that the draw left out."""
    together = np.concatenate(candidates, axis=2 if sweep.reads == "values" else 1)
    scores = []
    for counts in draw_counts(units, seed):
        drawn = sweep.score(together, truth._replace(weights=truth.weights * counts))[0]
        left_out = np.flatnonzero(counts == 0)
        if len(left_out) and not np.isnan(drawn).all():
            winner = candidates[int(np.nanargmax(drawn))]
            unseen = truth.of(left_out, truth.splits[left_out])
            scores.append(sweep.score(winner[left_out], unseen)[0, 0])
    return defined_only(np.array(scores))


def _require_valid(evaluator: Evaluator) -> None:
    search, setup, problem = evaluator.validator.search, evaluator.setup, evaluator.problem
    criterion = evaluator.criteria[0]
    objections = {
        "it needs a grid or random search, which scores every candidate on every row": (
            not isinstance(search, GridSearchCV | RandomizedSearchCV) or callable(search.refit)
        ),
        "it uses the search's own splits, so cv must be None": setup.cv is not None,
        "it resamples rows as independent, which rows in time order are not": setup.forward,
        "it scores rows, and these are scored by group": setup.score_by == "group",
        "it always pools, so pool cannot be False": not setup.pool,
        "scoring must be the one metric that the search chooses by": (
            len(evaluator.criteria) > 1 or not same_metric(tuned_by(search, problem), criterion)
        ),
        f"it needs a built-in metric, which {criterion.title} is not": (
            criterion.sweep_of_kept(problem, evaluator.classifier) is None
        ),
        "it needs a search that is not wrapped, subclassed or given callbacks": (
            evaluator.validator.nested is None
        ),
    }
    for reason, holds in objections.items():
        if holds:
            raise InputError(f"interval='bbc_cv' is not valid here: {reason}. Use 'auto'.")
