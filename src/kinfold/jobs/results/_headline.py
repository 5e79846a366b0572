"""A result in plain words."""

from kinfold.inference import Evaluation, decimals_for, figures
from kinfold.jobs._job import Job
from kinfold.jobs.results._out_of_fold import Counts, Coverage
from kinfold.jobs.results._result import Result
from kinfold.tables import as_text


def score_headline(result: Result) -> tuple[str, str]:
    """The claim, and the sentences that qualify it."""
    metric, target = result.job.metric, _target(result)
    values, baseline = (result.estimate, result.low, result.high), result.baseline
    if metric.record.counts_hits:
        estimate, low, high, guess = (f"{value:.1%}" for value in (*values, baseline or 0))
        claim = f"correctly about {estimate} of the time"
    else:
        estimate, low, high, guess = figures(*values, baseline or 0, decimals=decimals_for(*values))
        kind = "typical error" if metric.name in ("rmse", "mae") else "score"
        claim = f"with a {kind} ({metric.title}) of about {estimate}"
    detail = f"With {confidence(result.evaluation)}, the true figure is between {low} and {high}."
    if baseline is not None:
        detail += f" A constant guess gets {guess}."
    return f"On {new_rows(result.evaluation)}, the model predicts {target} {claim}.", detail


def new_rows(evaluation: Evaluation) -> str:
    forward = evaluation.procedure is not None and evaluation.procedure.forward
    return "later rows" if forward else f"new {evaluation.unit}s"


def confidence(evaluation: Evaluation) -> str:
    level = f"{evaluation.level * 100:g}% confidence"
    return f"roughly {level}" if evaluation.approximate else level


def decision_sentences(result: Result, counts: Counts) -> tuple[str, str]:
    """How many cases are found, and how many alarms are false."""
    found = f"{counts.found:,} of the {counts.cases:,} rows where {_case(result)}"
    if counts.cases:
        found += f" ({counts.found / counts.cases:.0%})"
    flagged = f"{counts.flagged / counts.n_rows:.0%} of all rows were flagged"
    return found, f"{counts.false_alarms:,} of {counts.flagged:,} alarms; {flagged}"


def decision_headline(
    result: Result, counts: Counts, sensitivity: Evaluation | None
) -> tuple[str, str]:
    found, flagged = counts.found / max(counts.cases, 1), counts.flagged / counts.n_rows
    claim = (
        f"On {new_rows(result.evaluation)}, the model finds {found:.0%} of the cases where "
        f"{_case(result)}, by flagging {flagged:.0%} of the rows."
    )
    detail = (
        f"It found {counts.found:,} of {counts.cases:,} cases and missed {counts.missed:,}. Of the "
        f"{counts.flagged:,} rows that it flagged, {counts.false_alarms:,} were false alarms."
    )
    if sensitivity is not None:
        detail += (
            f" With {confidence(sensitivity)}, it finds between {sensitivity.low:.0%} and "
            f"{sensitivity.high:.0%} of the cases."
        )
    return claim, detail


def coverage_sentence(ranges: Coverage) -> str:
    return (
        f"{ranges.level:.0%} ranges held the true value in {ranges.covered:.1%} of held-out rows, "
        f"and reach about ±{figures(ranges.mean_width / 2)[0]}."
    )


def range_promise(job: Job) -> str:
    """What ranges cannot promise where rows are not independent."""
    if job.data.time is not None:
        return "They hold only while the future resembles the past."
    if job.data.groups is not None:
        return "That is over many new groups: within one, far more or fewer may be covered."
    return ""


def _case(result: Result) -> str:
    return f"{_target(result)} is “{as_text(result.positive)}”"


def _target(result: Result) -> str:
    name = result.model.target
    return f"column {name}" if name.isdigit() else name
