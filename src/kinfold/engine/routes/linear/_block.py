"""Predict for a block of splits: from the table's sums, from each split's own, or by real fits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils import check_array

from kinfold._types import Array, Bools, Data, Floats, Ints
from kinfold.engine._route import Candidate
from kinfold.engine.routes._preprocessing import Preprocessor, Stage
from kinfold.engine.routes.columnwise import ColumnwiseTable, Scalings
from kinfold.engine.routes.linear._training import DesignMatrix, TrainingSets
from kinfold.scoring import Cells, Fold, PartialScores, Predictions, ScoreReducer

_FEATURES_PER_CANDIDATE = 100  # beyond this, separate fits cost less than one shared solution


class Solution(NamedTuple):
    """An output is a predicted value or, for a classifier, a class's margin."""

    coefficients: Floats  # (splits, features, outputs, candidates)
    intercepts: Floats  # (splits, outputs, candidates)
    errors: Floats  # (splits, candidates): how far a test row's output may be off; inf if unsolved


# From training rows, test features as (splits, rows, features), and each candidate's setting.
Solve = Callable[[TrainingSets, Floats, list[Any]], Solution]


class Block(NamedTuple):
    """Splits that test equally many rows."""

    cells: Cells
    folds: list[Fold]  # one for each split, or under leave-one-out one for them all
    scalings: Scalings | None

    def fold(self, place: int) -> Fold:
        if not self.folds[0].leave_one_out:
            return self.folds[place]
        train, row = self.folds[0].train, self.cells.rows[place : place + 1]
        return Fold(train[train != row], row)


class BlockScores(NamedTuple):
    part: PartialScores
    failures: list[tuple[int, int, Exception]]  # a candidate's column, a split and the cause
    n_real_fits: int


def is_worth_solving(n_features: int, n_candidates: int) -> bool:
    return n_features <= _FEATURES_PER_CANDIDATE * n_candidates


@dataclass(frozen=True)
class BlockScorer:
    candidates: list[Candidate]
    settings: list[Any]
    solve: Solve
    reducer: ScoreReducer
    table: ColumnwiseTable | None
    is_exact: bool  # whether it must give scikit-learn's numbers, even where those are rough
    is_isotropic: bool  # whether rotating the features changes no prediction

    def __getstate__(self) -> dict[str, Any]:
        """Workers get it without what is cached here."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def score(
        self, block: Block, wanted: Bools, preprocessor: Callable[[int], Preprocessor]
    ) -> BlockScores:
        """`wanted` is (splits, candidates). `preprocessor` gives that of a place in the block."""
        splits, _ = block.cells.distinct_splits
        rows = block.cells.rows.reshape(len(splits), -1)
        if self.table is None:
            shape = (*rows.shape, self._targets.shape[1], len(self.candidates))
            outputs, solved = np.zeros(shape), np.zeros(wanted.shape, bool)
        else:
            left_out = block.cells.rows if block.folds[0].leave_one_out else None
            standardised = self.table.standardised if block.scalings is None else None
            training = TrainingSets(
                self._design, block.folds, left_out, block.scalings, standardised
            )
            outputs, solved = self._outputs(training, training.features(rows))
        failures, n_real_fits = [], 0
        for place in np.flatnonzero((wanted & ~solved).any(axis=1)).tolist():
            redo = _SplitWork(wanted[place] & ~solved[place], outputs[place])
            self._redo(redo, preprocessor(place))
            failures += [(column, int(splits[place]), error) for column, error in redo.failures]
            n_real_fits += redo.n_real_fits
        predictions = self._predictions(outputs.reshape(rows.size, *outputs.shape[2:]))
        part = self.reducer.reduce(block.cells, [(np.arange(rows.size), predictions)])
        return BlockScores(part, failures, n_real_fits)

    @property
    def _classifier(self) -> bool:
        return self.reducer.plan.predictors.classifier

    @cached_property
    def _targets(self) -> Floats:
        return self._as_targets(self.reducer.problem.y)

    @cached_property
    def _design(self) -> DesignMatrix:
        assert self.table is not None
        weights = self.candidates[0].template.steps[-1].fit_params.get("sample_weight")
        return DesignMatrix(self.table.points, self._targets, _as_weights(weights))

    def _as_targets(self, y: Data) -> Floats:
        """As (rows, outputs). A class is 1 for its rows and -1 for the rest. Two need just one."""
        y, encoded = np.asarray(y), self.reducer.problem.encoded
        if not self._classifier or encoded is None:
            return y.reshape(len(y), -1).astype(np.float64)
        classes = encoded[0][1:] if len(encoded[0]) == 2 else encoded[0]
        return np.where(y[:, None] == classes, 1.0, -1.0)

    def _outputs(self, training: TrainingSets, tests: Floats) -> tuple[Floats, Bools]:
        """As (splits, rows, outputs, candidates), and which splits and candidates are solved."""
        with np.errstate(all="ignore"):
            coefficients, intercepts, errors = self.solve(training, tests, self.settings)
            flat = tests @ coefficients.reshape(*coefficients.shape[:2], -1)
            outputs = flat.reshape(*tests.shape[:2], *intercepts.shape[1:])
            outputs += intercepts[:, None]
        solved = np.isfinite(errors) & training.regular[:, None]
        if self._classifier and self.is_exact:
            solved &= _leads(outputs).min(axis=1) > 2 * errors
        if not solved.all():
            outputs = np.where(solved[:, None, None], outputs, 0)
        return outputs, solved

    def _redo(self, work: "_SplitWork", preprocessor: Preprocessor) -> None:
        """One split, behind its real preprocessing."""
        steps = self.candidates[0].template.steps
        try:
            stage = preprocessor.apply(steps[:-1])
            _, _, fit_params = preprocessor.fit_arguments(steps[-1], stage)
            self._solve_split(work, stage, _as_weights(fit_params.get("sample_weight")))
        except Exception as error:
            work.failures += [(column, error) for column in np.flatnonzero(work.unsolved).tolist()]
            return
        for column in np.flatnonzero(work.unsolved).tolist():
            work.n_real_fits += 1
            try:
                model = clone(steps[-1].estimator).set_params(**self.candidates[column].varied)
                X, y, fit_params = preprocessor.fit_arguments(steps[-1], stage)
                model.fit(X, y, **fit_params)
                output = model.decision_function if self._classifier else model.predict
                found = stage.restore(output(stage.rows("test")))
                work.outputs[..., column] = found.reshape(work.outputs.shape[:2])
            except Exception as error:
                work.failures.append((column, error))

    def _solve_split(self, work: "_SplitWork", stage: Stage, weights: Floats | None) -> None:
        train, test = (self._as_features(part) for part in (stage.X, stage.rows("test")))
        targets = self._as_targets(stage.y)
        if train is None or test is None or not np.isfinite(targets).all():
            return
        is_wide = train.shape[1] > len(train) and self.is_isotropic
        if not is_worth_solving(len(train) if is_wide else train.shape[1], len(self.candidates)):
            return
        if is_wide:  # the dual: only the directions that the training rows span can matter
            centre = train.mean(axis=0)
            basis = np.linalg.qr((train - centre).T)[0]
            train, test = (train - centre) @ basis, (test - centre) @ basis
        design, rows = DesignMatrix(train, targets, weights), np.arange(len(train))
        training = TrainingSets(design, [Fold(rows, rows[:0])])
        [outputs], [solved] = self._outputs(training, (test - design.origin)[None])
        solved &= work.unsolved
        if solved.any():
            found = outputs[..., solved]
            work.outputs[..., solved] = stage.restore_all(found) if stage.target_steps else found
            work.unsolved &= ~solved

    def _as_features(self, X: Data) -> Floats | None:
        """None for input that the real model would refuse, or would solve less precisely."""
        if sparse.issparse(X):
            return None
        try:
            features = check_array(X, dtype=(np.float64, np.float32))
        except (ValueError, TypeError):
            return None
        return None if self.is_exact and features.dtype != np.float64 else features.astype(float)

    def _predictions(self, outputs: Floats) -> Predictions:
        if not self._classifier:
            return {"values": outputs}
        margins, binary = outputs.swapaxes(1, 2), outputs.shape[1] == 1
        labels: Ints = (outputs[:, 0] > 0).astype(np.int64) if binary else outputs.argmax(axis=1)
        predictions: dict[str, Array] = {"labels": labels, "margins": margins}
        if "proba" in self.reducer.plan.kinds and binary:
            positive = expit(margins)
            predictions["proba"] = np.concatenate([1 - positive, positive], axis=2)
        elif "proba" in self.reducer.plan.kinds:
            predictions["proba"] = softmax(margins, axis=2)
        return predictions


def score_block(scorers: list[BlockScorer], task: tuple[Block, list[Bools]]) -> list[BlockScores]:
    block, wanted = task

    @lru_cache(maxsize=1)  # several groups come with one split, whose steps they share
    def preprocessor(place: int) -> Preprocessor:
        problem = scorers[0].reducer.problem
        return Preprocessor(problem, block.fold(place), pairwise=False, reused=True)

    return [
        scorer.score(block, own, preprocessor) for scorer, own in zip(scorers, wanted, strict=True)
    ]


@dataclass
class _SplitWork:
    unsolved: Bools  # for each candidate
    outputs: Floats  # (rows, outputs, candidates), filled in place
    failures: list[tuple[int, Exception]] = field(default_factory=list)
    n_real_fits: int = 0


def _as_weights(weights: Data) -> Floats | None:
    return None if weights is None else np.asarray(weights, np.float64)


def _leads(outputs: Floats) -> Floats:
    """By how much each row's class wins. An error larger than that could change it."""
    if outputs.shape[2] == 1:
        return np.abs(outputs[:, :, 0])
    ordered = np.sort(outputs, axis=2)
    return ordered[:, :, -1] - ordered[:, :, -2]
