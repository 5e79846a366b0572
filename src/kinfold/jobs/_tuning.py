"""Tune k-NN on a table, estimate its score honestly, and set it beside other models if asked."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV

from kinfold._caveat import Caveat
from kinfold._checks import check_option
from kinfold._flags import SCORINGS
from kinfold._types import Estimator, Params
from kinfold.inference import (
    Comparison,
    Evaluator,
    Setup,
    compare_on,
    evaluate_model,
    evaluate_on,
    set_aside,
)
from kinfold.jobs._model import Model
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._pipeline import PREFIX, make_model
from kinfold.jobs._search_space import make_grids, make_search, splitters
from kinfold.jobs._tuned import KNN, Tuned
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Scoring, Splits
from kinfold.search import grid_candidates
from kinfold.tables import MIN_ROWS, Dataset, make_dataset, read_table

_TRAINING_SAMPLE = 20_000
_COMPARISON_REPEATS = 3  # boosting is fitted anew in every split


def tune_table(source: Any, target: Any, options: TuneOptions, compare: bool = False) -> Tuned:
    whole = data = make_dataset(read_table(source, options, target), target, options)
    name, scoring = _scoring(data, options)
    test = None
    if options.test_size is not None:
        labels = data.y if data.schema.classes else None
        parts = set_aside(
            np.arange(len(data.y)), options.test_size, labels, data.groups, data.time, options.seed
        )
        data, test = (whole.take(rows) for rows in parts)
        if len(test.y) < 2 or len(data.y) < MIN_ROWS:
            raise ValueError(
                f"--test-size {options.test_size} leaves {len(test.y)} rows to test and "
                f"{len(data.y)} "
                f"to tune on. It takes at least 2 and {MIN_ROWS}."
            )
    if compare or scoring.startswith("roc_auc"):
        _require_two_classes(data)

    outer, inner = splitters(data, options, _COMPARISON_REPEATS if compare else 10)
    grids = make_grids(data, options, _fewest_training_rows(data, outer, inner))
    pool = True if scoring == "r2" else "auto"
    setup = Setup(
        data.X,
        data.y,
        outer,
        scoring,
        data.groups,
        data.time,
        None,
        pool,
        options.seed,
        options.n_jobs,
        data.schema.classes,
    )
    subject = Evaluator(make_search(data, options, grids, scoring, inner), setup)
    design, comparison = subject.design(), None
    label = "Comparing" if compare else "Tuning"
    with setup.running(label, options.checkpoint, subject.estimator, compare) as progress:
        nested = progress.part(1 - 2 / (len(design.splits) + 2))
        if compare:
            rivals = {
                name: Evaluator(model, setup)
                for name, model in _rivals(data, options, scoring).items()
            }
            comparison = compare_on({KNN: subject} | rivals, design, "auto", options.level, nested)
            evaluation = comparison.evaluations[KNN]
        else:
            evaluation, _ = evaluate_on(subject, design, "auto", options.level, nested)
        best, curves = _final_search(
            subject, grids, options, progress.part(2 / (len(design.splits) + 2))
        )

    model = Model(data.schema, options.scaling, _unprefixed(best), data.X, data.y, data.lines)
    held_out = None
    if test is not None:
        held_out = evaluate_model(
            model._pipeline,
            test.X,
            test.y,
            scoring=scoring,
            groups=test.groups,
            level=options.level,
            random_state=options.seed,
        )
    evaluation = replace(
        evaluation, chosen_params=[_unprefixed(p) for p in evaluation.chosen_params]
    )
    caveats = [*data.warnings, *evaluation.warnings, *_outperformed(comparison)]
    return Tuned(
        name, evaluation, model, curves, caveats, held_out, comparison, len(whole.y), data, options
    )


def _scoring(data: Dataset, options: TuneOptions) -> tuple[str, str]:
    """The metric's name here, and in scikit-learn."""
    known = SCORINGS[data.schema.task]
    name = (options.scoring or next(iter(known))).lower()
    name = {theirs: ours for ours, theirs in known.items()}.get(name, name)
    check_option(f"For {data.schema.task} ({data.task_reason}), scoring", name, known)
    if len(data.schema.classes) > 2:
        return name, {"f1": "f1_macro", "roc_auc": "roc_auc_ovr"}.get(name, known[name])
    return name, known[name]


def _require_two_classes(data: Dataset) -> None:
    """AUC and the linear model need two classes in every training set, at both levels."""
    if data.schema.classes:
        counts = np.bincount(data.y, minlength=len(data.schema.classes))
        second = np.argsort(counts)[-2]
        if counts[second] < 3:
            raise ValueError(
                f"The class {data.schema.classes[second]!r} has too few rows ({counts[second]}) "
                "for "
                "AUC or a comparison. They take two classes of at least 3 rows."
            )


def _fewest_training_rows(data: Dataset, outer: Any, inner: Any) -> int:
    units = data.groups if data.time is None else data.time
    if units is None and not hasattr(outer, "n_folds"):
        return len(data.y) - 2

    def training_sets(splitter: Any, rows: Any) -> list[Any]:
        splits = splitter.split(rows, data.y[rows], None if units is None else units[rows])
        return [rows[train] for train, _ in splits]

    if units is not None and len(np.unique(units)) < 4:
        raise ValueError(
            f"Nested splits take at least 4 groups or times, and there are {len(np.unique(units))}."
        )
    sets = training_sets(outer, np.arange(len(data.y)))
    # Without groups or times, the smallest outer training set holds the smallest inner one.
    sets = sets if units is not None else [min(sets, key=len)]
    return min(len(train) for rows in sets for train in training_sets(inner, rows))


def _final_search(
    subject: Evaluator, grids: list[Params], options: TuneOptions, progress: Progress
) -> tuple[Params, pd.DataFrame]:
    """Search all the rows, on the graph that nesting built. Returns the winner and the curves."""
    assert subject.validator.nested is not None
    selection = subject.validator.nested.select(progress.part(0.5))
    run, engine = selection.run, subject.validator.engine

    candidates = grid_candidates(grids)
    scored = run.history.rounds[0].table
    if options.search != "grid":
        [scored] = engine.score(candidates, [run.splits], run.scoring, progress.part(0.4))
    # Training scores only show overfitting, and a sample of one split's rows is enough for that.
    train = run.splits[len(run.splits) - 1].train
    sample = np.random.default_rng(options.seed).permutation(train)[:_TRAINING_SAMPLE]
    [own] = engine.score(
        candidates,
        [Splits([Fold(train, sample)])],
        Scoring(run.scoring.criteria),
        progress.part(0.1),
    )
    curves = pd.DataFrame(map(_unprefixed, candidates))
    curves["validation"], curves["training"] = (
        scored.test["score"].mean(axis=1),
        own.test["score"][:, 0],
    )
    return selection.params, curves


def _rivals(data: Dataset, options: TuneOptions, scoring: str) -> dict[str, Estimator]:
    boosting = {"early_stopping": False, "random_state": options.seed}
    if data.schema.classes:
        constant, linear = DummyClassifier(), LogisticRegression(max_iter=2000)
        trees = HistGradientBoostingClassifier(**boosting)
    else:
        constant = DummyRegressor(strategy="median" if "absolute" in scoring else "mean")
        linear, trees = RidgeCV(np.logspace(-3, 3, 7)), HistGradientBoostingRegressor(**boosting)
    return {
        "constant guess": constant,
        "linear model": make_model(data.schema, "standard", linear),
        "gradient boosting": make_model(data.schema, "none", trees),
    }


def _outperformed(comparison: Comparison | None) -> list[Caveat]:
    if comparison is None:
        return []
    others = [name for name in comparison.evaluations if name != KNN]
    better = [name for name in others if comparison.difference(name, KNN).verdict == "better"]
    message = f"k-NN is the wrong model for this table: {' and '.join(better)} did clearly better."
    return [Caveat("knn_outperformed", message)] if better else []


def _unprefixed(params: Params) -> Params:
    return {name.removeprefix(PREFIX): value for name, value in params.items()}
