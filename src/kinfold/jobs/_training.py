"""Find the best model for a table, and judge the whole procedure on rows that it has not seen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Params
from kinfold.families import (
    RARE,
    AutoClassifier,
    AutoRegressor,
    Blend,
    Recipe,
    failure_caveat,
    rarer,
)
from kinfold.inference import (
    Evaluation,
    ForwardFolds,
    Recorded,
    Setup,
    ShuffledFolds,
    evaluate_model,
    one_class_error,
)
from kinfold.jobs._advice import positive_is_common
from kinfold.jobs._contents import Contents
from kinfold.jobs._effects import Effect, column_effect
from kinfold.jobs._fits import Fits, run_fits
from kinfold.jobs._importance import importance_frame
from kinfold.jobs._judging import Judge
from kinfold.jobs._model import Model
from kinfold.jobs._options import TrainOptions
from kinfold.jobs._out_of_fold import counts_of, coverage_of, out_of_fold_frame
from kinfold.jobs._reading import read_dataset
from kinfold.jobs._result import Job
from kinfold.jobs._rows import require_two_classes, split_off_test, training_rows
from kinfold.jobs._shown import find_positive, shown_metric
from kinfold.jobs._trained import Trained
from kinfold.runtime import current_executor
from kinfold.scoring import Replay, Splits
from kinfold.tables import Dataset

_SMALL_TABLE = 1000  # rows, up to which ten outer folds are affordable
_EFFECTS = 6


def train_table(source: Any, target: Any, options: TrainOptions) -> Trained:
    whole = read_dataset(source, target, options, enrich=True)
    data, test = split_off_test(whole, options)
    require_two_classes(data, "a blend")
    job = _job(data, options)
    recipe, columns = _recipe(job, options), data.schema.feature_columns
    setup = Setup(
        X=data.X,
        y=data.y,
        cv=_outer_splitter(data, options),
        groups=data.groups,
        time=data.time,
        seed=options.seed,
        class_names=data.schema.classes,
    )
    recorded = Recorded(AutoClassifier() if data.schema.classes else AutoRegressor(), setup)
    design = recorded.design
    _require_variety(data, design.splits)
    rows = replace(training_rows(data), groups=data.groups, time=data.time)
    with setup.running("Training", options.checkpoint, recipe, rows.categorical, columns) as bar:
        fits = run_fits(
            rows,
            design.splits,
            recipe,
            columns=list(columns.values()),
            executor=current_executor(options.n_jobs),
            progress=bar.part(0.97),
        )
        importance = importance_frame(
            list(columns),
            np.array([record["rises"] for record in fits.splits]),
            test_fraction=design.test_fraction,
            level=options.level,
        )
        effects = _effects(job, fits.final, importance)
        judge = Judge(job, options.model, recorded, fits.splits)
        scores, families = judge.blend_scores(), judge.family_frame(fits.final)
        bar.advance(0.03)

    contents, evaluation = Contents(data.schema, fits.final, data.lines), scores[job.metric.name]
    predictions = out_of_fold_frame(contents, design.splits, fits.splits)
    return Trained(
        job=job,
        evaluation=evaluation,
        model=Model(contents),
        warnings=[*data.warnings, *positive_is_common(job), *_failures(fits), *evaluation.warnings],
        test=None if test is None else _score_set_aside(job, fits.final, test),
        n_rows=len(whole.y),
        description=fits.final.describe(),
        evaluations=scores,
        families=families,
        family_scoring=judge.family_metric.name,
        importance=importance,
        effects=effects,
        predictions=predictions,
        ranges=coverage_of(predictions),
        counts=None if job.positive is None else counts_of(predictions, job.positive_label),
    )


def _job(data: Dataset, options: TrainOptions) -> Job:
    n_classes, positive, default = len(data.schema.classes), None, "rmse"
    if n_classes:
        frequencies = np.bincount(data.y, minlength=n_classes) / len(data.y)
        default = "balanced_accuracy" if n_classes == 2 and frequencies.min() < RARE else "accuracy"
        positive = rarer(frequencies) if n_classes == 2 else None
    if options.positive is not None:
        positive = find_positive(data, options.positive)
    for name in ("threshold", "miss_cost"):
        if n_classes != 2 and getattr(options, name) is not None:
            found = f"there are {n_classes}" if n_classes else "the target is a quantity"
            raise InputError(f"{spell(name)} decides between two classes, and {found}.")
    metric = shown_metric(data, options.scoring or default, positive)
    return Job(command="train", options=options, data=data, metric=metric, positive=positive)


def _recipe(job: Job, options: TrainOptions) -> Recipe:
    """Every split follows one rule for its threshold, and finds the number from its own rows."""
    threshold: float | str | None = options.threshold
    if threshold is None and options.miss_cost is None and job.positive is not None:
        rare = np.bincount(job.data.y).min() < RARE * len(job.data.y)
        balanced = job.metric.name == "balanced_accuracy" or (
            rare and job.metric.name != "accuracy"
        )
        threshold = "balanced" if balanced else 0.5
    return Recipe(
        model=options.model,
        seed=options.seed,
        positive=job.positive,
        threshold=threshold or "auto",
        miss_cost=options.miss_cost,
    )


def _outer_splitter(data: Dataset, options: TrainOptions) -> Any:
    n_folds = int(options.folds or (10 if len(data.y) <= _SMALL_TABLE else 5))
    if data.time is not None:
        return ForwardFolds(n_folds)
    # Another seed than the inner folds', so that the last fit is not tuned on these very splits.
    return ShuffledFolds(
        n_folds, options.repeats or 1, stratify=bool(data.schema.classes), seed=options.seed + 1
    )


def _require_variety(data: Dataset, splits: Splits) -> None:
    classes = data.schema.classes
    if not classes:
        return
    for train in (fold.train for fold in splits):
        if np.ptp(data.y[train]) == 0:
            raise one_class_error(data.time is not None, len(train), classes[data.y[train[0]]])
    tested = data.y[splits.cell_rows]
    if np.ptp(tested) == 0:  # only forward splits leave rows untested
        raise InputError(
            f"The latest {len(tested):,} rows all have the class {classes[tested[0]]!r}, so they "
            f"cannot show how well a model tells classes apart. Leave them out or, if the order "
            f"does not matter, {spell('time')}."
        )


def _effects(job: Job, final: Blend, importance: pd.DataFrame) -> list[Effect]:
    shown = importance[importance["low"] > 0]["column"][:_EFFECTS]
    effects = (column_effect(final, job.data.schema, name, job.options.seed) for name in shown)
    return [effect for effect in effects if effect is not None]


def _failures(fits: Fits) -> Iterator[Caveat]:
    yield from fits.final.caveats()
    reasons: Params = {name: why for r in fits.splits for name, why in r["failures"].items()}
    counts = Counter(name for record in fits.splits for name in record["failures"])
    for name in (name for name in reasons if name not in fits.final.failures):
        where = f" in {counts[name]} of {len(fits.splits)} splits,"
        yield failure_caveat(name, reasons[name], where)


class _Answers(Replay):
    def fit(self) -> None:
        """Nothing to do, but scikit-learn scores only what has this method."""


def _score_set_aside(job: Job, final: Blend, test: Dataset) -> Evaluation:
    outputs, classes = final.outputs(test.X), None
    responses = {"predict": final.decide(outputs)}
    if final.rows.n_classes:
        responses["predict_proba"], classes = outputs, np.arange(final.rows.n_classes)
    return evaluate_model(
        _Answers(responses, test.X, classes),
        test.X,
        test.y,
        scoring=job.metric.scoring,
        groups=test.groups,
        level=job.options.level,
        random_state=job.options.seed,
    )
