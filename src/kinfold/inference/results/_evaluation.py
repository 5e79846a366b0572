"""The result of an evaluation, and its record of what was run."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import sklearn
from sklearn.pipeline import Pipeline

from kinfold import __version__
from kinfold._caveat import Caveat
from kinfold._types import Array, Estimator, Floats, Params
from kinfold.inference._design import ForwardFolds, ShuffledFolds
from kinfold.inference._predictions import KeptPredictions
from kinfold.inference.results._printing import Printable, decimals_for, figures, listed, to_plain
from kinfold.scoring import Criterion
from kinfold.search import OtherFolds, is_search

_Result = TypeVar("_Result", bound=Printable)
_NOT_JSON = {"predictions", "actual", "classes", "probabilities", "margins", "model", "procedure"}


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What was run, for the methods paragraph. It holds no fitted model and no data."""

    model: str
    tuning: str | None = None  # how a search chose its settings
    splits: str = ""
    seed: int
    held_out: bool = False  # one fitted model, and no cross-validation
    forward: bool = False
    n_groups: int | None = None
    scores_groups: bool = False
    stratified: bool = False
    software: str = f"Kinfold {__version__} and scikit-learn {sklearn.__version__}"


def name_model(estimator: Estimator) -> str:
    if is_search(estimator):
        return name_model(estimator.estimator)
    if not isinstance(estimator, Pipeline):
        return type(estimator).__name__
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return ", then ".join(map(name_model, steps))


def describe_tuning(search: Estimator, tried: list[Params], tuned: Criterion | None) -> str:
    names = dict.fromkeys(name.rpartition("__")[2] for params in tried for name in params)
    text = f"{type(search).__name__} chose {listed(list(names) or ['the settings'])}"
    if tried:
        text += f" from {len({repr(params) for params in tried}):,} candidates"
    if tuned is not None and not (tuned.is_default and tuned.metric is None):
        text += f" by {tuned.metric.title if tuned.metric else tuned.title}"
    if callable(search.refit):
        text += f" with the rule {getattr(search.refit, '__name__', type(search.refit).__name__)}"
    return f"{text}, using {_describe_splitter(search.cv)}"


def _describe_splitter(cv: Estimator) -> str:
    if cv is None or isinstance(cv, int):
        return f"{cv or 5}-fold cross-validation"
    if isinstance(cv, ShuffledFolds):
        return f"{cv.n_folds}-fold cross-validation"
    if isinstance(cv, ForwardFolds):
        return "forward splits in time"
    if isinstance(cv, OtherFolds):
        return "the other outer folds"
    if hasattr(cv, "split"):
        count = getattr(cv, "n_splits", None)
        return type(cv).__name__ + (f" with {count} splits" if count else "")
    return "fixed validation rows"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Printable):
    """A score with its interval. Scores keep scikit-learn's sign: higher is better.

    Attributes
    ----------
    estimate, low, high, level : float
    metric : str
        The scorer's name.
    title : str
        The metric's name for people. If `is_loss`, it names minus the score.
    is_loss : bool
    positive : label or None
        The class that the metric is about, if it is about one.
    method : str
        The interval's name, as `interval=` takes it.
    estimates : str
        What the interval is about, in words.
    approximate : bool
        Whether the interval may cover less often than `level`: in time order, with a rare class,
        for F1 and its like over groups, or for R² averaged over small folds.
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
        Columns `split`, `row` and `prediction`, for rows that the model had not seen. With
        `score_by="group"`, `row` is a group's place among the sorted groups.
    actual : ndarray or None
        The true target of each line of `predictions`.
    classes : dict
        For a classifier, each class's name and the value that stands for it in `actual`. They
        differ only in the results of `train` and `tune`.
    probabilities : DataFrame or None
        For each line of `predictions`, a column for each class, if the model gives them.
    margins : ndarray or None
        Likewise `decision_function`, for two classes, if the metric read it.
    chosen_params : list of dict
        For a search, each split's winner.
    optimism : float or None
        For a search, how far its own best score exceeded `estimate`.
    warnings : list
        Each has a `code` and a `message`.
    route, route_reason : str
    model : estimator or None
        The fitted model that was scored, if there is just one.
    procedure : object
        What was run, as `methods_paragraph` words it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, evaluate
    >>> result = evaluate(KNeighborsClassifier(), *load_iris(return_X_y=True), cv=5)
    >>> result.protocol, result.probabilities.shape
    ('5-fold cross-validation', (150, 3))
    """

    estimate: float
    low: float
    high: float
    level: float
    metric: str
    title: str = ""
    is_loss: bool = False
    positive: Any = None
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
    actual: Array | None = None
    classes: dict[Any, Any] = field(default_factory=dict)
    probabilities: pd.DataFrame | None = None
    margins: Floats | None = None
    chosen_params: list[Params] = field(default_factory=list)
    optimism: float | None = None
    warnings: list[Caveat] = field(default_factory=list)
    route: str = ""
    route_reason: str = ""
    model: Estimator = None
    procedure: Procedure | None = None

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
        """Everything but the predictions and the model, in types that JSON holds."""
        values = {name: value for name, value in vars(self).items() if name not in _NOT_JSON}
        values |= {name: getattr(self, name) for name in ("mean", "std", "standard_error")}
        return to_plain(values | {"warnings": [asdict(warning) for warning in self.warnings]})

    def _lines(self) -> list[tuple[str, str]]:
        lines = [(self._heading(self.metric), self._headline()), ("estimates", self.estimates)]
        lines.append(("from", f"{self.protocol}{self._how()}"))
        if self.baseline is not None:
            lines.append(("constant guess", f"{self.baseline:.4g}"))
        if self.optimism is not None:
            best = f"{self.estimate + self.optimism:.4g} ({self.optimism:+.2g})"
            lines.append(("search's own best", f"{best}, which is not to be reported"))
        return lines + [("warning", str(warning)) for warning in self.warnings]

    def _heading(self, name: str) -> str:
        return name if self.positive is None else f"{name} for {self.positive!r}"

    def _kind(self) -> str:
        return f"{self.level * 100:g}% interval" + (", approximate" if self.approximate else "")

    def _headline(self) -> str:
        estimate, low, high = figures(self.estimate, self.low, self.high)
        return f"{estimate}  ({self._kind()}: {low} to {high})"

    def _how(self) -> str:
        return f"{', pooled' if self.pooled else ''}; interval by {self.method}"


class ByMetric(Printable, Mapping[str, _Result]):
    """One result for each metric of one run."""

    def __init__(self, results: dict[str, _Result]) -> None:
        self._results = results

    def __getitem__(self, metric: str) -> _Result:
        if metric not in self._results:
            raise KeyError(f"{metric!r} was not measured. The metrics are {list(self)}.")
        return self._results[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def first(self) -> _Result:
        """The result for the first metric, or the only one."""
        return next(iter(self._results.values()))

    @property
    def warnings(self) -> list[Caveat]:
        return distinct_warnings(self)

    def to_dict(self) -> dict[str, Any]:
        return {name: result.to_dict() for name, result in self.items()}


class Evaluations(ByMetric[Evaluation]):
    """A mapping from each metric's name to its `Evaluation`, all from the same predictions.

    Attributes
    ----------
    first : Evaluation
    warnings : list
        Those of all the metrics, each once.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, evaluate
    >>> X, y = load_iris(return_X_y=True)
    >>> results = evaluate(KNeighborsClassifier(), X, y, scoring=["accuracy", "f1_macro"])
    >>> results.to_frame().index.tolist(), results["f1_macro"].title
    (['accuracy', 'f1_macro'], 'macro F1')
    """

    def to_frame(self) -> pd.DataFrame:
        """One row for each metric."""
        columns = ("estimate", "low", "high", "baseline", "method", "pooled", "approximate")
        rows = [{name: getattr(result, name) for name in columns} for result in self.values()]
        return pd.DataFrame(rows, index=pd.Index(list(self), name="metric"))

    def _lines(self) -> list[tuple[str, str]]:
        lines = [(r._heading(name), r._headline() + r._how()) for name, r in self.items()]
        lines += [("estimates", self.first.estimates), ("from", self.first.protocol)]
        return lines + warning_lines(self)


def distinct_warnings(results: Mapping[str, Any]) -> list[Caveat]:
    return list(dict.fromkeys(w for result in results.values() for w in result.warnings))


def shared_decimals(results: Mapping[str, Evaluation]) -> int:
    """One precision for all the scores and their differences, so that the figures add up."""
    return max(decimals_for(e.estimate, e.low, e.high) for e in results.values())


def warning_lines(results: Mapping[str, Evaluation]) -> list[tuple[str, str]]:
    """Each warning once, with the names of the results that have it, unless all do."""
    lines = []
    for warning in distinct_warnings(results):
        names = [str(name) for name, result in results.items() if warning in result.warnings]
        whose = "" if len(names) == len(results) else f"({', '.join(names)}) "
        lines.append(("warning", f"{whose}{warning}"))
    return lines


def about_metric(criterion: Criterion, class_names: Any = ()) -> Params:
    """An `Evaluation`'s fields that say what was measured."""
    metric, positive = criterion.metric, None
    if metric is not None and metric.has_positive:
        positive = class_names[criterion.positive] if class_names else criterion.positive
    return {
        "metric": criterion.title,
        "title": criterion.title if metric is None else metric.title,
        "is_loss": metric is not None and metric.is_loss,
        "positive": positive,
    }


def about_predictions(predictions: KeptPredictions, class_names: Any = ()) -> Params:
    """An `Evaluation`'s fields that hold its predictions."""
    fields: Params = {"predictions": predictions.frame()}
    responses, y = predictions.responses, predictions.problem.y
    if np.ndim(y):
        fields["actual"] = np.asarray(y)[predictions.rows]
    if predictions.encoded is not None:
        classes = predictions.encoded[0]
        values = classes.tolist()
        fields["classes"] = {class_names[v] if class_names else v: v for v in values}
        if np.shape(responses.get("predict_proba", ()))[1:] == classes.shape:
            fields["probabilities"] = pd.DataFrame(
                responses["predict_proba"], columns=list(fields["classes"])
            )
        if np.ndim(responses.get("decision_function", 0)) == 1:
            fields["margins"] = responses["decision_function"]
    return fields
