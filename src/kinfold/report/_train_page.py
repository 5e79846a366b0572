"""The words and tables of `train`'s report."""

from collections.abc import Iterator

import numpy as np

from kinfold._types import Params
from kinfold.columns import Key
from kinfold.families import FAMILIES
from kinfold.inference import decimals_for, figures, listed, percent
from kinfold.jobs import (
    Trained,
    coverage_sentence,
    range_promise,
    score_headline,
    subgroup_score,
)
from kinfold.report._evaluation_plots import plot_residuals
from kinfold.report._forecast_plots import series_by_size
from kinfold.report._opening import headline, opening
from kinfold.report._style import label
from kinfold.report._threshold_plots import (
    class_in_focus,
    close_calibration,
    marked_precision_recall,
    marked_roc,
)
from kinfold.tables import as_text

_SERIES_DRAWN = 4
_MEANINGS = {
    "cost": "false alarms, plus misses at their price, for each row",
    "rmse": "the root of the mean squared error, which large errors sway",
    "mse": "the mean squared error",
    "mae": "the mean size of an error",
    "mape": "the mean size of an error, as a fraction of the true value",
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


def trained_context(result: Trained) -> Params:
    by_quarter = result.ranges.covered_by_quarter if result.ranges else []
    return {
        "headline": headline(result),
        "opening": opening(result),
        "answer": score_headline(result),
        "subgroups": list(_subgroup_tables(result)),
        "worst": _worst_table(result),
        "percent": percent,
        "series_drawn": _series_drawn(result),
        "level": f"{result.evaluation.level * 100:g}%",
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


def _series_drawn(result: Trained) -> list[Key]:
    """Evenly spread from the largest to the smallest."""
    keys = series_by_size(result.forecasts) if result.forecasts else []
    places = np.linspace(0, len(keys) - 1, min(len(keys), _SERIES_DRAWN))
    return [keys[round(place)] for place in places]


def _focus(result: Trained) -> str:
    if len(result.model.classes) <= 2 or (focus := class_in_focus(result)) is None:
        return ""
    return f" This is for “{focus}”, the class that is missed most often."


def _subgroup_tables(result: Trained) -> Iterator[tuple[str, list[tuple[str, ...]]]]:
    for column, rows in result.subgroups.groupby("column", sort=False):
        yield (
            column,
            [
                (row.value, f"{row.n_rows:,}", subgroup_score(row), "clearly worse" * row.worse)
                for row in rows.itertuples()
            ],
        )


def _worst_table(result: Trained) -> list[list[str]]:
    """With its header."""
    rows, named = result.worst_rows, len(result.job.data.identifiers.columns)
    unit = "Line" if "file" in result.job.data.facts else "Row"
    columns = {unit: [str(line) for line in rows["line"]]}
    for name in list(rows)[len(rows.columns) - named :][:1]:
        columns[f"{name} "] = [label(as_text(value), 30) for value in rows[name]]
    for title, name, digits in (("Actual", "actual", 10), ("Predicted", "prediction", 4)):
        columns[title] = [
            as_text(value) if result.model.classes else f"{float(f'{value:.{digits}g}'):,.15g}"
            for value in rows[name].tolist()
        ]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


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
