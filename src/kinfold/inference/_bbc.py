"""Bootstrap bias-corrected cross-validation: an honest score from one search, with no nesting."""

from typing import Any, NamedTuple

import numpy as np

from kinfold._types import Floats
from kinfold.inference._bootstrap import defined_only, draw_counts
from kinfold.inference._design import Design
from kinfold.inference._evaluator import Evaluator
from kinfold.inference._splitters import number_groups
from kinfold.runtime import Progress
from kinfold.search import GridSearchCV, RandomizedSearchCV, Selection

TARGET = "the score on new {unit}s of the model that this search selects"


class Corrected(NamedTuple):
    scores: Floats  # of each draw's winner, on the rows that the draw left out
    selection: Selection
    design: Design


def correct_search(subject: Evaluator, progress: Progress) -> Corrected:
    search, setup, problem = subject.validator.search, subject.setup, subject.problem
    criterion = subject.criterion
    metric = criterion.sweep_metric(problem, subject.classifier)
    nested = subject.validator.nested
    objections = {
        "it needs a grid or random search, which scores every candidate on every row": (
            not isinstance(search, GridSearchCV | RandomizedSearchCV) or callable(search.refit)
        ),
        "it uses the search's own splits, so cv must be None": setup.cv is not None,
        "it resamples rows as independent, which rows in time order are not": setup.forward,
        "scoring must be the metric that the search chooses by": not subject.chooses_by_metric,
        f"it needs a built-in metric, which {subject.metric} is not": metric is None,
        "it needs a search that is not wrapped, subclassed or given callbacks": nested is None,
    }
    for reason, holds in objections.items():
        if holds:
            raise ValueError(f"interval='bbc_cv' is not valid here: {reason}. Use 'auto'.")
    assert nested is not None
    assert metric is not None
    selection = nested.select(
        progress, ("predict", *criterion.methods(problem, subject.classifier))
    )
    run, grouped = selection.run, setup.groups is not None
    units = number_groups(setup.groups) if grouped else run.rows
    design = Design(run.splits, units, grouped, forward=False, seed=setup.seed)

    table, rows = run.history.rounds[0].table, run.splits.cell_rows
    usable = np.flatnonzero(~table.failed().any(axis=1)).tolist()
    parts: list[Any] = [criterion.read(metric, table.responses(i), problem) for i in usable]
    predictions = np.concatenate(parts, axis=2 if metric.reads == "values" else 1)
    truth = criterion.truth(problem, subject.classifier, rows, np.zeros(len(rows), int))

    scores = []
    for counts in draw_counts(units[rows], setup.seed):
        drawn = metric.score(predictions, truth._replace(weights=truth.weights * counts))[0]
        left_out = np.flatnonzero(counts == 0)
        if len(left_out) and not np.isnan(drawn).all():
            winner = parts[int(np.nanargmax(drawn))]
            unseen = truth.of(left_out, truth.splits[left_out])
            scores.append(metric.score(winner[left_out], unseen)[0, 0])
    return Corrected(defined_only(np.array(scores)), selection, design)
