"""The result of tuning a table, in the units that people read: losses are positive."""

from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from shlex import join
from typing import Any

import pandas as pd

from kinfold import __version__
from kinfold._caveat import Caveat
from kinfold._types import Array, Params
from kinfold.inference import Comparison, Evaluation, Printable, figures, to_plain
from kinfold.jobs._model import Model
from kinfold.jobs._options import TuneOptions
from kinfold.tables import Dataset

KNN = "k-NN"
_TITLES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
    "f1": "F1",
    "f1_macro": "macro F1",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
}
_FLAGS = {"skip_lines": "skip-line", "keep_lines": "keep-line", "types": "type", "n_jobs": "jobs"}


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Printable):
    """A tuned model and its honest score.

    Attributes
    ----------
    estimate, low, high : float
        By nested cross-validation. A loss is a positive number.
    scoring, task : str
    best_params : dict
    model : Model
    warnings : list
    curves : DataFrame
        Each setting of the grid, with its validation and training score in scikit-learn's sign.
    evaluation : Evaluation
        The nested cross-validation in full, in scikit-learn's sign.
    test : Evaluation or None
        With `test_size`, the model's score on the rows set aside.
    comparison : Comparison or None
    """

    scoring: str
    evaluation: Evaluation
    model: Model
    curves: pd.DataFrame
    warnings: list[Caveat]
    test: Evaluation | None
    comparison: Comparison | None
    n_rows: int
    _data: Dataset
    _options: TuneOptions

    @property
    def estimate(self) -> float:
        return self._shown(self.evaluation)[0]

    @property
    def low(self) -> float:
        return self._shown(self.evaluation)[1]

    @property
    def high(self) -> float:
        return self._shown(self.evaluation)[2]

    @property
    def task(self) -> str:
        return self._data.schema.task

    @property
    def best_params(self) -> Params:
        return self.model.params

    def predict(self, table: Any, **options: Any) -> Array:
        return self.model.predict(table, **options)

    @property
    def _sign(self) -> int:
        return -1 if self.evaluation.metric.startswith("neg_") else 1

    @property
    def _metric_title(self) -> str:
        averaged = (
            self.evaluation.metric in ("f1_macro", "roc_auc_ovr") and self.scoring != "f1_macro"
        )
        return "macro " * averaged + _TITLES.get(self.scoring, self.scoring.replace("_", " "))

    def _shown(self, result: Any) -> tuple[float, float, float]:
        """An estimate and its limits, with a loss made positive."""
        estimate, *limits = (
            self._sign * v + 0.0 for v in (result.estimate, result.low, result.high)
        )
        return estimate, min(limits), max(limits)

    def _numbers(self, result: Any) -> Params:
        return dict(zip(("estimate", "low", "high"), self._shown(result), strict=True))

    def _ranged(self, result: Any) -> str:
        return "{} ({} to {})".format(*figures(*self._shown(result)))

    def _settings(self) -> str:
        params = self.best_params
        width = f" with σ = {params['sigma']:.3g}" if "sigma" in params else ""
        weights = {"uniform": "equal", "distance": "inverse-distance", "gaussian": "Gaussian"}
        distance = params["metric"].capitalize().replace("Cosine", "cosine")
        weighting = f"{weights[params['weights']]} weights{width}"
        return f"k = {params['n_neighbors']}, {distance} distance, {weighting}"

    def _rivals(self) -> list[tuple[str, Evaluation, Any]]:
        """Each other model, with its difference from k-NN."""
        compared = self.comparison
        if compared is None:
            return []
        others = ((name, result) for name, result in compared.evaluations.items() if name != KNN)
        return [(name, result, compared.difference(name, KNN)) for name, result in others]

    def _command(self) -> str:
        """A command line that gives this result again."""
        words = ["kinfold", "tune" if self.comparison is None else "compare"]
        words += [self._data.facts.get("file", "DATA"), "--target", self._data.schema.target]
        defaults = TuneOptions()
        for option in fields(defaults):
            value = getattr(self._options, option.name)
            flag = "--" + _FLAGS.get(option.name, option.name.replace("_", "-"))
            if value == getattr(defaults, option.name) and option.name != "seed":
                continue
            if option.name in ("checkpoint", "scheduler"):  # they change no result
                continue
            if option.name == "header":
                words.append("--header" if value else "--no-header")
            elif option.name in ("k", "sigma"):
                words += [flag, ",".join(map(str, value))]
            elif isinstance(value, dict):
                words += [word for name, kind in value.items() for word in (flag, f"{name}={kind}")]
            else:
                for item in value if isinstance(value, tuple) else [value]:
                    words += [flag, "tab" if item == "\t" else str(item)]
        return join(words)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        result, data, sign = self.evaluation, self._data, self._sign
        compared = {
            name: self._numbers(other)
            | {"minus_knn": self._numbers(gap), "p_value": gap.p_value, "verdict": gap.verdict}
            for name, other, gap in self._rivals()
        }
        test = self.test and self._numbers(self.test) | {
            "n_rows": self.test.n_rows,
            "interval": self.test.method,
        }
        return to_plain(
            {
                "task": self.task,
                "task_reason": data.task_reason,
                "target": data.schema.target,
                "n_rows": self.n_rows,
                "n_rows_without_target": data.n_without_target,
                "scoring": self.scoring,
                **self._numbers(result),
                "level": result.level,
                "interval": result.method,
                "approximate": result.approximate,
                "estimates": result.estimates,
                "protocol": result.protocol,
                "baseline": None if result.baseline is None else sign * result.baseline,
                "best_params": self.best_params,
                "warnings": [asdict(warning) for warning in self.warnings],
                "test": test,
                "comparison": compared or None,
                "optimism": result.optimism,
                "pooled": result.pooled,
                "split_scores": sign * result.split_scores,
                "chosen_params": result.chosen_params,
                "route": result.route,
                "classes": data.schema.classes,
                "columns": [asdict(note) for note in data.notes],
                "reading": data.facts,
                "seed": self._options.seed,
                "command": self._command(),
                "versions": {"kinfold": __version__}
                | {name: version(name) for name in ("scikit-learn", "numpy", "numba", "pandas")},
            }
        )

    def _lines(self) -> list[tuple[str, str]]:
        result, data = self.evaluation, self._data
        rows = f"{self.n_rows:,}"
        if data.n_without_target:
            rows += f", after leaving out {data.n_without_target:,} with no target"
        lines = [
            ("Task", f"{self.task} of {data.schema.target} ({data.task_reason})"),
            ("Rows", rows),
        ]
        if facts := [
            f"{key} {value!r}" for key, value in data.facts.items() if key not in ("file", "format")
        ]:
            lines.append(("Read with", ", ".join(facts)))
        if classes := data.schema.classes:
            lines.append(("Classes", _some(list(map(str, classes)))))
        by_kind: dict[str, list[str]] = {}
        for note in data.notes:
            if note.role == "feature":
                heading = {"category": "Categories", "clock": "Times of day"}.get(
                    note.kind, f"{note.kind.capitalize()}s"
                )
                by_kind.setdefault(heading, []).append(note.name)
            elif note.role != "target":
                by_kind.setdefault(note.role.capitalize(), []).append(
                    note.name + f" ({note.note})" * bool(note.note)
                )
        lines += [(heading, _some(names)) for heading, names in by_kind.items()]

        estimate, low, high = figures(*self._shown(result))
        kind = f"{result.level * 100:g}% interval" + ", approximate" * result.approximate
        lines += [
            ("Chosen", self._settings()),
            (
                self._metric_title[0].upper() + self._metric_title[1:],
                f"{estimate}  ({kind}: {low} to {high})",
            ),
            ("From", f"{result.protocol}, by {result.route}"),
        ]
        if result.baseline is not None and self.comparison is None:
            lines.append(("Constant guess", figures(self._sign * result.baseline)[0]))
        if self.test is not None:
            lines.append(
                ("Test rows", f"{self._ranged(self.test)} on {self.test.n_rows:,} set aside")
            )
        for name, other, gap in self._rivals():
            verdict = gap.verdict + " than k-NN" * (gap.verdict != "inconclusive")
            lines.append(
                (
                    name.capitalize(),
                    f"{self._ranged(other)}; {verdict}: difference {self._ranged(gap)}, "
                    f"p = {gap.p_value:.2g}",
                )
            )
        return lines + [("Warning", str(warning)) for warning in self.warnings]
