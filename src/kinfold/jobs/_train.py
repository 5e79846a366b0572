"""Find the best model for a table: evaluate the Auto estimator, and fit it to all the rows."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, call_began, spell
from kinfold._types import Bools, Estimator, Params
from kinfold.blend import (
    SHARING_PAYS,
    Blend,
    SplitRecord,
    default_folds,
    failure_caveat,
    importance_frame,
    make_splitter,
)
from kinfold.columns import Past
from kinfold.inference import (
    Comparison,
    Design,
    Evaluation,
    Evaluator,
    FittedSplits,
    OneClassError,
    SubsetScore,
    compare_on,
    evaluate_on,
    one_class_error,
    score_subsets,
)
from kinfold.jobs._job import Job, read_job, require_two_classes
from kinfold.jobs._options import TrainOptions
from kinfold.jobs._time_limit import Economy, announce_if_long, plan_within_limit, sample_of
from kinfold.jobs.results._effects import effects_of
from kinfold.jobs.results._forecasts import Forecasts, forecast_rows
from kinfold.jobs.results._out_of_fold import counts_of, coverage_of, out_of_fold_frame
from kinfold.jobs.results._subgroups import plainest_metric, subgroup_frame, weak_spot
from kinfold.jobs.results._trained import Trained
from kinfold.model import AutoClassifier, AutoRegressor, ShownMetric
from kinfold.runtime import Progress
from kinfold.scoring import Splits
from kinfold.tables import Dataset

_GAP = ("minus_blend", "minus_blend_low", "minus_blend_high")
_OF_NUMBERS = ("rmse", "mae", "r2", "mape")
_OF_CLASSES = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss", "brier")
_OF_TWO_CLASSES = (
    *("sensitivity", "specificity", "precision", "f1", "balanced_accuracy", "accuracy"),
    *("roc_auc", "average_precision", "log_loss", "brier"),
)


def train_table(source: Any, target: Any, options: TrainOptions) -> Trained:
    began = call_began()
    job = read_job("train", source, target, options)
    asked, planned = Economy.asked(options, job.data), options
    with job.explaining_split():
        if options.time_limit is None:
            announce_if_long(job.data, options)
        else:
            within = plan_within_limit(job.data, options, began, partial(_train, job))
            planned = within.applied_to(options)
        result = _train(job, planned)
    economy = Economy.asked(planned, job.data)
    given_up = list(economy.given_up(asked._replace(max_rows=len(job.data.y))))
    plan = economy._asdict() | {"time_limit": options.time_limit, "given_up": given_up}
    rows = result.predictions
    if isinstance(source, pd.DataFrame):
        rows = rows.set_axis(source.index[rows["line"]])
    return replace(result, plan=plan, predictions=rows)


def _train(job: Job, options: TrainOptions) -> Trained:
    job = replace(job, options=options, data=sample_of(job.data, options))
    data = job.data
    require_two_classes(data, "a blend")

    estimator = _auto_estimator(job, options)
    n_folds = int(options.folds or default_folds(len(data.y)))
    splitter = make_splitter(data.targets, n_folds, options.seed, options.repeats or 1)
    setup = job.setup(data.table, splitter)
    evaluator = Evaluator(estimator, setup)
    design = evaluator.design()
    _require_variety(data, design.splits)

    with setup.running("Training", options.checkpoint, estimator) as progress:
        fitted = evaluator.fit_splits(design, progress.part(0.97), in_full=True)
        assert fitted is not None
        blend, records = fitted.final, fitted.records
        judge = _Judge(job, evaluator, design, fitted)
        scores, families = judge.blend_scores(), judge.family_frame()
        past = data.table.past
        forecasts = judge.forecasts(past, list(scores)) if past else None
        importance = importance_frame(
            [column.name for column in data.table.columns],
            np.array([record.rises for record in records]),
            test_fraction=design.test_fraction,
            level=options.level,
        )
        rows, ranking = design.splits.cell_rows, importance["column"].tolist()
        outputs = np.vstack([record.outputs for record in records])
        effects = effects_of(blend, importance, rows, data.targets.take(rows), outputs)
        subgroups = subgroup_frame(data.by, job.metric, judge.subset_scores)
        plain = job.metric_named(plainest_metric(scores))
        weakest = weak_spot(data.table, ranking, plain, judge.subset_scores)
        progress.advance(0.03)

    predictions = out_of_fold_frame(data, design.splits, records)
    return Trained(
        job=job,
        evaluation=scores[job.metric.name],
        model=job.model(blend, scores[job.metric.name], ranking),
        description=blend.describe(),
        caveats=list(_failures(blend, records)),
        test=job.test(blend),
        permutation=job.permutation_test(estimator, setup),
        evaluations=scores,
        families=families,
        forecasts=forecasts,
        family_scoring=judge.family_metric.name,
        importance=importance,
        effects=effects,
        subgroups=subgroups,
        weak_spot=weakest,
        predictions=predictions,
        ranges=coverage_of(predictions),
        counts=None if job.positive is None else counts_of(predictions, job.positive_label),
    )


def _auto_estimator(job: Job, options: TrainOptions) -> Estimator:
    n_classes = len(job.data.schema.classes)
    for name in ("threshold", "miss_cost"):
        if n_classes != 2 and getattr(options, name) is not None:
            found = f"there are {n_classes}" if n_classes else "the target is a quantity"
            raise InputError(f"{spell(name)} decides between two classes, and {found}.")
    settings: Params = {"random_state": options.seed, "keep_rows": options.keep_rows}
    # The last fit is tuned on the outer folds, whose fits it then shares.
    settings |= {"cv": options.folds if options.folds in SHARING_PAYS else None}
    settings |= {"haste": options.haste}
    if n_classes == 2:
        settings |= {"threshold": job.threshold, "miss_cost": options.miss_cost}
        settings["positive"] = job.positive_label
    return (AutoClassifier if n_classes else AutoRegressor)(options.model, **settings)


def _require_variety(data: Dataset, splits: Splits) -> None:
    classes = data.schema.classes
    if not classes:
        return
    for train in (fold.train for fold in splits):
        if np.ptp(data.y[train]) == 0:
            raise one_class_error(data.time is not None, len(train), classes[data.y[train[0]]])
    tested = data.y[splits.cell_rows]
    if np.ptp(tested) == 0:  # only forward splits leave rows untested
        raise OneClassError(
            f"The latest {len(tested):,} rows all have the class {classes[tested[0]]!r}, so they "
            f"cannot show how well a model tells classes apart. Leave them out or, if the order "
            f"does not matter, {spell('time')}."
        )


def _failures(final: Blend, records: list[SplitRecord]) -> Iterator[Caveat]:
    yield from final.caveats()
    reasons = {name: why for record in records for name, why in record.failures.items()}
    counts = Counter(name for record in records for name in record.failures)
    for name in (name for name in reasons if name not in final.failures):
        yield failure_caveat(name, reasons[name], f" in {counts[name]} of {len(records)} splits,")


@dataclass(frozen=True)
class _Judge:
    """Scores the one set of fits by every usual metric, and each family alone."""

    job: Job
    evaluator: Evaluator
    design: Design
    fitted: FittedSplits

    @property
    def family_metric(self) -> ShownMetric:
        """The loss that the families are tuned and weighed by. It needs no threshold."""
        return self.job.metric_named("brier" if self.job.data.schema.classes else "rmse")

    def blend_scores(self) -> dict[str, Evaluation]:
        """The job's metric, then the other usual ones that these splits allow."""
        scores = {self.job.metric.name: self._score(self.job.metric)}
        usual = {0: _OF_NUMBERS, 2: _OF_TWO_CLASSES}.get(len(self.job.data.schema.classes))
        for name in usual or _OF_CLASSES:
            if name not in scores:
                with suppress(InputError):  # such as AUC, where a class was never tested
                    scores[name] = self._score(self.job.metric_named(name))
        return scores

    def family_frame(self) -> pd.DataFrame:
        """A family that failed in any split has no score."""
        final, rows = self.fitted.final, []
        names = [*final.losses, *final.failures]
        for name in names:
            row = {"family": name, "share": final.shares.get(name, 0.0)}
            row |= dict.fromkeys(("estimate", "low", "high", *_GAP), np.nan)
            if all(name in record.by_family for record in self.fitted.records):
                row |= self._family_scores(name, beside_blend=len(names) > 1)
            row["settings"] = final.members[name].describe() if name in final.shares else ""
            rows.append(row)
        return pd.DataFrame(rows).sort_values(
            ["share", "estimate"], ascending=[False, True], ignore_index=True
        )

    def forecasts(self, past: Past, metrics: list[str]) -> Forecasts:
        job, records, metric = self.job, self.fitted.records, self.job.metric
        outputs = np.vstack([record.naive for record in records]).T
        naive = {
            title: replace(self.fitted, predictions=own)
            for title, own in zip(past.naive_titles, outputs, strict=True)
        }
        scores = {title: self._score(metric, fitted) for title, fitted in naive.items()}
        scores = dict(sorted(scores.items(), key=lambda item: -item[1].estimate))
        best = naive[next(iter(scores))]
        return Forecasts(
            past=past,
            metric=metric,
            known_in_advance=past.needed_of(job.data.table.columns),
            baselines=scores,
            best_scores={name: self._estimate(job.metric_named(name), best) for name in metrics},
            difference=self._compare(metric, self.fitted, best).differences[0],
            rows=forecast_rows(job.data, past, self.design.splits, records, best.predictions),
        )

    def subset_scores(self, metric: ShownMetric, subsets: list[Bools]) -> list[SubsetScore]:
        evaluator = self._rescoring(metric, self.fitted)
        return score_subsets(evaluator, self.design, subsets, self.job.options.level)

    def _family_scores(self, name: str, beside_blend: bool) -> Params:
        outputs = np.vstack([record.by_family[name] for record in self.fitted.records])
        alone = replace(self.fitted, predictions=outputs[:, 0])
        if self.job.data.schema.classes:
            alone = replace(alone, predictions=outputs.argmax(axis=1), probabilities=outputs)
        metric = self.family_metric
        found = self._compare(metric, alone, self.fitted)
        gap = dict(zip(_GAP, metric.values(found.differences[0]), strict=True))
        return metric.to_dict(found.evaluations["first"]) | (gap if beside_blend else {})

    def _compare(
        self, metric: ShownMetric, first: FittedSplits, second: FittedSplits
    ) -> Comparison:
        pair = {"first": self._rescoring(metric, first), "second": self._rescoring(metric, second)}
        level = self.job.options.level
        return compare_on(pair, self.design, "auto", level, Progress(), test="sharp_t").first

    def _score(self, metric: ShownMetric, fitted: FittedSplits | None = None) -> Evaluation:
        evaluator, level = self._rescoring(metric, fitted or self.fitted), self.job.options.level
        return evaluate_on(evaluator, self.design, "auto", level, Progress()).first

    def _estimate(self, metric: ShownMetric, fitted: FittedSplits) -> float:
        """As `_score` has it, without the cost of an interval."""
        evaluator = self._rescoring(metric, fitted)
        outcome = evaluator.run(self.design, evaluator.pooled(self.design), Progress())
        [scores] = outcome.scores.values()
        return scores.estimate

    def _rescoring(self, metric: ShownMetric, fitted: FittedSplits) -> Evaluator:
        return self.evaluator.rescoring(fitted, metric.scoring, metric.pool)
