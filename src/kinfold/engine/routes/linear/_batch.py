"""Cuts a batch of splits into blocks, and collects the blocks' scores."""

from collections import defaultdict
from functools import cache, partial
from typing import Any

import numpy as np

from kinfold._compiled import is_small
from kinfold._threads import blocks
from kinfold._types import Ints, Params
from kinfold.engine._job import ScoringJob
from kinfold.engine.routes._train_masks import train_masks
from kinfold.engine.routes.columnwise import Scalings
from kinfold.engine.routes.linear._block import Block, BlockScorer, BlockScores, score_block
from kinfold.runtime import CheckpointCodec, Progress, Work
from kinfold.scoring import BatchScores, Splits

_BLOCK_VALUES = 1 << 19
_FEWEST_BLOCKS = 4
_THREADED_VALUES = 1 << 24  # with fewer, threads would mostly wait for the GIL


def score_batch(
    scorers: list[BlockScorer], scores: list[BatchScores], job: ScoringJob, progress: Progress
) -> Ints:
    """For one group that has a table, or several that have none. Counts each one's real fits."""
    splits, table = scores[0].splits, scorers[0].table
    wanted = [each.wanted.T for each in scores]
    needed = np.flatnonzero(np.hstack(wanted).any(axis=1))
    scalings = _scalings(scorers[0], splits, job.executor.threads)
    signatures = cache(lambda: [job.batch_signature(each) for each in scores])
    if table is not None:
        job.executor.broadcast(table)

    def prepare(numbers: Ints) -> tuple[Block, list[Any]]:
        cells = splits.cell_starts[numbers, None] + np.arange(splits.test_sizes[numbers[0]])
        folds = [splits.folds[fold] for fold in np.unique(splits.fold_of_split[numbers])]
        own = None if scalings is None else scalings.take(numbers)
        return Block(splits.take(cells.ravel()), folds, own), [each[numbers] for each in wanted]

    def key(numbers: Ints) -> Any:
        return "linear", signatures(), numbers, [each[numbers] for each in wanted]

    codec = CheckpointCodec(key, _pack, partial(_unpack, scorers))
    work = Work(prepare, partial(score_block, scorers), _place(scorers[0], splits), codec)
    n_real_fits = np.zeros(len(scorers), int)
    for results in job.executor.map(work, _split_blocks(scorers[0], splits, needed)):
        for each, (part, failures, _) in zip(scores, results, strict=True):
            for column, split, error in failures:
                each.fail([column], np.array([split]), error, "fit")
            each.add(part, "Some predictions are not finite.")
        n_real_fits += [result.n_real_fits for result in results]
        progress.advance(len(results[0].part.splits) / len(needed))
    return n_real_fits


def _place(scorer: BlockScorer, splits: Splits) -> Any:
    if scorer.table is None:
        return "processes"  # the work is mostly other people's preprocessing
    width = scorer.reducer.plan.values_per_cell + scorer.table.points.shape[1] ** 2
    is_brief = scorer.is_exact and len(splits.cell_rows) * width < _THREADED_VALUES
    return "here" if is_brief else "threads"


def _scalings(scorer: BlockScorer, splits: Splits, threads: int) -> Scalings | None:
    """None where the sums themselves give the scaling."""
    table, fit_params = scorer.table, scorer.candidates[0].template.steps[-1].fit_params
    if table is None or (table.standardised is not None and not fit_params):
        return None
    masks, expressible = train_masks(splits, len(table.points))
    small = is_small(len(table.points), table.plain_work(splits))
    scalings = table.fit(splits, masks, threads, small)
    scalings.stretches[~(expressible & scalings.regular)] = np.nan
    return scalings


def _split_blocks(scorer: BlockScorer, splits: Splits, needed: Ints) -> list[Ints]:
    if scorer.table is None:
        return list(needed[:, None])
    alike = defaultdict(list)
    own_fold = np.where(splits.leaves_one_out, splits.fold_of_split, -1)
    for split in needed.tolist():
        alike[splits.test_sizes[split], own_fold[split]].append(split)
    n_features, width = scorer.table.points.shape[1], scorer.reducer.plan.values_per_cell
    found = []
    for (n_tested, _), numbers in alike.items():
        values = (n_tested + 4 * n_features) * (width + n_features)
        at_once = min(_BLOCK_VALUES // values, max(1, len(needed) // _FEWEST_BLOCKS))
        found += [np.array(numbers[some]) for some in blocks(len(numbers), at_once)]
    return found


def _pack(results: list[BlockScores]) -> Params | None:
    if any(result.failures for result in results):
        return None
    return {"groups": [(result.part.to_record(), result.n_real_fits) for result in results]}


def _unpack(scorers: list[BlockScorer], _: Ints, record: Params) -> list[BlockScores] | None:
    results = []
    for scorer, (saved, n_real_fits) in zip(scorers, record["groups"], strict=True):
        if (part := scorer.reducer.from_record(saved)) is None:
            return None
        results.append(BlockScores(part, [], n_real_fits))
    return results
