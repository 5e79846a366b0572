"""What training found out about a model, for a later check to be set beside."""

from dataclasses import dataclass
from typing import Any, Self

from kinfold._types import Params
from kinfold.model._metric import COST, ShownMetric
from kinfold.scoring import METRICS, CostScorer


@dataclass(frozen=True, kw_only=True)
class Promise:
    metric: ShownMetric
    score: tuple[float, float, float]  # the estimate and its limits, as people read them
    ranking: list[str]  # the columns, most important first
    group: str | None  # the column whose rows are not independent
    weight: str | None  # the column of the rows' weights
    score_by: str

    def to_state(self) -> Params:
        metric = self.metric
        return {
            "metric": metric.name,
            "record": metric.record.name,
            "miss_cost": metric.record.miss_cost,
            "positive": metric.positive,
            "score": self.score,
            "ranking": self.ranking,
            "group": self.group,
            "weight": self.weight,
            "score_by": self.score_by,
        }

    @classmethod
    def from_state(cls, state: Params, classes: list[Any]) -> Self:
        name, place, cost = state["metric"], state["positive"], state["miss_cost"]
        record = CostScorer(miss_cost=cost).metric if name == COST else METRICS[state["record"]]
        estimate, low, high = map(float, state["score"])
        return cls(
            metric=ShownMetric(name, record, place, None if place is None else classes[place]),
            score=(estimate, low, high),
            ranking=state["ranking"],
            group=state["group"],
            weight=state["weight"],
            score_by=state["score_by"],
        )
