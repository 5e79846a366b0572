"""The words and tables of `train`'s report."""

from collections.abc import Iterator

import numpy as np

from kinfold._types import Params
from kinfold.families import FAMILIES
from kinfold.inference import decimals_for, figures, listed, percent
from kinfold.jobs import (
    Trained,
    coverage_sentence,
    decision_headline,
    decision_sentences,
    range_promise,
    score_headline,
)
from kinfold.report._evaluation_plots import plot_residuals
from kinfold.report._threshold_plots import (
    class_in_focus,
    close_calibration,
    marked_precision_recall,
    marked_roc,
)

_MEANINGS = {
    "cost": "false alarms, plus misses at their price, for each row",
    "rmse": "the root of the mean squared error, which large errors sway",
    "mse": "the mean squared error",
    "mae": "the mean size of an error",
    "r2": "the part of the variance that is explained",
    "accuracy": "rows that are predicted correctly",
    "balanced_accuracy": "the same, with each class counting equally",
    "sensitivity": "cases that are found",
    "specificity": "other rows that are not flagged",
    "precision": "flagged rows that are cases",
    "f1": "sensitivity and precision in one number",
    "f1_macro": "sensitivity and precision in one number, over the classes",
    "matthews": "the correlation of predicted with actual classes",
    "roc_auc": "how often a case is ranked above another row",
    "average_precision": "precision, over all thresholds",
    "log_loss": "the error of the probabilities; lower is better",
    "brier": "their squared error; lower is better",
}
_NAMED_COLUMNS = 3


def trained_context(result: Trained) -> Params:
    matter = result.importance[result.importance["low"] > 0]["column"].tolist()
    if len(matter) > _NAMED_COLUMNS + 1:
        matter[_NAMED_COLUMNS:] = [f"{len(matter) - _NAMED_COLUMNS} more"]
    by_quarter = result.ranges.covered_by_quarter if result.ranges else []
    return {
        "answer": _answer(result),
        "level": f"{result.evaluation.level * 100:g}%",
        "matter": listed(matter) if matter else "",
        "metrics": list(_metric_rows(result)),
        "families": list(_family_rows(result)),
        "family_metric": result.job.metric_named(result.family_scoring).heading,
        "focus": _focus(result),
        "marked_roc": marked_roc,
        "marked_precision_recall": marked_precision_recall,
        "close_calibration": close_calibration,
        "plot_residuals": plot_residuals,
        "coverage_sentence": coverage_sentence,
        "range_promise": range_promise(result.job),
        "quarters": listed([f"{part:.0%}" for part in by_quarter]) if by_quarter else "",
    }


def _focus(result: Trained) -> str:
    if len(result.model.classes) <= 2 or (label := class_in_focus(result)) is None:
        return ""
    return f" This is for “{label}”, the class that is missed most often."


def _answer(result: Trained) -> tuple[str, str]:
    """Where accuracy is the aim it leads, and otherwise the cases that are found do."""
    claim, detail = score_headline(result)
    if result.counts is None:
        return claim, detail
    if result.scoring == "accuracy" and result.threshold == 0.5:
        found, false_alarms = decision_sentences(result, result.counts)
        return claim, f"{detail} It found {found}. False alarms were {false_alarms}."
    return decision_headline(result, result.counts, result.evaluations.get("sensitivity"))


def _metric_rows(result: Trained) -> Iterator[Params]:
    metrics = result.metrics
    for name in (name for name in _MEANINGS if name in result.evaluations):
        *values, guess = metrics.loc[name]
        decimals = decimals_for(*values)
        yield {
            "title": result.job.metric_named(name).heading,
            "meaning": _MEANINGS[name],
            "ranged": _ranged(values, decimals),
            "guess": "" if np.isnan(guess) else figures(guess, decimals=decimals)[0],
        }


def _family_rows(result: Trained) -> Iterator[Params]:
    whole = result.metrics.loc[result.family_scoring].tolist()[:3]
    decimals = decimals_for(*whole)
    if len(result.families) > 1:
        yield {"title": "The blend", "ranged": _ranged(whole, decimals), "share": "", "note": ""}
    for row in result.families.itertuples():
        title, failed = FAMILIES[row.family].title, np.isnan(row.estimate)
        notes = [row.settings] if row.settings else []
        if not np.isnan(row.minus_blend):
            gap = [row.minus_blend, row.minus_blend_low, row.minus_blend_high]
            notes.append(f"minus the blend: {_ranged(gap, decimals)}")
        yield {
            "title": title[0].upper() + title[1:],
            "ranged": "failed" if failed else _ranged([row.estimate, row.low, row.high], decimals),
            "share": percent(row.share),
            "note": "; ".join(notes),
        }


def _ranged(values: list[float], decimals: int) -> str:
    return "{} ({}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{})".format(
        *figures(*values, decimals=decimals)
    )
