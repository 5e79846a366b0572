"""The first lines of `train`'s report, for a reader who knows the table and no statistics."""

from collections.abc import Iterator

import numpy as np

from kinfold.inference import figures, listed, percent
from kinfold.jobs import (
    Effect,
    Trained,
    decision_headline,
    leading_columns,
    lift_sentence,
    scored_on,
    weak_spot_sentence,
)
from kinfold.model import feature_text
from kinfold.tables import as_text

_NAMED_COLUMNS = 3


def headline(result: Trained) -> str:
    rows, target = scored_on(result.job), result.model.target
    if forecasts := result.forecasts:
        ahead = forecasts.past.calendar.count(forecasts.horizon)
        claim = forecasts.claim(result.evaluation)
        return f"Forecasting {target} up to {ahead} ahead, the model {claim}."
    if not result.model.classes:
        error = figures(result.median_error)[0]
        if result.median_percent_error is not None:
            error = percent(result.median_percent_error)
        return f"On {rows}, half of the predictions of {target} are within {error} of the truth."
    if _leads_with_cases(result):
        assert result.counts is not None
        return decision_headline(result, result.counts, None)[0]
    right = percent(result.evaluations["accuracy"].estimate)
    return f"On {rows}, the model predicts {target} correctly about {right} of the time."


def opening(result: Trained) -> list[tuple[str, str]]:
    """Questions, and their answers."""
    answers = {
        "How good is it?": _how_good(result),
        "For whom?": _for_whom(result),
        "What drives it?": _what_drives_it(result),
        "Where does it fail?": _where_it_fails(result),
    }
    return [(question, " ".join(sentences)) for question, sentences in answers.items()]


def _leads_with_cases(result: Trained) -> bool:
    return result.counts is not None and (result.scoring, result.threshold) != ("accuracy", 0.5)


def _how_good(result: Trained) -> Iterator[str]:
    if not result.model.classes:
        *values, guess = result.metrics.loc["mae"]
        mean, low, high, guessed = figures(*values, guess, decimals=_decimals(values[0]))
        yield f"It is off by {mean} on average (probably between {low} and {high})."
        rival = f"Repeating {result.forecasts.best}" if result.forecasts else None
        yield f"{rival or 'Guessing the same for every row'} is off by {guessed}."
    elif _leads_with_cases(result):
        assert result.counts is not None
        yield decision_headline(result, result.counts, result.evaluations.get("sensitivity"))[1]
    else:
        _, low, high, guessed = map(percent, result.metrics.loc["accuracy"])
        yield f"The true figure is probably between {low} and {high}."
        yield f"Always guessing the commonest answer gets {guessed}."
    if result.lift is not None:
        yield lift_sentence(result, result.lift)
    if not result.forecasts and any(
        warning.code == "no_better_than_constant" for warning in result.warnings
    ):
        yield "The model is not shown to beat such a guess."


def _decimals(value: float) -> int:
    """For three significant digits."""
    return 2 - int(np.floor(np.log10(value or 1)))


def _for_whom(result: Trained) -> Iterator[str]:
    job = result.job
    source = job.data.facts.get("file", "the table")
    yield f"For {scored_on(job)} like the {result.n_rows:,} rows of {source}."
    yield "Each row was tested by a model that had not seen it."
    if forecasts := result.forecasts:
        yield "Each forecast used only the values from before its start."
        yield from filter(None, [forecasts.assumption()])
    if job.data.time is not None:
        yield "The figures hold only while the future resembles the past."
    if job.data.weights is not None:
        yield f"Rows count by their {job.options.weight_name}, except in the charts of errors."


def _what_drives_it(result: Trained) -> Iterator[str]:
    named = leading_columns(result.importance)[:_NAMED_COLUMNS]
    if not named:
        yield "No single column is shown to matter."
        return
    yield f"Most of all {named[0]}{', and then ' + listed(named[1:]) if named[1:] else ''}."
    lows = result.importance.set_index("column")["low"]
    if unsure := [name for name in named if lows[name] <= 0]:
        yield f"For {listed(unsure)}, the evidence is not yet clear."
    if result.effects and len(result.model.classes) <= 2:
        yield _contrast(result, result.effects[0])


def _contrast(result: Trained, effect: Effect) -> str:
    """Between the values with the highest and the lowest predictions, in what really happened."""
    output, feature = result.job.positive or 0, effect.feature
    [column] = [c for c in result.job.data.table.columns if c.name == feature.column]
    ends = [effect.means[:, output].argmax(), effect.means[:, output].argmin()]
    about = "" if effect.is_exact else "about "
    shown = effect.values if effect.is_exact or feature.kind != "number" else _rounded(effect)
    high, low = (about + feature_text(column, feature, shown[end]) for end in ends)
    actual, target = effect.actual[ends, output], result.model.target
    if result.model.classes:
        most, least = map(percent, actual)
        outcome = f"is “{as_text(result.positive)}” in {most} of the rows"
    else:
        most, least = figures(*actual, decimals=_decimals(np.abs(actual).max()))
        outcome = f"averages {most}"
    return f"Where {feature.name} is {high}, {target} {outcome}, against {least} where it is {low}."


def _rounded(effect: Effect) -> list[float]:
    return np.round(effect.values, _decimals(np.ptp(effect.values))).tolist()


def _where_it_fails(result: Trained) -> Iterator[str]:
    if result.weak_spot is not None:
        yield weak_spot_sentence(result.weak_spot)
    else:
        yield "No kind of row, by the main columns, is shown to be predicted much worse."
    worse = result.subgroups[result.subgroups["worse"].astype(bool)]
    for column, rows in worse.groupby("column", sort=False):
        values = " or ".join(rows["value"])
        yield f"Its score is clearly worse where {column} is {values}."
    if not result.model.classes and len(worst := result.worst_rows):
        actual, predicted = worst[["actual", "prediction"]].iloc[0]
        shown = figures(predicted, actual, decimals=_decimals(abs(actual - predicted)))
        yield "Its worst prediction was {}, for a true {}.".format(*shown)
    elif result.counts is not None and result.counts.cases:
        missed = percent(result.counts.missed / result.counts.cases)
        case = f"{result.model.target} is “{as_text(result.positive)}”"
        yield f"It misses {missed} of the rows where {case}."
    elif len(wrong := result.predictions.query("actual != prediction")):
        actual, predicted = map(as_text, wrong.value_counts(["actual", "prediction"]).idxmax())
        yield f"Its commonest mistake is to take “{actual}” for “{predicted}”."
