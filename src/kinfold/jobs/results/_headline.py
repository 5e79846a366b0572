"""A result in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from kinfold.inference import Evaluation, decimals_for, figures, percent
from kinfold.jobs._job import Job
from kinfold.jobs.results._out_of_fold import Counts, Coverage
from kinfold.jobs.results._result import Result
from kinfold.jobs.results._split import scored_on
from kinfold.jobs.results._subgroups import WeakSpot
from kinfold.tables import as_text

_SCORES = {"rmse": "a root mean squared error (RMSE)", "mae": "a mean error (MAE)"}


def score_headline(result: Result) -> tuple[str, str]:
    """The claim, and the sentences that qualify it."""
    metric, target = result.job.metric, _target(result)
    values, baseline = (result.estimate, result.low, result.high), result.baseline
    if metric.name == "mape":
        estimate, low, high, guess = (f"{value:.1%}" for value in (*values, baseline or 0))
        claim = f"with a mean error of about {estimate}"
    elif metric.record.counts_hits:
        estimate, low, high, guess = (f"{value:.1%}" for value in (*values, baseline or 0))
        claim = f"correctly about {estimate} of the time"
    else:
        estimate, low, high, guess = figures(*values, baseline or 0, decimals=decimals_for(*values))
        claim = f"with {_SCORES.get(metric.name, f'a score ({metric.title})')} of about {estimate}"
    detail = f"With {confidence(result.evaluation)}, the true figure is between {low} and {high}."
    if baseline is not None:
        rival = "The best naive forecast" if result.job.data.table.past else "A constant guess"
        detail += f" {rival} gets {guess}."
    if result.task == "regression":
        detail += f" Half of the errors are under {figures(result.median_error)[0]}."
    return f"On {scored_on(result.job)}, the model predicts {target} {claim}.", detail


def cost_sentence(result: Result, counts: Counts) -> str:
    """In false alarms, for the held-out rows together."""
    miss_cost = result.job.miss_cost
    assert miss_cost is not None
    flagging_all, flagging_none = counts.n_rows - counts.cases, miss_cost * counts.cases
    own = counts.false_alarms + miss_cost * counts.missed
    return (
        f"With a miss worth {miss_cost:g} false alarms, the model's mistakes cost {own:,.10g}. "
        f"Flagging {'every' if flagging_all < flagging_none else 'no'} row would cost "
        f"{min(flagging_all, flagging_none):,.10g}."
    )


def confidence(evaluation: Evaluation) -> str:
    level = f"{evaluation.level * 100:g}% confidence"
    return f"roughly {level}" if evaluation.approximate else level


def decision_sentences(result: Result, counts: Counts) -> tuple[str, str]:
    """How many cases are found, and how many alarms are false."""
    found = f"{counts.found:,} of the {counts.cases:,} rows where {_case(result)}"
    if counts.cases:
        found += f" ({percent(counts.found / counts.cases)})"
    flagged = f"{percent(counts.flagged / counts.n_rows)} of all rows were flagged"
    return found, f"{counts.false_alarms:,} of {counts.flagged:,} alarms; {flagged}"


def decision_headline(
    result: Result, counts: Counts, sensitivity: Evaluation | None
) -> tuple[str, str]:
    found, flagged = counts.found / max(counts.cases, 1), counts.flagged / counts.n_rows
    claim = (
        f"On {scored_on(result.job)}, the model finds {percent(found)} of the cases where "
        f"{_case(result)}, by flagging {percent(flagged)} of the rows."
    )
    detail = (
        f"It found {counts.found:,} of {counts.cases:,} cases and missed {counts.missed:,}. Of the "
        f"{counts.flagged:,} rows that it flagged, {counts.false_alarms:,} were false alarms."
    )
    if sensitivity is not None:
        detail += (
            f" With {confidence(sensitivity)}, it finds between {percent(sensitivity.low)} and "
            f"{percent(sensitivity.high)} of the cases."
        )
    if result.job.miss_cost:
        detail += f" {cost_sentence(result, counts)}"
    return claim, detail


def lift_sentence(result: Result, lift: pd.DataFrame) -> str:
    top = lift.set_index("top").loc[0.1]
    return (
        f"The tenth of the rows with the highest probability holds {percent(top['cases'])} of the "
        f"cases. In {percent(top['hit_rate'])} of those rows {_case(result)}, which is "
        f"{top['lift']:.1f} times the usual rate."
    )


def subgroup_score(row: Any) -> str:
    if np.isnan(row.estimate):
        return "no score"
    if np.isnan(row.low):
        return f"{figures(row.estimate)[0]} (no interval)"
    return "{} ({} to {})".format(*figures(row.estimate, row.low, row.high))


def weak_spot_sentence(spot: WeakSpot) -> str:
    scores = spot.estimate, spot.overall
    own, overall = figures(*scores) if spot.scoring == "mae" else map(percent, scores)
    does = f"right {own} of the time" if spot.scoring == "accuracy" else f"off by {own} on average"
    return (
        f"Where {spot.column} is {spot.value} ({spot.n_rows:,} rows), it is {does}, against "
        f"{overall} in all."
    )


def coverage_sentence(ranges: Coverage) -> str:
    return (
        f"{ranges.level:.0%} ranges held the true value in {ranges.covered:.1%} of held-out rows. "
        f"From end to end, half of them span under {figures(ranges.median_width)[0]}, and the "
        f"widest {figures(ranges.max_width)[0]}."
    )


def range_promise(job: Job) -> str:
    """What ranges cannot promise where rows are not independent."""
    if job.data.time is not None:
        return "They hold only while the future resembles the past."
    chosen = job.data.structure.chosen
    if job.data.groups is not None and not (chosen and chosen.sort == "copies"):
        return "That is over many new groups: within one, far more or fewer may be covered."
    return ""


def _case(result: Result) -> str:
    return f"{_target(result)} is “{as_text(result.positive)}”"


def _target(result: Result) -> str:
    name = result.model.target
    return f"column {name}" if name.isdigit() else name
