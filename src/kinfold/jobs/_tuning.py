"""Tune k-NN on a table, estimate its score honestly, and set it beside other models if asked."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kinfold._flags import SCORINGS
from kinfold._types import Params
from kinfold.families import Knn, for_model, untuned_models
from kinfold.inference import (
    Evaluator,
    PermutationTest,
    Setup,
    ShuffledFolds,
    compare_on,
    evaluate_model,
    evaluate_on,
    permutation_test_on,
)
from kinfold.jobs._advice import edge_warnings, positive_is_common
from kinfold.jobs._contents import Contents
from kinfold.jobs._model import Model
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._reading import read_dataset
from kinfold.jobs._result import Job
from kinfold.jobs._rivals import KNN, outperformed
from kinfold.jobs._rows import require_two_classes, split_off_test, training_rows
from kinfold.jobs._search_space import fewest_training_rows, make_grids, make_search, splitters
from kinfold.jobs._shown import find_positive, shown_metric
from kinfold.jobs._tuned import Tuned
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Scoring, Splits
from kinfold.search import grid_candidates
from kinfold.tables import Dataset

_TRAINING_SAMPLE = 20_000
_COMPARISON_REPEATS = 3  # boosting is fitted anew in every split


def tune_table(source: Any, target: Any, options: TuneOptions, *, compare: bool) -> Tuned:
    whole = read_dataset(source, target, options, enrich=False)
    data, test = split_off_test(whole, options)
    job = _job(data, options, compare)
    rows, metric = training_rows(data), job.metric

    outer, inner = splitters(data, options, _COMPARISON_REPEATS if compare else 10)
    largest_k = fewest_training_rows(data, outer, inner)
    grids = make_grids(data, options, largest_k)
    setup = Setup(
        X=data.X,
        y=data.y,
        cv=outer,
        scoring=metric.scoring,
        groups=data.groups,
        time=data.time,
        pool=True if metric.record.relative_to_fold else "auto",
        seed=options.seed,
        n_jobs=options.n_jobs,
        class_names=data.schema.classes,
        score_by=options.score_by,
    )
    knn = Evaluator(make_search(data, options, grids, scoring=metric.scoring, cv=inner), setup)
    design, comparison = knn.design(), None
    label = "Comparing" if compare else "Tuning"
    with setup.running(label, options.checkpoint, knn.estimator, compare) as progress:
        last_part = 2 / (len(design.splits) + 2)
        nested = progress.part(1 - last_part)
        if compare:
            median = metric.record.constant == "median"
            models = untuned_models(rows, guess_median=median, seed=options.random_state)
            rivals = {name: Evaluator(model, setup) for name, model in models.items()}
            comparison = compare_on(
                {KNN: knn} | rivals, design, "auto", options.level, nested
            ).first
            evaluation = comparison.evaluations[KNN]
        else:
            evaluation = evaluate_on(knn, design, "auto", options.level, nested).first
        best, curves = _final_search(knn, grids, options, progress.part(last_part))

    permutation = _permute(knn, options.permutations) if options.permutations else None
    fitted, held_out = Knn(rows, best, options.scaling), None
    if test is not None:
        held_out = evaluate_model(
            fitted.pipeline,
            test.X,
            test.y,
            scoring=metric.scoring,
            groups=test.groups,
            level=options.level,
            random_state=options.seed,
            score_by=options.score_by,
        )
    evaluation = replace(
        evaluation,
        chosen_params=[for_model(params) for params in evaluation.chosen_params],
        warnings=list(edge_warnings(evaluation.warnings, best, curves, largest_k)),
    )
    caveats = [*data.warnings, *positive_is_common(job), *evaluation.warnings]
    caveats += (
        [w for w in permutation.warnings if w.code == "failed_permutations"] if permutation else []
    )
    return Tuned(
        job=job,
        evaluation=evaluation,
        model=Model(Contents(data.schema, fitted, data.lines)),
        description=fitted.describe(),
        curves=curves,
        warnings=caveats + (list(outperformed(comparison, metric)) if comparison else []),
        test=held_out,
        comparison=comparison,
        permutation=permutation,
        n_rows=len(whole.y),
    )


def _job(data: Dataset, options: TuneOptions, compare: bool) -> Job:
    positive = 1 if len(data.schema.classes) == 2 else None  # the later one in sorted order
    if options.positive is not None:
        positive = find_positive(data, options.positive)
    metric = shown_metric(data, options.scoring or next(iter(SCORINGS[data.schema.task])), positive)
    if compare or metric.record.constant == "even odds":
        require_two_classes(data, "a comparison" if compare else metric.title)
    command = "compare" if compare else "tune"
    return Job(command=command, options=options, data=data, metric=metric, positive=positive)


def _permute(knn: Evaluator, count: int) -> PermutationTest:
    """On one pass of the outer folds, since the permutations already repeat the work."""
    setup = knn.setup
    if isinstance(setup.cv, ShuffledFolds):
        setup = replace(setup, cv=replace(setup.cv, n_repeats=1))
    with setup.running("Permuting", None) as progress:
        return permutation_test_on(knn.estimator, setup, count, progress)


def _final_search(
    knn: Evaluator, grids: list[Params], options: TuneOptions, progress: Progress
) -> tuple[Params, pd.DataFrame]:
    """Search all the rows, on the graph that nesting built. Returns the winner and the curves."""
    assert knn.validator.nested is not None
    whole_grid = options.search == "grid"
    selection = knn.validator.nested.select(progress.part(0.9 if whole_grid else 0.5))
    run, engine = selection.run, knn.validator.engine

    candidates = grid_candidates(grids)
    scored = run.history.rounds[0].table
    if not whole_grid:
        [scored] = engine.score(candidates, [run.splits], run.scoring, progress.part(0.4))
    # Training scores only show overfitting, and a sample of one split's rows is enough for that.
    train = run.splits[len(run.splits) - 1].train
    sample = np.random.default_rng(options.seed).permutation(train)[:_TRAINING_SAMPLE]
    on_itself = Splits([Fold(train, sample)])
    [own] = engine.score(candidates, [on_itself], Scoring(run.scoring.criteria), progress.part(0.1))
    curves = pd.DataFrame(map(for_model, candidates))
    curves["validation"] = scored.test["score"].mean(axis=1)
    curves["training"] = own.test["score"][:, 0]
    return for_model(selection.params), curves
