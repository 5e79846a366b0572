"""Logistic regression by Newton's method: each penalty starts from the next larger one's answer."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from kinfold._threads import blocks
from kinfold._types import Floats
from kinfold.engine._route import INVALID, Candidate, Refusal
from kinfold.engine.routes.linear import LinearRoute, Solution, TrainingSets, descend, is_number

_TOLERANCE = 1e-6  # a last step moves no training row's margin by more
_SAFE_MOVE = 0.5  # the curvature changes so little over it that the loss need not be checked
_MOST_STEPS = 200
_MOST_UNKNOWNS = 1000  # Newton's method takes their square for each row
_BLOCK_VALUES = 1 << 20


class _LogisticPenalty(NamedTuple):
    absolute: float  # on the sum of the coefficients' sizes, beside the summed loss
    squared: float  # on half the sum of their squares
    class_weight: Any  # a dict is by class number


class LogisticRoute(LinearRoute):
    name = "warm path"
    reason = "each penalty is solved to its optimum, starting from the last one's"
    is_exact = False
    varies = frozenset({"C", "alpha"})
    known_parameters = varies | {"class_weight", "fit_intercept", "l1_ratio", "max_iter", "n_jobs"}
    known_parameters |= {"penalty", "random_state", "solver", "tol", "warm_start"}

    def models(self) -> tuple[type, ...]:
        return (LogisticRegression,)

    def is_isotropic(self, settings: list[_LogisticPenalty]) -> bool:
        return not any(penalty.absolute for penalty in settings)

    def read(self, candidate: Candidate) -> _LogisticPenalty | Refusal:
        # scikit-learn 1.10 has `alpha` in place of 1 / C, and 1.9 still has `penalty`.
        inverse, alpha = candidate.setting("C"), candidate.setting("alpha", 1.0)
        if not isinstance(inverse, str):
            alpha = 1 / inverse if is_number(inverse) and inverse > 0 and alpha == 1 else None
        kind = candidate.setting("penalty", "deprecated")
        ratio: Any = {"l1": 1, "l2": 0, None: None}.get(kind, candidate.setting("l1_ratio"))
        if not (is_number(alpha) and is_number(ratio) and alpha > 0):
            return Refusal("without a penalty, there may be no optimum")
        if candidate.setting("solver") == "liblinear":
            return Refusal("liblinear penalises the intercept too")
        class_weight, encoded = candidate.setting("class_weight"), self.problem.encoded
        if isinstance(class_weight, dict) and encoded is not None:
            try:  # scikit-learn has its own rules for which label a key means
                factors = compute_class_weight(class_weight, classes=encoded[0], y=encoded[0])
            except (ValueError, TypeError):
                return INVALID
            class_weight = dict(enumerate(factors))
        return _LogisticPenalty(alpha * ratio, alpha * (1 - ratio), class_weight)

    @staticmethod
    def solve(training: TrainingSets, tests: Floats, settings: list[_LogisticPenalty]) -> Solution:
        n_splits, _, n_features = tests.shape
        n_outputs = training.design.targets.shape[1]
        found = np.zeros((n_splits, n_features + 1, n_outputs, len(settings)))
        errors = np.full((n_splits, len(settings)), np.inf)
        path = sorted(range(len(settings)), key=lambda place: settings[place][:2], reverse=True)
        affordable = n_features * n_outputs <= _MOST_UNKNOWNS
        for split in np.flatnonzero(training.regular & affordable).tolist():
            newton = _Newton(*training.rows(split), settings[0].class_weight)
            for place in path:
                if not newton.minimise(settings[place]):
                    break
                found[split, :, :, place], errors[split, place] = newton.unknowns.T, 0
        return Solution(found[:, :-1], found[:, -1], errors)


class _Newton:
    """`unknowns` are (outputs, features + 1), the intercept last. Two classes have one output."""

    def __init__(self, X: Floats, targets: Floats, weights: Floats, class_weight: Any) -> None:
        self._columns = np.ones((X.shape[1] + 1, len(X)))
        self._columns[:-1] = X.T
        self._truth = np.ascontiguousarray(targets.T > 0, np.float64)
        self._binary = len(self._truth) == 1
        if class_weight is not None:
            labels = self._truth[0].astype(int) if self._binary else self._truth.argmax(axis=0)
            classes, labels = np.unique(labels, return_inverse=True)
            factors = compute_class_weight(
                class_weight, classes=classes, y=classes[labels], sample_weight=weights
            )
            weights = weights * factors[labels]
        self._weights = weights
        self.unknowns = np.zeros((len(self._truth), len(self._columns)))
        self._reach = np.maximum(self._columns.max(axis=1), -self._columns.min(axis=1))
        self._penalised = np.tile(np.arange(len(self._columns)) < X.shape[1], len(self._truth))
        self._gradient, self._curvature = self._slope(), self._curve()

    def minimise(self, penalty: _LogisticPenalty) -> bool:
        """The curvature is dear, so it is kept for as long as the steps shrink quickly."""
        absolute, squared = penalty.absolute * self._penalised, penalty.squared * self._penalised
        slowest, last_move = min(0.3, self.unknowns.size / 300), np.inf
        for _ in range(_MOST_STEPS):
            step = self._step(absolute, squared)
            if step is None:
                return False
            move = (np.abs(step) @ self._reach).max()  # the most that a margin can change
            if move < _TOLERANCE:
                self.unknowns += step
                self._gradient += self._curvature @ step.ravel()
                return True
            length = 1.0 if move < _SAFE_MOVE else self._descent(step, absolute, squared)
            self.unknowns += length * step
            self._gradient = self._slope()
            if move > min(_SAFE_MOVE, slowest * last_move):
                self._curvature = self._curve()
            last_move = move
        return False

    def _step(self, absolute: Floats, squared: Floats) -> Floats | None:
        now = self.unknowns.ravel()
        hessian, gradient = self._curvature + np.diag(squared), self._gradient + squared * now
        if absolute.any():
            then = now.copy()
            solved = descend(hessian, hessian @ now - gradient, absolute, then)
            return (then - now).reshape(self.unknowns.shape) if solved else None
        try:
            return np.asarray(np.linalg.solve(hessian, -gradient)).reshape(self.unknowns.shape)
        except np.linalg.LinAlgError:
            return None

    def _descent(self, step: Floats, absolute: Floats, squared: Floats) -> float:
        """The longest of 1, ½, ¼, … steps that does not raise the penalised loss."""

        def loss(length: float) -> float:
            unknowns = self.unknowns + length * step
            margins = unknowns @ self._columns
            if self._binary:
                normaliser = np.maximum(margins, 0) + np.log(1 + np.exp(-np.abs(margins)))
            else:
                normaliser = logsumexp(margins, axis=0, keepdims=True)
            losses = normaliser[0] - (margins * self._truth).sum(axis=0)
            sizes = np.abs(unknowns.ravel())
            return float(losses @ self._weights + (absolute + squared * sizes / 2) @ sizes)

        length, limit = 1.0, loss(0) * (1 + 1e-12)
        while length > 1e-9 and not loss(length) <= limit:
            length /= 2
        return length

    def _slope(self) -> Floats:
        """The loss's gradient. It also brings the probabilities up to date."""
        if self._binary:
            self._probabilities = 1 / (1 + np.exp(-self.unknowns @ self._columns))
        else:
            margins = self.unknowns @ self._columns
            odds = np.exp(margins - margins.max(axis=0))
            self._probabilities = odds / odds.sum(axis=0)
        return (((self._probabilities - self._truth) * self._weights) @ self._columns.T).ravel()

    def _curve(self) -> Floats:
        columns, probabilities, weights = self._columns, self._probabilities, self._weights
        if self._binary:
            return (columns * (weights * probabilities * (1 - probabilities))) @ columns.T
        curvature = block_diag(*((columns * (weights * own)) @ columns.T for own in probabilities))
        roots = probabilities * np.sqrt(weights)
        for rows in blocks(len(weights), _BLOCK_VALUES // self.unknowns.size):
            products = (roots[:, None, rows] * columns[:, rows]).reshape(self.unknowns.size, -1)
            curvature -= products @ products.T
        # Shifting all the intercepts alike changes nothing, so that direction is held still.
        intercepts = ~self._penalised
        return (
            curvature + np.outer(intercepts, intercepts) * curvature.diagonal()[intercepts].mean()
        )
