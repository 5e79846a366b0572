"""Plots of out-of-fold predictions: ROC, precision-recall, calibration and residuals.

They take an evaluation, a comparison, or a job's result, so reports can use them as they are.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from kinfold._errors import InputError
from kinfold._types import Bools, Floats, Params
from kinfold.inference import Comparison, Comparisons, Evaluation, Evaluations
from kinfold.report._style import (
    BLUE,
    GREEN,
    GREY,
    MAX_POINTS,
    ORANGE,
    axes,
    labels,
    plain_numbers,
)
from kinfold.scoring import default_positive

_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "black")
_DASHES = ("-", "--")
_MOST_CURVES = len(_COLOURS) * len(_DASHES)
_GUIDE: Params = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}
_ROWS_PER_BIN, _MOST_BINS = 20, 10


class _Curve(NamedTuple):
    name: str
    is_positive: Bools
    scores: Floats
    n_rows: int  # repeats predict each row several times


def plot_roc(result: Any, positive: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the ROC curve of all the out-of-fold predictions together.

    Parameters
    ----------
    result : Evaluation, Evaluations, Comparison, Comparisons or a job's result
        A comparison gets a curve for each learner.
    positive : label, optional
        By default the metric's, or as in `evaluate`. With over two classes, each gets a curve.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.evaluate(kinfold.KNeighborsClassifier(), *load_iris(return_X_y=True))
    >>> kinfold.plot_roc(result).get_ylabel()
    'true positive rate (sensitivity)'
    """
    curves, ax = _curves(result, positive, margins_will_do=True), axes(ax)
    for number, curve in enumerate(curves):
        false, true, _ = roc_curve(curve.is_positive, curve.scores)
        ax.plot(false, true, **_line(number))
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(
        xlabel="false positive rate (1 − specificity)", ylabel="true positive rate (sensitivity)"
    )
    return _finish(ax, curves, "lower right")


def plot_precision_recall(result: Any, positive: Any = None, ax: Axes | None = None) -> Axes:
    """Plot precision against recall. The dotted line is the precision of guessing.

    Parameters
    ----------
    result, positive, ax
        As in `plot_roc`.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.evaluate(kinfold.KNeighborsClassifier(), *load_iris(return_X_y=True))
    >>> kinfold.plot_precision_recall(result, positive=2).get_ylabel()
    'precision'
    """
    curves, ax = _curves(result, positive, margins_will_do=True), axes(ax)
    for number, curve in enumerate(curves):
        precision, recall, _ = precision_recall_curve(curve.is_positive, curve.scores)
        precision[-1] = precision[-2]  # at no recall there is no precision, and 1 would flatter
        ax.plot(recall, precision, drawstyle="steps-post", **_line(number))
    if len(rates := {curve.is_positive.mean() for curve in curves}) == 1:
        ax.axhline(rates.pop(), **_GUIDE)
    ax.set(xlabel="recall (sensitivity)", ylabel="precision")
    return _finish(ax, curves, "lower left")


def plot_calibration(result: Any, positive: Any = None, ax: Axes | None = None) -> Axes:
    """Plot how often a class occurred against its predicted probability, in bins of equal size.

    Parameters
    ----------
    result, positive, ax
        As in `plot_roc`.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_iris
    >>> result = kinfold.evaluate(kinfold.KNeighborsClassifier(), *load_iris(return_X_y=True))
    >>> kinfold.plot_calibration(result).get_xlabel()
    'predicted probability'
    """
    curves, ax = _curves(result, positive, margins_will_do=False), axes(ax)
    for number, curve in enumerate(curves):
        points = _binned_means(curve.scores, curve.is_positive.astype(float), curve.n_rows)
        ax.plot(*points, marker="o", markersize=4, **_line(number))
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlabel="predicted probability", ylabel="observed frequency")
    return _finish(ax, curves, "upper left")


def plot_residuals(result: Any, ax: Axes | None = None) -> Axes:
    """Plot each row's error against its prediction, with the mean error along the way.

    Parameters
    ----------
    result : Evaluation, Evaluations or a job's result
        Of a regression with one target.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import kinfold
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> kinfold.plot_residuals(kinfold.evaluate(kinfold.KNeighborsRegressor(), X, y)).get_ylabel()
    'actual − predicted'
    """
    [evaluation, *others] = _by_learner(result).values()
    if others:
        raise InputError("Residuals are of one learner. Pass one of the comparison's evaluations.")
    if evaluation.actual is None or evaluation.classes or evaluation.actual[0].size > 1:
        raise InputError("Residuals need a regression with one target.")
    once, ax = ~evaluation.predictions["row"].duplicated().to_numpy(), axes(ax)
    predicted = np.ravel(evaluation.predictions["prediction"][once].tolist()).astype(float)
    errors = evaluation.actual[once].ravel().astype(float) - predicted
    shown = np.random.default_rng(0).permutation(len(errors))[:MAX_POINTS]
    alpha = 0.6 if len(shown) < 500 else 0.25
    ax.scatter(predicted[shown], errors[shown], 10, BLUE, alpha=alpha, lw=0, rasterized=True)
    ax.axhline(0, **_GUIDE)
    ax.plot(*_binned_means(predicted, errors, len(errors)), color=ORANGE, label="mean")
    ax.set(xlabel="predicted", ylabel="actual − predicted")
    plain_numbers(ax.xaxis)
    plain_numbers(ax.yaxis)
    ax.legend(frameon=False, fontsize=9)
    return ax


def _by_learner(result: Any) -> dict[str, Evaluation]:
    result = getattr(result, "evaluation", result)
    if isinstance(result, Comparisons):
        naming = (c for c in result.values() if c.evaluations[c.best].positive is not None)
        result = next(naming, result.first)
    elif isinstance(result, Evaluations):
        result = next((e for e in result.values() if e.positive is not None), result.first)
    if not isinstance(result, Comparison | Evaluation):
        raise InputError(f"Plot an evaluation or a comparison, not a {type(result).__name__}.")
    return result.evaluations if isinstance(result, Comparison) else {"": result}


def _curves(result: Any, positive: Any, margins_will_do: bool) -> list[_Curve]:
    curves = []
    positive = getattr(result, "positive", None) if positive is None else positive
    for learner, evaluation in _by_learner(result).items():
        scores = _class_scores(evaluation, margins_will_do)
        n_rows = evaluation.predictions["row"].nunique()
        for place in _shown_classes(evaluation, positive):
            name, column = list(evaluation.classes.items())[place]
            is_positive = np.ravel(evaluation.actual) == column  # type: ignore[arg-type]
            if is_positive.any():
                title = f"{learner}: {name}" if learner else str(name)
                curves.append(_Curve(title, is_positive, scores[:, place], n_rows))
    if not 0 < len(curves) <= _MOST_CURVES:
        raise InputError(f"That would be {len(curves)} curves. Name a tested class as `positive`.")
    return curves


def _class_scores(evaluation: Evaluation, margins_will_do: bool) -> Floats:
    if evaluation.margins is not None and margins_will_do:  # as the metric itself read them
        return np.column_stack([-evaluation.margins, evaluation.margins])
    if evaluation.probabilities is None:
        raise InputError(
            "This evaluation holds no probabilities. Evaluate a classifier that has predict_proba, "
            "with 'roc_auc' or 'neg_log_loss' among the metrics."
        )
    return evaluation.probabilities.to_numpy()


def _shown_classes(evaluation: Evaluation, positive: Any) -> list[int]:
    names = list(evaluation.classes)
    positive = evaluation.positive if positive is None else positive
    if positive is None and len(names) == 2:
        counts = [int(np.sum(evaluation.actual == c)) for c in evaluation.classes.values()]
        return [default_positive(names, counts)]
    if positive is None:
        return list(range(len(names)))
    if positive not in names:
        raise InputError(f"positive={positive!r} is not one of the classes {names}.")
    return [names.index(positive)]


def _binned_means(x: Floats, y: Floats, n_rows: int) -> tuple[Floats, Floats]:
    """Equal values of x stay in one bin."""
    n_bins = int(np.clip(n_rows // _ROWS_PER_BIN, 3, _MOST_BINS))
    edges = np.unique(np.quantile(x, np.linspace(0, 1, n_bins + 1)[1:-1]))
    sides = np.searchsorted(edges, x)
    if x.max() == edges[-1]:  # many certain predictions get a bin of their own
        sides[x == x.max()] += 1
    bins = np.unique(sides, return_inverse=True)[1]
    return np.bincount(bins, x) / np.bincount(bins), np.bincount(bins, y) / np.bincount(bins)


def _line(number: int) -> Params:
    dash, colour = divmod(number, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[dash]}


def _finish(ax: Axes, curves: list[_Curve], corner: Any) -> Axes:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    lines = [line for line in ax.get_lines() if line.get_color() != GREY][-len(curves) :]
    names = labels([curve.name for curve in curves], 40)
    for text in ax.legend(lines, names, loc=corner, frameon=False, fontsize=9).get_texts():
        text.set_parse_math(False)
    return ax
