"""The result of every evaluation protocol."""

import json
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._types import Estimator, Floats, Params


def to_plain(value: Any) -> Any:
    """As JSON can hold it. What it cannot, such as an estimator, becomes its `repr`."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def figures(*values: float) -> list[str]:
    """Numbers with equal decimals: enough for two significant digits of their range."""
    span = max(values) - min(values) or abs(values[0]) / 10 or 1.0
    digits = 1 - int(np.floor(np.log10(span)))
    if max(map(abs, values)) <= 1:
        digits = max(digits, 3)
    if digits > 8:
        return [f"{value:.3e}" for value in values]
    return [f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}" for value in values]


class Printable:
    """Prints its `_lines` in a terminal and in a notebook, and converts to JSON."""

    def _lines(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self, indent: int | None = 2) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    def __repr__(self) -> str:
        lines = self._lines()
        width = max(len(heading) for heading, _ in lines)
        return "\n".join(f"{heading:<{width}}  {text}" for heading, text in lines)

    def _repr_html_(self) -> str:
        style = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {style}>{escape(heading)}</th><td {style}>{escape(text)}</td></tr>"
            for heading, text in self._lines()
        )
        return f"<table>{rows}</table>"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Printable):
    """A score with its interval. Scores keep scikit-learn's sign: higher is better.

    Attributes
    ----------
    estimate, low, high, level : float
    metric : str
    method : str
        The interval's name, as `interval=` takes it.
    estimates : str
        What the interval is about, in words.
    approximate : bool
        Whether the interval rests on assumptions that are known to hold only roughly.
    protocol : str
        How the rows were split, in words.
    unit : {"row", "group"}
    n_rows, n_train : int
        Rows in all, and in a typical training set; 0 where that is unknown.
    split_scores : ndarray
        If `pooled`, the metric was computed once, and every split shows that value.
    mean, std, standard_error : float or None
        Of the split scores. Splits share rows, so mean ± 2 standard errors is too narrow.
    baseline : float or None
        The score of a constant guess.
    predictions : DataFrame
        Columns `split`, `row` and `prediction`, for rows that the model had not seen.
    chosen_params : list of dict
        For a search, each split's winner.
    optimism : float or None
        For a search, how far its own best score exceeded `estimate`.
    warnings : list
        Each has a `code` and a `message`.
    route, route_reason : str
    model : estimator or None
        The fitted model that was scored, if there is just one.
    """

    estimate: float
    low: float
    high: float
    level: float
    metric: str
    method: str
    estimates: str
    approximate: bool = False
    protocol: str
    unit: str
    n_rows: int
    n_train: int
    split_scores: Floats
    pooled: bool = False
    baseline: float | None = None
    predictions: pd.DataFrame
    chosen_params: list[Params] = field(default_factory=list)
    optimism: float | None = None
    warnings: list[Caveat] = field(default_factory=list)
    route: str = ""
    route_reason: str = ""
    model: Estimator = None

    @property
    def mean(self) -> float:
        return float(self.split_scores.mean())

    @property
    def std(self) -> float | None:
        several = len(self.split_scores) > 1 and not self.pooled
        return float(self.split_scores.std(ddof=1)) if several else None

    @property
    def standard_error(self) -> float | None:
        return None if self.std is None else self.std / len(self.split_scores) ** 0.5

    def to_frame(self) -> pd.DataFrame:
        """One row for each split: its score, and the settings that it chose."""
        frame = pd.DataFrame(self.chosen_params, index=range(len(self.split_scores)))
        frame = frame.add_prefix("param_").rename_axis("split")
        frame.insert(0, "score", self.split_scores)
        return frame

    def to_dict(self) -> dict[str, Any]:
        """Everything but `predictions` and `model`, in types that JSON holds."""
        skipped = ("predictions", "model", "warnings")
        values = {name: value for name, value in vars(self).items() if name not in skipped}
        values |= {name: getattr(self, name) for name in ("mean", "std", "standard_error")}
        return to_plain(values | {"warnings": [asdict(warning) for warning in self.warnings]})

    def _lines(self) -> list[tuple[str, str]]:
        estimate, low, high = figures(self.estimate, self.low, self.high)
        kind = f"{self.level * 100:g}% interval" + ", approximate" * self.approximate
        lines = [
            (self.metric, f"{estimate}  ({kind}: {low} to {high})"),
            ("estimates", self.estimates),
            ("from", f"{self.protocol}{', pooled' * self.pooled}; interval by {self.method}"),
        ]
        if self.baseline is not None:
            lines.append(("constant guess", f"{self.baseline:.4g}"))
        if self.optimism is not None:
            best = f"{self.estimate + self.optimism:.4g} ({self.optimism:+.2g})"
            lines.append(("search's own best", f"{best}, which is not to be reported"))
        return lines + [("warning", str(warning)) for warning in self.warnings]


def prediction_frame(splits: Any, rows: Any, predicted: Any) -> pd.DataFrame:
    frame = pd.DataFrame({"split": splits, "row": rows})
    if predicted is not None:
        frame["prediction"] = predicted if np.ndim(predicted) == 1 else list(predicted)
    return frame
