"""A fitted Gaussian process, on tables of numbers and category codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from kinfold._threads import blocks, map_in_order, one_blas_thread
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.estimators._base import Influences
from kinfold.estimators.gaussian import _kernels as kernels
from kinfold.estimators.gaussian._learning import Lesson, learn
from kinfold.estimators.gaussian._regions import Regions
from kinfold.estimators.gaussian._solving import ExactSolution
from kinfold.estimators.learned import Examples, Pieces, Placed

_TAIL = 0.01  # of a number's values, at each end, lie beyond its knots
_N_PERIODS = 50  # rows in time count as so many groups
_QUERIES = 64  # that one thread compares at a time
_MOST_THREADS = 4  # that solve regions, each with a covariance in memory
_MOST_LISTED = 128


def fit_process(
    table: Floats,
    categorical: Bools,
    y: Array,
    *,
    n_classes: int,
    weights: Floats | None,
    groups: Ints | None,
    time: Array | None,
    seed: int,
) -> "Process":
    """`y` is numbers, or places among `n_classes` classes."""
    units = _groups(len(y), groups, time)
    distinct, n_copies = _copies(table, y, units)
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    classes, centre, spread = np.empty(0, int), 0.0, 1.0
    if n_classes:
        classes, y = np.unique(y, return_inverse=True)
    else:
        centre = float(np.average(y, weights=weights))
        largest = float(np.abs(y - centre).max()) or 1.0  # so that squares cannot overflow
        spread = largest * float(np.std((y - centre) / largest) or 1.0)
        y = (y - centre) / spread
    pieces = Pieces.fit(
        _without_tails(table, categorical), np.flatnonzero(categorical).tolist(), weights
    )
    placed = pieces.place(table)
    examples = Examples(placed, y, len(classes), weights, units, None)
    with one_blas_thread():
        lesson = learn(pieces, examples.take(distinct), np.random.default_rng(seed))
        regions = Regions.fit(lesson.similarity, placed)
    examples = Examples(placed, y, len(classes), weights / n_copies, units, None)
    return Process(lesson, examples, regions, n_classes, classes, centre, spread)


def _copies(table: Floats, y: Array, units: Ints) -> tuple[Ints, Ints]:
    """One row of each set of copies within a unit, and the size of each row's set.

    Copies would teach that there is no noise. So one of them teaches, and they share its weight.
    """
    if units.max() + 1 == len(units):
        return np.arange(len(units)), np.ones(len(units), int)
    rows = np.ascontiguousarray(np.column_stack([units, y, table]))
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, firsts, sets, sizes = np.unique(as_bytes, True, True, True)
    return np.sort(firsts), sizes[sets]


def _without_tails(table: Floats, categorical: Bools) -> Floats:
    """So that a few extreme values neither stretch the end pieces nor lie far from all others."""
    ordered, n_present = np.sort(table, axis=0), np.count_nonzero(~np.isnan(table), axis=0)
    cut, columns = (_TAIL * n_present).round().astype(int), np.arange(table.shape[1])
    low, high = ordered[cut, columns], ordered[n_present - 1 - cut, columns]
    return np.where(~categorical & (low < high), table.clip(low, high), table)


def _groups(n_rows: int, groups: Ints | None, time: Array | None) -> Ints:
    """Rows that share noise, and so are never used to predict each other in learning."""
    if groups is None and time is not None:
        groups = np.searchsorted(np.sort(time), time) * _N_PERIODS // n_rows
    return np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Process:
    """A region is solved when it is first needed, so that `held_out` and predictions share that."""

    lesson: Lesson
    examples: Examples
    regions: Regions
    n_classes: int  # 0 in regression
    classes: Ints  # those that the rows have
    centre: float  # of a numeric target
    spread: float
    solved: dict[int, Array] = field(default_factory=dict)  # coefficients, as (outputs, rows)

    def predict(self, table: Floats, threads: int) -> Floats:
        """As (rows, outputs)."""
        return self._finish(self._sums(self.lesson.similarity.pieces.place(table), threads))

    def held_out(self, folds: Sequence[tuple[Ints, Ints]], threads: int) -> Floats:
        """Each fold's test rows from its training rows, with errors as large as new rows' would be.

        The similarity has seen them all, so the errors are scaled up by its optimism.
        """
        tested = self.examples.take(np.concatenate([test for _, test in folds]))
        sums = self.held_out_sums(folds, threads)
        sums -= self.lesson.optimism * (self.lesson.link.centred(tested) - sums)
        return self._finish(sums)

    def held_out_sums(self, folds: Sequence[tuple[Ints, Ints]], threads: int) -> Floats:
        """What solving each fold's training rows with this similarity gives, before the link."""
        examples, groups = self.examples, self.examples.groups
        tested = np.concatenate([test for _, test in folds])
        fold_of = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        asked = list(self._by_region(examples.placed.take(tested)))
        left_out = np.ones((len(folds), len(groups)), bool)
        for mask, (train, _) in zip(left_out, folds, strict=True):
            mask[train] = False
        in_closed_form = (
            left_out.sum(axis=0).max() <= 1
            and not any(np.isin(groups[mask], groups[~mask]).any() for mask in left_out)
            and all(np.isin(tested[at], self.regions.rows[region]).all() for region, at in asked)
        )
        if not in_closed_form:
            parts = [self._only(a)._sums(examples.placed.take(b), threads) for a, b in folds]
            return np.vstack(parts)

        sums = self.lesson.link.centred(examples.take(tested)).astype(float)

        def hold_out(job: tuple[int, Ints]) -> None:
            region, at = job
            rows, solution = self.regions.rows[region], self._solve(region)
            for fold in np.unique(fold_of[at]):
                absent, own = np.flatnonzero(left_out[fold, rows]), at[fold_of[at] == fold]
                errors = solution.errors_without(absent)
                sums[own] -= errors[np.searchsorted(rows[absent], tested[own])]

        with one_blas_thread():
            list(map_in_order(hold_out, asked, min(threads, _MOST_THREADS)))
        return sums

    def influences(self, table: Floats, limit: int | None) -> Influences:
        """The rows whose targets have the largest weights, of either sign, largest first."""
        similarity = self.lesson.similarity
        placed = similarity.pieces.place(table)
        n_listed = min(limit or _MOST_LISTED, *map(len, self.regions.rows))
        rows, counts = np.empty((len(table), n_listed), int), np.empty(len(table), int)
        distances, weights = np.empty((2, *rows.shape))
        with one_blas_thread():
            for region, asked in self._by_region(placed):
                known, solution = self.regions.rows[region], self._solve(region)
                tiles, _ = self._laid_out(region)
                places = similarity.coordinates(self.examples.placed.take(known))
                for block in blocks(len(asked), _QUERIES):
                    at, some = asked[block], placed.take(asked[block])
                    alike = similarity.between(similarity.points(some), tiles)
                    say = solution.solve(alike[:, : len(known)].T).T
                    best = np.argsort(-np.abs(say), axis=1, kind="stable")[:, :n_listed]
                    apart = cdist(similarity.coordinates(some), places, "cityblock")
                    rows[at], distances[at] = known[best], np.take_along_axis(apart, best, axis=1)
                    weights[at], counts[at] = np.take_along_axis(say, best, axis=1), len(known)
        queries = np.repeat(np.arange(len(table)), n_listed)
        return Influences(queries, rows.ravel(), distances.ravel(), weights.ravel(), counts)

    def solve_regions(self, regions: Sequence[int], threads: int) -> None:
        def solve(region: int) -> None:
            self._solve(region)

        if unsolved := [region for region in regions if region not in self.solved]:
            with one_blas_thread():
                list(map_in_order(solve, unsolved, min(threads, _MOST_THREADS)))

    def _solve(self, region: int) -> ExactSolution:
        examples = self.examples.take(self.regions.rows[region])
        solution = ExactSolution(
            self.lesson.similarity, examples, self.lesson.link.centred(examples)
        )
        self.solved.setdefault(region, solution.coefficients.T)
        return solution

    def _sums(self, placed: Placed, threads: int) -> Floats:
        similarity, asked = self.lesson.similarity, list(self._by_region(placed))
        self.solve_regions([region for region, _ in asked], threads)
        sums = np.empty((len(placed.piece), len(self.lesson.link.means)))

        def jobs() -> Iterator[tuple[Ints, Array, Array]]:
            for region, at in asked:
                laid_out = self._laid_out(region)
                yield from ((at[block], *laid_out) for block in blocks(len(at), 8 * _QUERIES))

        def add_up(job: tuple[Ints, Array, Array]) -> None:
            at, tiles, coefficients = job
            points, found = similarity.points(placed.take(at)), np.empty((len(at), sums.shape[1]))
            for block in blocks(len(at), _QUERIES):
                kernels.add_votes(
                    similarity.between(points[block], tiles), coefficients, found[block]
                )
            sums[at] = found

        list(map_in_order(add_up, jobs(), threads))
        return sums

    def _finish(self, sums: Floats) -> Floats:
        link = self.lesson.link
        if not self.n_classes:
            return self.centre + self.spread * (sums + link.means)
        probabilities = np.zeros((len(sums), self.n_classes))
        probabilities[:, self.classes] = np.exp(link.log_probabilities(sums))
        return probabilities

    def _by_region(self, placed: Placed) -> Iterator[tuple[int, Ints]]:
        regions = self.regions.locate(self.lesson.similarity, placed)
        order = np.argsort(regions, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(regions[order])) + 1):
            if len(at):
                yield int(regions[at[0]]), at

    def _only(self, rows: Ints) -> "Process":
        examples = self.examples.take(rows)
        with one_blas_thread():
            regions = Regions.fit(self.lesson.similarity, examples.placed)
        return replace(self, examples=examples, regions=regions, solved={})

    def _laid_out(self, region: int) -> tuple[Array, Array]:
        """A solved region's points and coefficients, as the kernels take them."""
        if region not in self._layouts:
            placed, solved = (
                self.examples.placed.take(self.regions.rows[region]),
                self.solved[region],
            )
            padded = np.pad(solved, [(0, 0), (0, -solved.shape[1] % kernels.TILE)])
            tiles = kernels.tiled(self.lesson.similarity.points(placed))
            self._layouts[region] = tiles, np.ascontiguousarray(padded)
        return self._layouts[region]

    @cached_property
    def _layouts(self) -> dict[int, tuple[Array, Array]]:
        return {}
