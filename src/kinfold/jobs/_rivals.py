"""The other models of `compare`, each beside k-NN in figures that add up."""

from collections.abc import Iterator
from dataclasses import dataclass

from kinfold._caveat import Caveat
from kinfold._errors import in_callers_terms
from kinfold.inference import Comparison, Difference, Evaluation, decimals_for, figures, listed
from kinfold.jobs._shown import ShownMetric

KNN = "k-NN"
_SMALL_LOSS, _SMALL_SCORE = 0.05, 0.02  # a gap as a fraction of k-NN's loss; or in the score


@dataclass(frozen=True)
class Rival:
    name: str
    evaluation: Evaluation
    gap: Difference  # from k-NN
    score_text: str
    gap_text: str


def lay_out(comparison: Comparison, metric: ShownMetric) -> tuple[str, list[Rival]]:
    """k-NN's figures and its rivals', all with the decimals of the most precise among them."""
    scores = {name: metric.values(result) for name, result in comparison.evaluations.items()}
    decimals = max(decimals_for(*values) for values in scores.values())

    def ranged(*values: float) -> str:
        return "{} ({} to {})".format(*figures(*values, decimals=decimals))

    rivals = []
    for name in (name for name in scores if name != KNN):
        gap = comparison.difference(name, KNN)
        _, low, high = metric.values(gap)
        # The difference of the printed figures, which the rounded difference can miss by a digit.
        printed = round(scores[name][0], decimals) - round(scores[KNN][0], decimals)
        rival = Rival(
            name=name,
            evaluation=comparison.evaluations[name],
            gap=gap,
            score_text=ranged(*scores[name]),
            gap_text=ranged(printed, min(low, printed), max(high, printed)),
        )
        rivals.append(rival)
    return ranged(*scores[KNN]), rivals


def outperformed(comparison: Comparison, metric: ShownMetric) -> Iterator[Caveat]:
    better = [rival for rival in lay_out(comparison, metric)[1] if rival.gap.verdict == "better"]
    if not better:
        return
    best = max(better, key=lambda rival: rival.gap.estimate)
    if metric.record.is_loss:
        gap = best.gap.estimate / -comparison.evaluations[KNN].estimate
        small, size = gap < _SMALL_LOSS, f"{gap:.1%} lower"
    else:
        gap = best.gap.estimate
        small, size = gap < _SMALL_SCORE, f"{figures(gap)[0]} higher"
    names = listed([rival.name for rival in better])
    whose = f"the {metric.title} of {best.name}" if len(better) > 1 else f"its {metric.title}"
    train = in_callers_terms(command="`kinfold train`", python="kinfold.train")
    yield Caveat(
        "knn_outperformed",
        f"{names.capitalize()} did {'a little' if small else 'clearly'} better than k-NN: "
        f"{whose} is {size}. {train} blends several kinds of model, and saves the blend.",
    )
