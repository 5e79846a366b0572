"""The route for any estimator: fit each candidate in each split, on processes or a cluster."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from itertools import chain
from math import gcd
from typing import Any

from kinfold._types import Params
from kinfold.engine._job import Demands, ScoringJob
from kinfold.engine._route import Candidate, Claim, Group, Refusal, Route
from kinfold.engine._steps import configure, take_apart, whole_step
from kinfold.engine.routes._preprocessing import sharing_order
from kinfold.engine.routes._split_fits import PlannedFit, SplitFitter, SplitTask
from kinfold.runtime import CheckpointCodec, Progress, Work, signature
from kinfold.scoring import FitOutcome


class FitEachRoute(Route):
    """It claims nothing, and gets whatever the other routes leave."""

    def models(self) -> tuple[type, ...]:
        return ()

    def claim(self, candidate: Candidate, demands: Demands) -> Claim | Refusal:
        raise NotImplementedError

    def run(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        for group in groups:
            job.note(group.route, group.reason, group.members)
        demands, fit_params = job.demands, job.problem.fit_params
        # Unwrapped steps cannot be reassembled, so do not unwrap if the whole model is needed.
        seen_whole = demands.keep_models or demands.why_each_model_is_seen is not None
        seen_whole |= any(c.is_default and bool(c.params) for c in demands.scoring.criteria)
        bundles = []
        for number in sorted(chain.from_iterable(group.members for group in groups)):
            params = job.candidates[number]
            estimator = configure(job.estimator, params)
            if job.tasks is None:
                steps = take_apart(estimator, params, fit_params, unwrap=not seen_whole)
            else:  # callbacks expect to see the whole pipeline fitted
                steps = [whole_step(estimator, params, fit_params)]
            bundles.append([PlannedFit(number, estimator, steps)])
        run_fits(bundles, job, progress)


def run_fits(bundles: list[list[PlannedFit]], job: ScoringJob, progress: Progress) -> None:
    """A bundle's candidates go to one worker, since one fit may serve them all."""
    collector, wanted = job.collector, job.collector.table.wanted
    together = job.splits.sharing_training_rows()
    dealt = _deal(bundles, len(together), job.executor.processes)
    batches = [
        [(fit, split) for fit in fits for split in splits if wanted[fit.number, split]]
        for splits in together
        for fits in dealt
    ]

    def prepare(batch: list[tuple[PlannedFit, int]]) -> SplitTask:
        fits = [replace(fit, split=split) for fit, split in batch]
        if job.tasks is not None:
            fits = [replace(fit, task=job.tasks.next()) for fit in fits]
        return SplitTask({split: job.splits[split] for split in {fit.split for fit in fits}}, fits)

    fitter = SplitFitter(
        job.problem,
        collector.measures,
        keep_models=job.demands.keep_models,
        summarise=job.demands.summarise,
        raises=collector.table.error_score == "raise",
    )
    codec = None if job.demands.keep_models and job.demands.summarise is None else _codec(job)
    per_fit = progress.part(1 / max(1, sum(map(len, batches))))
    work = Work(prepare, fitter, "processes", codec)
    for outcome in job.executor.map_batches(work, [batch for batch in batches if batch]):
        collector.enter(outcome)
        per_fit.advance()


def _codec(job: ScoringJob) -> CheckpointCodec:
    of_job = cache(lambda: job.signature(job.collector.measures))
    of_candidate = cache(lambda number: signature(job.candidates[number]))
    of_split = cache(lambda split: signature(job.splits[split]))
    summarise = job.demands.summarise
    kind = cache(lambda: "fit" if summarise is None else ("summarised fit", signature(summarise)))

    def key(item: tuple[PlannedFit, int]) -> Any:
        return kind(), of_job(), of_candidate(item[0].number), of_split(item[1])

    def pack(outcome: FitOutcome) -> Params | None:
        if outcome.failures or not _is_plain(outcome.model):
            return None
        return {
            "fit_time": outcome.fit_time,
            "score_time": outcome.score_time,
            "scores": outcome.scores,
            "responses": outcome.responses,
            "model": outcome.model,
        }

    def unpack(item: tuple[PlannedFit, int], record: Params) -> FitOutcome:
        return FitOutcome(
            candidate=item[0].number,
            split=item[1],
            fit_time=record["fit_time"],
            score_time=record["score_time"],
            scores=record["scores"],
            responses=record["responses"],
            model=record.get("model"),
        )

    return CheckpointCodec(key, pack, unpack)


def _is_plain(value: Any) -> bool:
    """Whether it comes back from JSON as it was, which a tuple does not."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _deal(bundles: list[list[PlannedFit]], n_splits: int, n_workers: int) -> list[list[PlannedFit]]:
    """Bundles that share a first step go to one worker, unless that would leave others idle."""
    alike: dict[Hashable, list[list[PlannedFit]]] = defaultdict(list)
    for place in sharing_order([bundle[0].steps[:-1] for bundle in bundles]):
        steps = bundles[place][0].steps
        alike[steps[0].unsized_key if len(steps) > 1 else place].append(bundles[place])
    n_tasks = len(alike) * n_splits
    n_hands = 1 if n_tasks >= 16 * n_workers else n_workers // gcd(n_tasks, n_workers)
    return [
        list(chain.from_iterable(group[hand::n_hands]))
        for group in alike.values()
        for hand in range(min(n_hands, len(group)))
    ]
