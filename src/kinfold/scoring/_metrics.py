"""One record for each metric. Nothing else in Kinfold knows a metric by its name.

A scorer without a record gets no assumptions: no range, no sign and no shortcut.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from kinfold._types import Array, Floats
from kinfold.scoring import _tallies
from kinfold.scoring._tallies import SweepMetric, Truth

# What a split's test rows must hold.
Need: TypeAlias = Literal[
    "nothing",
    "two rows",
    "varied targets",
    "a positive",
    "a negative",
    "every class",
    "every class, trained on too",
]
# One number for each prediction of one candidate, or None if these targets allow none.
PerRow: TypeAlias = Callable[[Array, Truth], Floats | None]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """What is known of a metric. Scores have scikit-learn's sign: higher is better."""

    name: str  # scikit-learn's, where it has one
    title: str  # for people, and of the positive loss if `is_loss`
    is_loss: bool = False  # the score is minus a loss

    lowest: float = -np.inf
    highest: float = np.inf
    lowest_of_two_classes: float | None = None
    # A "shortfall" is a positive loss below `highest`, whose errors grow with its size.
    shape: Literal["rate", "shortfall", "plain"] = "plain"

    sweep: SweepMetric | None = None  # scores many candidates and splits at once
    ranks: bool = False  # reads `decision_function` where there is one
    row_scores: PerRow | None = None  # if the metric is their mean...
    rooted: bool = False  # ...or minus the root of minus their mean
    unbounded_losses: PerRow | None = None  # if one row can dominate the metric

    defined_with: Need = "nothing"  # without it, scikit-learn gives NaN or a stand-in
    sound_with: Need = "nothing"  # without it there is a number, but it measures something else
    # Each fold is judged against its own variance, so small or unlike folds are better pooled.
    relative_to_fold: bool = False
    # A fold's score is biased when the fold holds few rows of some class, so those are pooled.
    biased_when_rare: bool = False
    chooses_as: str = ""  # another metric, whose best model is this one's too
    has_positive: bool = False  # about one class of two
    # The best guess that ignores the features: for classes, the "mean" is their proportions.
    constant: Literal["mean", "median", "even odds"] = "mean"
    constant_can_be_perfect: bool = False  # so that failing to beat one says nothing
    miss_cost: float = 1.0  # how many false alarms a missed case counts as

    @property
    def sign(self) -> int:
        """A score times this is the number that people read."""
        return -1 if self.is_loss else 1

    @property
    def counts_hits(self) -> bool:
        """Whether it is the fraction of rows that are right."""
        return self.shape == "rate" and self.row_scores is not None


def _loss(name: str, title: str) -> Metric:
    return Metric(name=name, title=title, is_loss=True, highest=0, shape="shortfall")


def _rate(name: str, title: str) -> Metric:
    return Metric(name=name, title=title, lowest=0, highest=1, shape="rate")


def _skill(name: str, title: str) -> Metric:
    """One less the ratio of a loss to a constant's."""
    return Metric(
        name=name,
        title=title,
        highest=1,
        shape="shortfall",
        defined_with="two rows",
        sound_with="varied targets",
    )


def _row_loss(name: str, title: str, sweep: SweepMetric, losses: PerRow) -> Metric:
    scores = partial(_negated, losses)
    return replace(_loss(name, title), sweep=sweep, row_scores=scores, unbounded_losses=losses)


def _negated(losses: PerRow, predictions: Array, truth: Truth) -> Floats | None:
    found = losses(predictions, truth)
    return None if found is None else -found


def _absolute_errors(values: Floats, truth: Truth) -> Floats:
    return np.abs(values[..., 0] - truth.targets).mean(axis=1)


def _relative_errors(values: Floats, truth: Truth) -> Floats:
    return _tallies.relative_errors(values, truth)[..., 0].mean(axis=1)


def _squared_errors(values: Floats, truth: Truth) -> Floats:
    return ((values[..., 0] - truth.targets) ** 2).mean(axis=1)


def _squared_errors_of_one_output(values: Floats, truth: Truth) -> Floats | None:
    """RMSE of several outputs is a mean of roots, and so no function of one mean."""
    return _squared_errors(values, truth) if values.shape[1] == 1 else None


def _hits(winners: Array, truth: Truth) -> Floats:
    return (winners[:, 0] == truth.targets).astype(float)


def _log_losses(proba: Floats, truth: Truth) -> Floats:
    return _tallies.log_losses(proba, truth)[:, 0]


def _brier_losses(proba: Floats, truth: Truth) -> Floats:
    return _tallies.brier_losses(proba, truth)[:, 0]


def cost_metric(miss_cost: float) -> Metric:
    """The mean cost of the decisions between two classes, where a false alarm costs 1."""
    return replace(
        _loss("cost", "cost per row"),
        lowest=-max(miss_cost, 1),
        sweep=_tallies.cost(miss_cost),
        row_scores=partial(_negated, partial(_costs, miss_cost)),
        miss_cost=miss_cost,
    )


def _costs(miss_cost: float, winners: Array, truth: Truth) -> Floats:
    return _tallies.costs(miss_cost, winners, truth)[:, 0]


def _of_values() -> Iterator[Metric]:
    yield _row_loss("neg_mean_squared_error", "MSE", _tallies.MSE, _squared_errors)
    rmse = _row_loss(
        "neg_root_mean_squared_error", "RMSE", _tallies.RMSE, _squared_errors_of_one_output
    )
    yield replace(rmse, rooted=True, chooses_as="neg_mean_squared_error")
    mae = _row_loss("neg_mean_absolute_error", "MAE", _tallies.MAE, _absolute_errors)
    yield replace(mae, constant="median")
    yield replace(
        _skill("r2", "R²"),
        sweep=_tallies.R2,
        unbounded_losses=_squared_errors,
        relative_to_fold=True,
        chooses_as="neg_mean_squared_error",
    )
    yield _skill("explained_variance", "explained variance")
    for metric in (
        _skill("d2_absolute_error_score", "D² of absolute error"),
        _loss("neg_median_absolute_error", "median absolute error"),
        _row_loss("neg_mean_absolute_percentage_error", "MAPE", _tallies.MAPE, _relative_errors),
    ):
        yield replace(metric, constant="median")
    yield _loss("neg_max_error", "largest error")
    yield _loss("neg_mean_gamma_deviance", "gamma deviance")
    yield _loss("neg_mean_poisson_deviance", "Poisson deviance")
    yield _loss("neg_mean_squared_log_error", "MSLE")
    yield _loss("neg_root_mean_squared_log_error", "RMSLE")


def _of_one_class() -> Iterator[Metric]:
    def of_positive(name: str, title: str, sweep: SweepMetric | None) -> Metric:
        return replace(
            _rate(name, title),
            sweep=sweep,
            has_positive=True,
            defined_with="a positive",
            sound_with="every class",
            biased_when_rare=True,
        )

    yield of_positive("f1", "F1", _tallies.F1)
    yield of_positive("jaccard", "Jaccard index", None)
    yield of_positive("precision", "precision", _tallies.PRECISION)
    recall = replace(
        of_positive("recall", "recall", _tallies.RECALL),
        sound_with="a positive",
        biased_when_rare=False,
        constant_can_be_perfect=True,
    )
    yield recall
    yield replace(recall, name="sensitivity", title="sensitivity", chooses_as="recall")
    yield replace(
        recall,
        name="specificity",
        title="specificity",
        sweep=_tallies.SPECIFICITY,
        defined_with="a negative",
        sound_with="a negative",
    )
    yield replace(
        of_positive("average_precision", "average precision", _tallies.AVERAGE_PRECISION),
        ranks=True,
        defined_with="every class, trained on too",
        constant="even odds",
    )


def _of_labels() -> Iterator[Metric]:
    def by_class(metric: Metric, sweep: SweepMetric | None = None, biased: bool = True) -> Metric:
        return replace(
            metric,
            sweep=sweep,
            defined_with="two rows",
            sound_with="every class",
            biased_when_rare=biased,
        )

    for name, title in (("accuracy", "accuracy"), ("f1_micro", "micro F1")):
        yield replace(
            _rate(name, title), sweep=_tallies.ACCURACY, row_scores=_hits, chooses_as="accuracy"
        )
    yield by_class(
        _rate("balanced_accuracy", "balanced accuracy"), _tallies.BALANCED_ACCURACY, biased=False
    )
    yield by_class(_rate("f1_macro", "macro F1"), _tallies.F1_MACRO)
    yield by_class(_rate("f1_weighted", "weighted F1"), _tallies.F1_WEIGHTED)
    yield _rate("f1_samples", "F1 by row")
    for name, title in (("precision",) * 2, ("recall",) * 2, ("jaccard", "Jaccard index")):
        yield by_class(_rate(f"{name}_macro", f"macro {title}"), biased=name != "recall")
        yield by_class(_rate(f"{name}_weighted", f"weighted {title}"), biased=name != "recall")
        yield _rate(f"{name}_micro", f"micro {title}")
        yield _rate(f"{name}_samples", f"{title} by row")
    matthews = Metric(name="matthews_corrcoef", title="Matthews' coefficient", lowest=-1, highest=1)
    yield by_class(matthews, _tallies.MATTHEWS)
    for ratio in (
        Metric(name="positive_likelihood_ratio", title="positive likelihood ratio", lowest=0),
        _loss("neg_negative_likelihood_ratio", "negative likelihood ratio"),
    ):
        yield replace(ratio, defined_with="every class, trained on too")


def _of_probabilities() -> Iterator[Metric]:
    def of_all_classes(metric: Metric) -> Metric:
        return replace(metric, defined_with="every class, trained on too", sound_with="every class")

    def auc(name: str, title: str, sweep: SweepMetric | None = None) -> Metric:
        # Pooled, the small differences between splits' proportions would rank the rows.
        return replace(of_all_classes(_rate(name, title)), sweep=sweep, constant="even odds")

    yield _row_loss("neg_log_loss", "log loss", _tallies.LOG_LOSS, _log_losses)
    brier = _row_loss("neg_brier_score", "Brier score", _tallies.BRIER, _brier_losses)
    yield replace(brier, lowest=-2, lowest_of_two_classes=-1, unbounded_losses=None)
    yield replace(auc("roc_auc", "ROC AUC", _tallies.AUC), ranks=True)
    yield auc("roc_auc_ovr", "macro ROC AUC", _tallies.AUC_MACRO)
    yield auc("roc_auc_ovr_weighted", "weighted ROC AUC", _tallies.AUC_WEIGHTED)
    yield auc("roc_auc_ovo", "one-against-one ROC AUC")
    yield auc("roc_auc_ovo_weighted", "weighted one-against-one ROC AUC")
    yield of_all_classes(_rate("top_k_accuracy", "top-2 accuracy"))
    yield of_all_classes(_skill("d2_brier_score", "D² of the Brier score"))
    yield of_all_classes(_skill("d2_log_loss_score", "D² of log loss"))


def _of_clusters() -> Iterator[Metric]:
    for name, title, lowest in (
        ("adjusted_mutual_info_score", "adjusted mutual information", -1),
        ("adjusted_rand_score", "adjusted Rand index", -1),
        ("completeness_score", "completeness", 0),
        ("fowlkes_mallows_score", "Fowlkes-Mallows index", 0),
        ("homogeneity_score", "homogeneity", 0),
        ("normalized_mutual_info_score", "normalised mutual information", 0),
        ("rand_score", "Rand index", 0),
        ("v_measure_score", "V-measure", 0),
    ):
        yield Metric(name=name, title=title, lowest=lowest, highest=1)
    yield Metric(name="mutual_info_score", title="mutual information", lowest=0)


METRICS: dict[str, Metric] = {
    metric.name: metric
    for kind in (_of_values, _of_one_class, _of_labels, _of_probabilities, _of_clusters)
    for metric in kind()
}
