"""The route for any estimator: hand each split's candidates to joblib or to the cluster."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from math import gcd
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from kinfold._types import Params
from kinfold.engine._job import Job
from kinfold.engine._steps import Step, configure, fingerprint, steps_of
from kinfold.engine.routes._split_fits import Candidate, Outcome, SplitFitter
from kinfold.runtime import Progress, signature

_Task = tuple[SplitFitter, list[Candidate]]


def run_fits(job: Job, numbers: list[int], parallel: Params, progress: Progress) -> None:
    """`parallel` holds the arguments for joblib."""
    table, cluster = job.table, job.workers.cluster
    checkpoint = None if job.keep_models else job.workers.checkpoint
    batches = _batches(
        job, numbers, cluster.size if cluster else effective_n_jobs(parallel["n_jobs"])
    )
    per_fit = progress.part(1 / (len(job.splits) * (len(numbers) if table.choice is None else 1)))
    of_candidate = cache(lambda number: signature(job.candidates[number]))
    of_split = cache(lambda split: signature(job.splits[split]))

    def key(number: int, split: int) -> Any:
        return "fit", job.signature, of_candidate(number), of_split(split)

    saved = set()
    for split in range(len(job.splits) if checkpoint else 0):
        for number in (number for number in numbers if table.wants(number, split)):
            if checkpoint and (record := checkpoint.load(key(number, split))):
                _enter(job, Outcome(number, split, **record))
                saved.add((number, split))
                per_fit.advance()

    def tasks() -> Iterator[_Task]:
        for split, fold in enumerate(job.splits):
            raises = table.error_score == "raise"
            fitter = SplitFitter(
                job.problem, fold, split, job.criteria, job.keep, job.keep_models, raises
            )
            for batch in batches:
                wanted = [
                    candidate
                    for candidate in batch
                    if table.wants(candidate.number, split)
                    and (candidate.number, split) not in saved
                ]
                if job.tasks is not None:
                    wanted = [candidate._replace(task=job.tasks.next()) for candidate in wanted]
                if wanted:
                    yield fitter, wanted

    for outcomes in cluster.map(_fit, tasks()) if cluster else _through_joblib(tasks(), parallel):
        for outcome in outcomes:
            if checkpoint and not outcome.failures:
                kept = ("fit_time", "score_time", "scores", "responses")
                record = {name: getattr(outcome, name) for name in kept}
                checkpoint.save(key(outcome.candidate, outcome.split), record)
            _enter(job, outcome)
        per_fit.advance(len(outcomes))


def _fit(task: _Task) -> list[Outcome]:
    fitter, candidates = task
    return fitter.run(candidates)


def _through_joblib(tasks: Iterator[_Task], parallel: Params) -> Iterable[list[Outcome]]:
    streams = getattr(get_active_backend()[0], "supports_return_generator", False)
    run = Parallel(**parallel, return_as="generator" if streams else "list")
    return run(delayed(_fit)(task) for task in tasks)


def _enter(job: Job, outcome: Outcome) -> None:
    table, place = job.table, (outcome.candidate, outcome.split)
    table.fit_time[place], table.score_time[place] = outcome.fit_time, outcome.score_time
    for side, scores in outcome.scores.items():
        for name, score in scores.items():
            table.column(side, name)[place] = score
    for failure in outcome.failures:
        table.fail(failure)
    if job.keep:
        table.keep(*place, outcome.responses)
    table.models[outcome.split] = outcome.model


def _batches(job: Job, numbers: list[int], workers: int) -> list[list[Candidate]]:
    """Candidates that share a first step go together, unless that would leave workers idle."""
    groups: dict[Hashable, list[Candidate]] = defaultdict(list)
    for number in numbers:
        params, fit_params = job.candidates[number], job.problem.fit_params
        estimator = configure(job.estimator, params)
        steps = steps_of(estimator, params, fit_params)
        if job.tasks is not None:  # callbacks expect to see the whole pipeline fitted
            steps = [Step(estimator, fit_params, fingerprint(params))]
        groups[steps[0].key if len(steps) > 1 else number].append(
            Candidate(number, estimator, steps)
        )
    n_tasks = len(groups) * len(job.splits)
    parts = 1 if n_tasks >= 16 * workers else workers // gcd(n_tasks, workers)
    return [group[i::parts] for group in groups.values() for i in range(min(parts, len(group)))]
