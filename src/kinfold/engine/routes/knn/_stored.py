"""Neighbours that are kept, so that they can vote again when only the targets change."""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_selection import VarianceThreshold
from sklearn.utils import get_tags

from kinfold._types import Estimator, Floats
from kinfold.engine._route import Group
from kinfold.engine.routes._preprocessing import Preprocessor
from kinfold.engine.routes.knn._candidates import Neighbourhood
from kinfold.engine.routes.knn._predict import class_weights
from kinfold.estimators import RuleSet, Voters, check_points
from kinfold.neighbors import TIE_TOLERANCE, NeighbourIndex, Neighbours, join_pieces
from kinfold.scoring import Fold, Predictions, Problem, Splits

_ENTRY_BYTES = 12  # a neighbour's row and distance
# In these packages of scikit-learn, a step that does not require y never reads it.
_UNSUPERVISED = {
    "compose",
    "decomposition",
    "feature_extraction",
    "impute",
    "kernel_approximation",
    "pipeline",
    "preprocessing",
    "random_projection",
}


@dataclass(frozen=True)
class StoredNeighbours:
    """Every cell's neighbours, for each group of candidates."""

    splits: Splits
    groups: list[Group]
    rules: list[RuleSet]
    found: list[Neighbours]  # in the whole table's row numbers

    def predict(self, problem: Problem, with_proba: bool) -> Predictions:
        """For all the candidates, in their order, from this problem's targets."""
        parts = [
            self._predict(problem, group, rules, found, with_proba)
            for group, rules, found in zip(self.groups, self.rules, self.found, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([group.members for group in self.groups]))
        axes = {kind: 2 if kind == "values" else 1 for kind in parts[0]}
        return {
            kind: np.concatenate([part[kind] for part in parts], axis).take(order, axis)
            for kind, axis in axes.items()
        }

    def _predict(
        self,
        problem: Problem,
        group: Group,
        rules: RuleSet,
        found: Neighbours,
        with_proba: bool,
    ) -> Predictions:
        hood: Neighbourhood = group.common
        if not hood.classifier:
            assert problem.targets is not None
            return {"values": rules.average(found, Voters(problem.targets, hood.row_weights))}
        assert problem.encoded is not None
        plain = hood.class_weight is None and not any(rule.nearest for rule in group.settings)
        if plain and not with_proba and len(problem.encoded[0]) == 2:
            # The second class's part of the vote is a mean, which is three times as quick.
            second = rules.average(found, Voters(problem.encoded[1][None] * 1.0, hood.row_weights))
            return {"labels": (second[:, 0] > 1 / (2 - TIE_TOLERANCE)).astype(np.int64)}
        factors: Floats = class_weights(problem, hood, self.splits)
        if len(factors) > 1:
            factors = factors[self.splits.cell_splits]
        voters = Voters(problem.encoded[1][None], hood.row_weights)
        labels, proba = rules.vote(found, voters, factors, with_proba)
        return {"labels": labels, "proba": proba}


def store_neighbours(
    groups: list[Group], problem: Problem, schemes: list[Splits], room: int
) -> list[StoredNeighbours] | None:
    """None unless all are k-NN, none fails, no neighbour depends on a target, and all fit."""
    if not all(isinstance(group.common, Neighbourhood) for group in groups):
        return None
    ks = [max(rule.k for rule in group.settings) for group in groups]
    if not all(map(_ignores_targets, groups)):
        return None
    if any(splits.train_sizes.min() < max(ks) for splits in schemes):
        return None
    if sum(len(splits.cell_rows) for splits in schemes) * sum(ks) * _ENTRY_BYTES > room:
        return None
    rules, stored = [RuleSet(group.settings) for group in groups], []
    for splits in schemes:
        try:
            by_split = [_search(groups, ks, problem, fold) for fold in splits]
        except (ValueError, TypeError):
            return None
        cells = np.split(np.arange(len(splits.cell_rows)), splits.cell_starts[1:-1])
        found = [
            join_pieces(list(zip(cells, own, strict=True))) for own in zip(*by_split, strict=True)
        ]
        room -= sum(each.rows.size for each in found) * _ENTRY_BYTES  # ties widen the lists
        stored.append(StoredNeighbours(splits, groups, rules, found))
        if room < 0 or not all(np.isfinite(each.distances[:, 0]).all() for each in found):
            return None
    return stored


def _search(groups: list[Group], ks: list[int], problem: Problem, fold: Fold) -> list[Neighbours]:
    """A real search. Duplicate rows are kept apart, since permutations change their targets."""
    preprocessor = Preprocessor(problem, fold, pairwise=groups[0].common.pairwise, reused=True)
    found = []
    for group, k in zip(groups, ks, strict=True):
        hood = group.common
        stage = preprocessor.apply(hood.preprocessing)
        train = check_points(stage.X, hood.index.metric, fitting=True)
        test = check_points(stage.rows("test"), hood.index.metric, fitting=False)
        index = NeighbourIndex(train, hood.index, k=k, n_queries=len(fold.test))
        near = join_pieces(index.search_all(index.prepare(test), k, threads=1))
        used = np.arange(near.rows.shape[1]) < near.counts[:, None]
        found.append(near._replace(rows=fold.train[np.where(used, near.rows, 0)]))
    return found


def _ignores_targets(group: Group) -> bool:
    hood: Neighbourhood = group.common
    if callable(group.settings[0].weights):  # it must see each split's distances as a whole
        return False
    return all(
        step.changes == "columns" and _is_unsupervised(step.estimator)
        for step in hood.preprocessing
    )


def _is_unsupervised(step: Estimator) -> bool:
    parts = [part for part in (step, *step.get_params().values()) if hasattr(part, "fit")]
    return all(
        type(part) is VarianceThreshold
        or (
            type(part).__module__.split(".")[:2] in (["sklearn", name] for name in _UNSUPERVISED)
            and not get_tags(part).target_tags.required
        )
        for part in parts
    )
