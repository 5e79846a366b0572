"""The result of `train`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from kinfold._types import Params
from kinfold.blend import loss_title
from kinfold.inference import Evaluation, figures, percent, to_plain
from kinfold.jobs.results import _result as text
from kinfold.jobs.results._effects import Effect
from kinfold.jobs.results._forecasts import Forecasts
from kinfold.jobs.results._headline import (
    cost_sentence,
    coverage_sentence,
    decision_sentences,
    lift_sentence,
    range_promise,
    subgroup_score,
    weak_spot_sentence,
)
from kinfold.jobs.results._out_of_fold import Counts, Coverage, lift_of, worst_of
from kinfold.jobs.results._result import Result, common_keys
from kinfold.jobs.results._subgroups import WeakSpot
from kinfold.jobs.results._words import telling_words

_COLUMNS_PRINTED = 8


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Trained(Result):
    """The best model for a table, and how good it is, as `kinfold.train` returns them.

    Every figure comes from rows that had no part in fitting or choosing what predicted them.

    Attributes
    ----------
    estimate, low, high : float
        The score by nested cross-validation, and its interval. A loss is a positive number.
    baseline : float or None
        The score of a constant guess or, for series, of the best naive forecast.
    scoring, task : str
    n_rows : int
    model : Model
        Fitted on all the rows, except any that `test_size` set aside.
    best_params : dict
        For each family in the model, its share and its settings.
    description : str
        The shares in words.
    metrics : DataFrame
        The usual metrics by name, each with its `estimate`, `low`, `high` and `baseline`.
    families : DataFrame
        Each `family`, its `share` and `settings`, and its own `estimate`, `low` and `high`.
        `minus_blend`, with its `_low` and `_high`, is the paired difference by `sharp_t`.
    family_scoring : {"rmse", "brier"}
        The metric of `families`.
    importance : DataFrame
        For each `column`, most important first, the rise in RMSE or log loss when it is shuffled:
        `estimate`, `low` and `high`. A column is shown to matter if `low` is above 0.
    importance_loss : {"RMSE", "log loss"}
    effects : list
        For up to six columns that matter: the `feature`, some of its `values`, and for the
        held-out rows that have each, the `means` of the predictions and the `actual` ones.
    words : DataFrame
        For each text `column` that matters, the common words that `push` most `towards` a class,
        or towards "higher" or "lower". They are shown here and in the report, and never saved.
    predictions : DataFrame
        Out of fold: `line`, `split`, `actual` and `prediction`, with ranges or probabilities,
        and any weights and identifiers. It has a pandas table's index.
    worst_rows : DataFrame
        The ten of those that were predicted worst.
    subgroups : DataFrame
        With `by`: each `column` and `value`, with `n_rows`, `estimate`, `low` and `high`, and
        whether it is clearly `worse` than all the rows.
    weak_spot : object or None
        The same search, among the five most important columns: the `column` and `value` of the
        worst subgroup, its `estimate` and the `overall` one, by a plain `scoring`.
    median_error, median_percent_error : float
        For numbers. The second is a fraction, and None unless the target is always positive.
    lift : DataFrame or None
        With two classes, for the `top` fractions of the rows by probability: their `hit_rate`,
        their fraction of all the `cases`, and the `lift` over chance.
    ranges : object or None
        For numbers, how the 90% ranges did: `covered`, `covered_by_quarter`, `mean_width`,
        `median_width` and `max_width`.
    positive : label or None
    threshold : float or None
        With two classes, the one to be found, and the probability from which it is predicted.
    counts : object or None
        With two classes: `found`, `missed`, `false_alarms` and `cleared`.
    forecasts : object or None
        For series: the `horizon`, the columns that are taken as `known_in_advance`, the naive
        forecasts' scores as `baselines`, the `verdict` against the best, and the errors `by_ahead`.
    plan : dict
        The `model`, `folds`, `haste` and `max_rows` that repeat this run, the `time_limit` that
        they were chosen for, and what was `given_up`.
    warnings : list of Caveat
    evaluation : Evaluation
    evaluations : dict of Evaluation
        The score, and each of `metrics`, in full and in scikit-learn's sign.
    test : Evaluation or None
        With `test_size`, the model's score on the rows set aside.
    permutation : PermutationTest or None
        With `permutations`, in scikit-learn's sign.

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> result = kinfold.train(load_diabetes(as_frame=True).frame, "target", model="linear")
    >>> result.metrics.index.tolist(), result.high < result.baseline
    (['rmse', 'mae', 'r2', 'mape'], True)
    """

    evaluations: dict[str, Evaluation]
    families: pd.DataFrame
    family_scoring: str
    importance: pd.DataFrame
    effects: list[Effect]
    subgroups: pd.DataFrame
    weak_spot: WeakSpot | None
    predictions: pd.DataFrame
    ranges: Coverage | None
    counts: Counts | None
    forecasts: Forecasts | None
    plan: Params = field(default_factory=dict)

    @property
    def baseline(self) -> float | None:
        return self._baseline(self.scoring)

    def _baseline(self, name: str) -> float | None:
        score = self.evaluations[name].baseline
        if self.forecasts:
            score = self.forecasts.best_scores[name]
        return None if score is None else self.job.metric_named(name).sign * score

    @cached_property
    def _next_forecast(self) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore"):  # they are for whoever uses the forecast
            return self.model.forecast()

    @property
    def threshold(self) -> float | None:
        return self.model.threshold

    @property
    def lift(self) -> pd.DataFrame | None:
        return None if self.counts is None else lift_of(self.predictions, self.positive)

    @property
    def worst_rows(self) -> pd.DataFrame:
        return worst_of(self.predictions, self.model.classes)

    @property
    def importance_loss(self) -> str:
        return loss_title(len(self.model.classes))

    @property
    def words(self) -> pd.DataFrame:
        return telling_words(self.model._blend, self.job.data, self.importance)

    @property
    def metrics(self) -> pd.DataFrame:
        rows = {}
        for name, evaluation in self.evaluations.items():
            score = self.job.metric_named(name).to_dict(evaluation)
            rows[name] = score | {"baseline": self._baseline(name)}
        return pd.DataFrame.from_dict(rows, orient="index", dtype=float)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, in types that JSON holds."""
        own = {
            "comparison": None,
            "optimism": None,
            "metrics": self.metrics.to_dict("index"),
            "families": self.families.to_dict("records"),
            "family_scoring": self.family_scoring,
            "importance": self.importance.to_dict("records"),
            "importance_loss": self.importance_loss,
            "plan": self.plan,
            "forecasts": self.forecasts and self.forecasts.to_dict(),
            "holds_rows": self.model.holds_rows,
            "threshold": self.threshold,
            "counts": self.counts and asdict(self.counts),
            "ranges": self.ranges and asdict(self.ranges),
            "median_error": None if self.model.classes else self.median_error,
            "median_percent_error": self.median_percent_error,
            "lift": None if self.lift is None else self.lift.to_dict("records"),
            "subgroups": self.subgroups.to_dict("records"),
            "weak_spot": self.weak_spot and asdict(self.weak_spot),
            "worst_rows": self.worst_rows.to_dict("records"),
        }
        libraries = ("lightgbm",) if "boosting" in self.best_params else ()
        return to_plain(common_keys(self, libraries) | own)

    def _lines(self) -> list[text.Line]:
        held = f"{'the' if self.model.holds_rows else 'no'} training rows"
        if forecasts := self.forecasts:
            held = forecasts.held_in_file(self.model.holds_rows)
        return [
            *text.table_lines(self),
            *([("Forecast", forecasts.scope_sentence(self.job))] if forecasts else []),
            ("Model", self.description),
            ("Model file", f"holds {held}"),
            *self._time_lines(),
            *self._decision_lines(),
            text.score_line(self),
            ("From", self.evaluation.protocol),
            *(forecasts.lines(self.evaluation) if forecasts else text.baseline_lines(self)),
            *text.further_evidence_lines(self),
            *self._error_lines(),
            *self._range_lines(),
            ("What matters", self._columns_that_matter()),
            *self._subgroup_lines(),
            *text.warning_lines(self),
        ]

    def _time_lines(self) -> Iterator[text.Line]:
        given_up, limit = "; ".join(self.plan["given_up"]), self.plan["time_limit"]
        if limit is not None:
            yield "Time limit", f"{limit:g} s, with {given_up or 'nothing given up'}"
        elif given_up:
            yield "To save time", given_up

    def _decision_lines(self) -> Iterator[text.Line]:
        if self.counts is not None:
            yield from zip(
                ("Finds", "False alarms"),
                decision_sentences(self, self.counts),
                strict=True,
            )
            if self.job.miss_cost:
                yield "Cost", cost_sentence(self, self.counts)
            yield "Threshold", f"a probability of {self.threshold:.3g} or more"

    def _error_lines(self) -> Iterator[text.Line]:
        if self.lift is not None:
            yield "Top tenth", lift_sentence(self, self.lift)
        if self.median_percent_error is not None and "mape" in self.evaluations:
            mean, middle = self.metrics.loc["mape", "estimate"], self.median_percent_error
            yield "Percent error", f"{percent(mean)} on average; half are under {percent(middle)}"

    def _subgroup_lines(self) -> Iterator[text.Line]:
        for column, rows in self.subgroups.groupby("column", sort=False):
            for place, row in enumerate(rows.itertuples()):
                remark = ", clearly worse than the whole" * row.worse
                score = f"{subgroup_score(row)} on {row.n_rows:,} rows{remark}"
                yield "" if place else f"By {column}", f"{row.value}: {score}"
        if self.weak_spot is not None:
            yield "Weakest", weak_spot_sentence(self.weak_spot)

    def _range_lines(self) -> Iterator[text.Line]:
        if self.ranges is not None:
            promise = range_promise(self.job)
            sentence = coverage_sentence(self.ranges)
            yield "Ranges", f"{sentence} {promise}" if promise else sentence

    def _columns_that_matter(self) -> str:
        shown = self.importance[self.importance["low"] > 0]
        if shown.empty:
            return "no single column is shown to"
        names = [f"{row.column} (+{figures(row.estimate)[0]})" for row in shown.itertuples()]
        loss = self.importance_loss
        return f"{text.some(names, _COLUMNS_PRINTED)}; by the rise in {loss} when shuffled"
