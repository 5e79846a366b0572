"""How a model of series did: beside the naive forecasts, and by steps ahead."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._errors import spell
from kinfold._types import Floats, Params
from kinfold.blend import SplitRecord
from kinfold.columns import Past
from kinfold.inference import Difference, Evaluation, decimals_for, figures, listed, percent
from kinfold.jobs._job import Job
from kinfold.jobs.results._result import some
from kinfold.model import ShownMetric
from kinfold.scoring import Splits
from kinfold.tables import Dataset, level_names, number_series

_CLAIMS = {
    "better": "beats",
    "worse": "is worse than",
    "inconclusive": "is not shown to beat",
}


@dataclass(frozen=True, eq=False)
class Forecasts:
    past: Past
    metric: ShownMetric
    known_in_advance: list[str]
    baselines: dict[str, Evaluation]  # each naive forecast's score, by its title, the best first
    best_scores: dict[str, float]  # the best one's, by each of the result's metrics
    difference: Difference  # of the model from the best one
    rows: pd.DataFrame  # held out, as `forecast_rows` gives them

    @property
    def horizon(self) -> int:
        return self.past.horizon

    @property
    def best(self) -> str:
        return next(iter(self.baselines))

    @property
    def verdict(self) -> str:
        return self.difference.verdict

    @property
    def by_ahead(self) -> pd.DataFrame:
        """The mean absolute error of the model and of the best naive forecast."""
        rows = self.rows
        errors = rows[["prediction", "naive"]].sub(rows["actual"], axis=0).abs()
        sums = errors.mul(rows["weight"], axis=0).groupby(rows["ahead"]).sum()
        means = sums.div(rows["weight"].groupby(rows["ahead"]).sum(), axis=0)
        return means.rename(columns={"prediction": "model"}).reset_index()

    def to_dict(self) -> Params:
        past = self.past
        return {
            "step": past.calendar.count(1),
            "seasons": past.calendar.seasons,
            "horizon": past.horizon,
            "series": past.series,
            "n_series": len(past.recent.keys),
            "known_in_advance": self.known_in_advance,
            "baselines": [
                {"forecast": title} | self.metric.to_dict(score)
                for title, score in self.baselines.items()
            ],
            "verdict": self.verdict,
            "p_value": self.difference.p_value,
            "by_ahead": self.by_ahead.to_dict("records"),
        }

    def scope_sentence(self, job: Job) -> str:
        past, n_series = self.past, len(self.past.recent.keys)
        text = f"{past.calendar.count(past.horizon)} ahead"
        if getattr(job.options, "horizon", None) is None:
            text += f" (the default; {spell('horizon')} sets it)"
        if past.series:
            text += f", for {n_series:,} series by {listed(list(map(repr, past.series)))}"
        seasons = [f"the {name}" for name in past.calendar.seasons]
        return f"{text}. Seasons: {listed(seasons) if seasons else 'none'}."

    def claim(self, own: Evaluation) -> str:
        """What follows "The model"."""
        mine, theirs = (self.metric.values(score)[0] for score in (own, self.baselines[self.best]))
        text = f"{_CLAIMS[self.verdict]} {self.best}"
        if self.metric.sign < 0 and theirs > 0:
            change = f"{percent(abs(mine / theirs - 1))} {'lower' if mine <= theirs else 'higher'}"
            text += f": its {self.metric.title} is {change}"
        return text

    def baseline_sentence(self, own: Evaluation) -> str:
        decimals = decimals_for(*self.metric.values(own))
        scores = (self.metric.values(score)[0] for score in self.baselines.values())
        pairs = zip(figures(*scores, decimals=decimals), self.baselines, strict=True)
        return "; ".join(f"{score} for {title}" for score, title in pairs)

    def assumption(self) -> str:
        if not (names := self.known_in_advance):
            return ""
        they, them, are = ("it", "it", "is") if len(names) == 1 else ("they", "them", "are")
        return (
            f"The score assumes that {some(list(map(repr, names)))} {are} known in advance, and a "
            f"forecast needs {them} for each future step. If {they} will not be known, leave "
            f"{them} out with {spell('drop')}."
        )

    def held_in_file(self, holds_rows: bool) -> str:
        history = f"history of {'each' if self.past.series else 'the'} series"
        if holds_rows:
            return f"the training rows, and the whole {history}"
        span = self.past.calendar.count(self.past.recent.values.shape[1])
        return f"the recent {history}: its values for the last {span}"

    def lines(self, own: Evaluation) -> Iterator[tuple[str, str]]:
        yield "Naive forecasts", self.baseline_sentence(own)
        yield "Verdict", f"The model {self.claim(own)}."
        if assumption := self.assumption():
            yield "Known in advance", assumption


def forecast_rows(
    data: Dataset, past: Past, splits: Splits, records: list[SplitRecord], naive: Floats
) -> pd.DataFrame:
    """The held-out rows. A `series` is a place in the past's `recent`, or -1."""
    table, rows = data.table, splits.cell_rows
    names = [level_names(table.column(name), table.values(name)[rows]) for name in past.series]
    keys, series = number_series(names, len(rows))
    steps = past.calendar.locate(table.times(past.time)[rows])[0]
    columns = {
        "series": past.recent.places_of(keys)[series],
        "step": steps,
        "ahead": steps - past.starts_of(steps),
        "actual": data.y[rows],
        "prediction": np.concatenate([record.values for record in records]),
        "naive": naive,
        "weight": 1.0 if data.weights is None else data.weights[rows],
    }
    ranges = [
        np.full((len(r.values), 2), np.nan) if r.ranges is None else r.ranges for r in records
    ]
    columns["low"], columns["high"] = np.vstack(ranges).T
    return pd.DataFrame(columns)
