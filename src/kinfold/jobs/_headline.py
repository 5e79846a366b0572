"""A result in plain words."""

from kinfold.inference import Evaluation, figures
from kinfold.jobs._result import Result


def score_headline(result: Result) -> tuple[str, str]:
    """The claim, and the sentences that qualify it."""
    metric, target = result.job.metric, result.model.target
    target = f"column {target}" if target.isdigit() else target
    values, baseline = (result.estimate, result.low, result.high), result.baseline
    if metric.record.counts_hits:
        estimate, low, high, guess = (f"{value:.1%}" for value in (*values, baseline or 0))
        claim = f"correctly about {estimate} of the time"
    else:
        estimate, low, high, guess = *figures(*values), *figures(baseline or 0)
        kind = "typical error" if metric.name in ("rmse", "mae") else "score"
        claim = f"with a {kind} ({metric.title}) of about {estimate}"
    detail = f"With {confidence(result.evaluation)}, the true figure is between {low} and {high}."
    if baseline is not None:
        detail += f" A constant guess gets {guess}."
    return f"On {new_rows(result.evaluation)}, the model predicts {target} {claim}.", detail


def new_rows(evaluation: Evaluation) -> str:
    return "later rows" if evaluation.approximate else f"new {evaluation.unit}s"


def confidence(evaluation: Evaluation) -> str:
    level = f"{evaluation.level * 100:g}% confidence"
    return f"roughly {level}" if evaluation.approximate else level
