"""Tune k-NN on a table, estimate its score honestly, and set it beside other models if asked."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Params
from kinfold.blend import Blend, Member, without_wild_values
from kinfold.columns import Encoders, Text
from kinfold.families import Knn, Preparation, Rows
from kinfold.inference import Evaluator, compare_on, evaluate_on
from kinfold.jobs._job import Job, read_job, require_two_classes
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._search_space import (
    MOST_LEVELS,
    fewest_training_rows,
    for_model,
    make_grids,
    make_search,
    searched_features,
    splitters,
    untuned_models,
)
from kinfold.jobs.results._tuned import KNN, Tuned, outperformed
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Scoring, Splits
from kinfold.search import grid_candidates
from kinfold.tables import ColumnNote

_TRAINING_SAMPLE = 20_000
_COMPARISON_REPEATS = 3  # boosting is fitted anew in every split


def tune_table(source: Any, target: Any, options: TuneOptions, *, compare: bool) -> Tuned:
    job = _as_encoded_plainly(read_job("compare" if compare else "tune", source, target, options))
    with job.explaining_split():
        return _tune(job, options, compare)


def _tune(job: Job, options: TuneOptions, compare: bool) -> Tuned:
    data, metric = job.data, job.metric
    if compare or metric.record.constant == "even odds":
        require_two_classes(data, "a comparison" if compare else metric.title)
    # These learn nothing from the rows, so that one neighbour graph can serve every split.
    encoders = Encoders.plain(data.table)
    if not encoders.features:
        raise InputError(f"No column is left to predict from, besides {spell('time')}.")
    X = without_wild_values(encoders.encode(data.table), encoders.categorical)
    rows = Rows(X, encoders.categorical, data.targets)
    preparation = Preparation.fit(rows.X, rows.categorical, options.scaling, MOST_LEVELS)

    outer, inner = splitters(data, options, _COMPARISON_REPEATS if compare else 10)
    largest_k = fewest_training_rows(data, outer, inner)
    grids = make_grids(rows, options, largest_k)
    setup = job.setup(searched_features(rows, preparation), outer)
    knn = Evaluator(make_search(rows, options, grids, scoring=metric.scoring, cv=inner), setup)
    design, comparison = knn.design(), None
    label = "Comparing" if compare else "Tuning"
    with setup.running(label, options.checkpoint, knn.estimator, compare) as progress:
        last_part = 2 / (len(design.splits) + 2)
        nested = progress.part(1 - last_part)
        if compare:
            median = metric.record.constant == "median"
            models = untuned_models(rows, guess_median=median, seed=options.random_state)
            evaluators = {KNN: knn} | {name: Evaluator(m, setup) for name, m in models.items()}
            comparison = compare_on(evaluators, design, "auto", options.level, nested).first
            evaluation = comparison.evaluations[KNN]
        else:
            evaluation = evaluate_on(knn, design, "auto", options.level, nested).first
        best, curves = _final_search(knn, grids, options, progress.part(last_part))

    blend = Blend(
        encoders=encoders,
        n_classes=rows.targets.n_classes,
        rows=rows,
        members={"knn": Member(Knn(best, preparation, rows))},
        shares={"knn": 1.0},
    )
    return Tuned(
        job=job,
        evaluation=replace(
            evaluation,
            chosen_params=[for_model(params) for params in evaluation.chosen_params],
            warnings=list(edge_warnings(evaluation.warnings, best, curves, largest_k)),
        ),
        model=job.model(blend, evaluation),
        description=blend.describe(),
        caveats=list(outperformed(comparison, metric)) if comparison else [],
        test=job.test(blend),
        permutation=job.permutation_test(knn.estimator, setup),
        curves=curves,
        comparison=comparison,
    )


def _as_encoded_plainly(job: Job) -> Job:
    """Without the target, a date gives no parts, and a text no more than its category."""
    data = job.data
    unread = [c.name for c in data.table.columns if isinstance(c, Text) and not c.names]
    reason = "free text, which only `train` reads"
    if len(unread) == len(data.table.columns):
        raise InputError(f"No column is left to predict from: {unread[0]!r} is {reason}.")

    def noted(note: ColumnNote) -> ColumnNote:
        if note.name in unread:
            return replace(note, role="left out", note=reason)
        if note.kind == "text" and note.role == "feature":
            return replace(note, kind="category", note="")
        return replace(note, note="") if note.kind == "date" and note.role != "left out" else note

    return replace(job, data=replace(data, notes=list(map(noted, data.notes))))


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


def edge_warnings(
    caveats: list[Caveat], chosen: Params, tried: pd.DataFrame, largest_k: int
) -> Iterator[Caveat]:
    """The caveats, with `winner_on_edge` kept only where the saved model is on that edge too."""
    for caveat in caveats:
        if caveat.code != "winner_on_edge":
            yield caveat
        elif "sigma" in caveat.message:
            yield from _on_edge("σ", "sigma", chosen.get("sigma"), tried["sigma"], (0, np.inf))
        else:
            yield from _on_edge(
                "k", "k", chosen["n_neighbors"], tried["n_neighbors"], (1, largest_k)
            )


def _on_edge(
    symbol: str, keyword: str, value: float | None, tried: pd.Series, usable: tuple[float, float]
) -> Iterator[Caveat]:
    if value is None or value in usable or tried.min() < value < tried.max():
        return
    if value >= tried.max():
        end, wider = "largest", [value, min(2 * value, usable[1]), min(4 * value, usable[1])]
    else:
        end, wider = "smallest", [max(value / 4, usable[0]), max(value / 2, usable[0]), value]
    values = sorted({round(item) if keyword == "k" else float(f"{item:.2g}") for item in wider})
    yield Caveat(
        "winner_on_edge",
        f"The chosen {symbol} = {value:g} is the {end} tried, and a better one may lie beyond it. "
        f"Try {spell(keyword, values)}.",
    )
