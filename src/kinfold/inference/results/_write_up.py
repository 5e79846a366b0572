"""A results table and a methods paragraph, ready for a paper."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from kinfold._errors import InputError
from kinfold._text import printable
from kinfold._types import Params
from kinfold.inference.results._comparison import Comparison, Comparisons, Difference
from kinfold.inference.results._evaluation import Evaluation, Evaluations, shared_decimals
from kinfold.inference.results._permutation import PermutationTest
from kinfold.inference.results._printing import figures, listed

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "²": "$^2$",
    "×": r"$\times$",
}

_NADEAU_BENGIO = "the corrected resampled t of Nadeau and Bengio (1999)"
_METHODS = {
    "shaped_t": f"Kinfold's shaped_t, a wider variant of {_NADEAU_BENGIO}",
    "fold_floor_t": f"Kinfold's fold_floor_t, a wider variant of {_NADEAU_BENGIO}",
    "sharp_t": f"Kinfold's sharp_t, a slightly wider variant of {_NADEAU_BENGIO}",
    "corrected_t": _NADEAU_BENGIO,
    "conservative_z": "the conservative z of Nadeau and Bengio (1999)",
    "bates": "the nested cross-validation of Bates, Hastie and Tibshirani (2024)",
    "row_wald": "the cross-validation Wald interval of Bayle and others (2020)",
    "bbc_cv": "bootstrap bias-corrected cross-validation (Tsamardinos and others, 2018)",
    "doubled_wald": "Kinfold's doubled_wald, a Wald interval with twice the variance",
    "doubled_bootstrap": "Kinfold's doubled_bootstrap, a bootstrap with twice the variance",
    "forward_t": "a t interval over the stretches of time",
    "newey_west": "the Newey-West standard error",
    "wilson": "Wilson's method",
    "bootstrap_t": "the studentised bootstrap",
    "bootstrap": "the percentile bootstrap",
    "normal": "the normal approximation",
    "mcnemar": "McNemar's exact test",
    "paired_t": "a paired t-test",
    "paired_bootstrap": "a paired bootstrap",
}
_SCHEMES = {
    "rows": "among the rows",
    "whole groups": "among whole groups",
    "within groups": "within each group",
}


@dataclass(frozen=True)
class _MetricColumn:
    """One metric's scores and differences."""

    name: str
    evaluations: dict[str, Evaluation]
    differences: list[Difference]

    @property
    def first(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    @property
    def title(self) -> str:
        """The metric's title or, for a scorer that Kinfold does not know, its key in `scoring`."""
        result = self.first
        unknown = result.title == result.metric and self.name not in ("score", result.metric)
        title = self.name if unknown else result.title
        return title if result.positive is None else f"{title} for {result.positive}"


def _columns_of(result: Any) -> list[_MetricColumn]:
    if isinstance(result, Evaluations | Comparisons):
        return [_column(name, found) for name, found in result.items()]
    if isinstance(result, Evaluation | Comparison):
        return [_column("score", result)]
    raise InputError(f"Give the result of evaluate or compare, not a {type(result).__name__}.")


def _column(name: str, result: Evaluation | Comparison) -> _MetricColumn:
    if isinstance(result, Comparison):
        return _MetricColumn(name, result.evaluations, result._sharper or result.differences)
    return _MetricColumn(
        name, {result.procedure.model if result.procedure else "model": result}, []
    )


class ResultsTable:
    """A row for each model and each pair, and a column for each metric. Losses are positive.

    Attributes
    ----------
    note : str
        What the figures are, and any warnings' codes, to go under the table.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, evaluate, results_table
    >>> table = results_table(evaluate(KNeighborsClassifier(), *load_iris(return_X_y=True)))
    >>> table.to_latex().splitlines()[0]
    '\\\\begin{tabular}{ll}'
    """

    def __init__(self, columns: list[_MetricColumn]) -> None:
        self._columns = columns

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure. A difference is `model` less `minus`, and has a `p_value`."""
        return pd.DataFrame(line for column in self._columns for line in _figures(column))

    def to_markdown(self) -> str:
        """The table and its note."""
        rows = [[_markdown(cell) for cell in row] for row in self._cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
        return "\n".join([*lines, "", self.note])

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package, with the note as a comment."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._cells())
        if self._columns[0].differences:
            body.insert(len(self._columns[0].evaluations), r"\midrule")
        start = rf"\begin{{tabular}}{{{'l' * (1 + len(self._columns))}}}"
        lines = [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, f"% {self.note}"])

    @property
    def note(self) -> str:
        results = [result for column in self._columns for result in column.evaluations.values()]
        kind = "approximate " if any(result.approximate for result in results) else ""
        note = f"Estimates with {kind}{results[0].level * 100:g}% intervals."
        if any(result.is_loss for result in results):
            note += " Lower is better for losses."
        if tests := {pair.method: 0 for column in self._columns for pair in column.differences}:
            note += f" Differences are paired, by {listed(list(tests))}"
            several = len(self._columns[0].differences) > 1
            note += ", with p-values adjusted by Holm's method for each metric." if several else "."
        if codes := {warning.code: 0 for result in results for warning in result.warnings}:
            note += f" Warnings: {', '.join(codes)}."
        return note

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        head, *body = ([escape(cell) for cell in row] for row in self._cells())
        rows = ["<th>" + "</th><th>".join(head) + "</th>"]
        rows += ["<td>" + "</td><td>".join(row) + "</td>" for row in body]
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table><p>{escape(self.note)}</p>"

    def _cells(self) -> list[list[str]]:
        first = self._columns[0]
        names = [
            *map(str, first.evaluations),
            *(f"{d.first} − {d.second}" for d in first.differences),
        ]
        columns = [["Model", *names]]
        for column in self._columns:
            decimals = shared_decimals(column.evaluations)
            columns.append([column.title, *(_cell(line, decimals) for line in _figures(column))])
        return [[printable(cell) for cell in row] for row in zip(*columns, strict=True)]


def results_table(result: Any) -> ResultsTable:
    """Set out each model's scores, their intervals and the paired differences.

    Unless `compare` was given a `test` or an `interval`, differences are by its sharper test.

    Parameters
    ----------
    result : Evaluation, Evaluations, Comparison or Comparisons

    Returns
    -------
    ResultsTable
        With `to_frame`, `to_markdown` and `to_latex`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, compare
    >>> learners = {"1-NN": KNeighborsClassifier(1), "9-NN": KNeighborsClassifier(9)}
    >>> found = compare(learners, *load_iris(return_X_y=True), scoring=["accuracy", "f1_macro"])
    >>> results_table(found).to_frame().shape
    (6, 8)
    """
    return ResultsTable(_columns_of(result))


def _p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def _figures(column: _MetricColumn) -> Iterator[Params]:
    sign = -1 if column.first.is_loss else 1

    def line(model: str, minus: str | None, result: Evaluation | Difference) -> Params:
        low, high = sorted([sign * result.low + 0.0, sign * result.high + 0.0])
        return {
            "metric": column.title,
            "model": model,
            "minus": minus,
            "estimate": sign * result.estimate + 0.0,
            "low": low,
            "high": high,
            "p_value": result.p_value if isinstance(result, Difference) else None,
            "method": result.method,
        }

    yield from (line(name, None, result) for name, result in column.evaluations.items())
    yield from (line(pair.first, pair.second, pair) for pair in column.differences)


def _cell(line: Params, decimals: int) -> str:
    values = figures(line["estimate"], line["low"], line["high"], decimals=decimals)
    text = "{} ({} to {})".format(*(re.sub("^-", "−", value) for value in values))
    return text if line["p_value"] is None else f"{text}, {_p_text(line['p_value'])}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|&~$]|<(?! )", lambda match: "\\" + match[0], text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def methods_paragraph(result: Any, permutation: PermutationTest | None = None) -> str:
    """Describe an evaluation or a comparison, from its own record of what was run.

    Parameters
    ----------
    result : Evaluation, Evaluations, Comparison or Comparisons
    permutation : PermutationTest, optional
        To be described too.

    Returns
    -------
    str
        It agrees with `results_table(result)`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier, evaluate
    >>> result = evaluate(KNeighborsClassifier(), *load_iris(return_X_y=True), cv=5)
    >>> methods_paragraph(result).split(". ")[0]
    'We evaluated KNeighborsClassifier on 150 rows by 5-fold cross-validation, stratified by class'
    """
    columns = _columns_of(result)
    first = columns[0].first
    if first.procedure is None:
        raise InputError("This result has no record of how it was made. Evaluate it again.")
    sentences = [*_protocol(columns[0].evaluations), *_scores(columns)]
    if permutation is not None:
        sentences.append(
            f"To test {permutation.title} against chance, we permuted the target "
            f"{_SCHEMES[permutation.scheme]} {len(permutation.permutation_scores):,} times, and "
            f"each time ran a whole {permutation.protocol} ({permutation.model})."
        )
    sentences.append(f"We used {first.procedure.software}, with the seed {first.procedure.seed}.")
    return printable(" ".join(sentences))


def _protocol(evaluations: dict[str, Evaluation]) -> Iterator[str]:
    procedures = {name: e.procedure for name, e in evaluations.items() if e.procedure}
    first, shared = next(iter(evaluations.values())), next(iter(procedures.values()))
    models = listed(
        [name if name == p.model else f"{name} ({p.model})" for name, p in procedures.items()]
    )
    if shared.held_out:
        groups = f"; the test rows are of {shared.n_groups:,} groups" if shared.n_groups else ""
        yield f"We evaluated {models} with {first.protocol}{groups}."
    else:
        groups = f" in {shared.n_groups:,} groups" if shared.n_groups else ""
        stratified = ", stratified by class" if shared.stratified else ""
        same = ", on the same splits" if len(evaluations) > 1 else ""
        rows = f"{first.n_rows:,} rows{groups}"
        yield f"We evaluated {models} on {rows} by {shared.splits}{stratified}{same}."
        if shared.n_groups and first.unit == "group":
            yield "No group had rows on both sides of a split."
        elif shared.n_groups:
            yield "Groups had rows on both sides of a split, so the scores are not for new groups."
    for name, procedure in procedures.items():
        if procedure.tuning is None:
            continue
        nested = evaluations[name].protocol.startswith("nested")
        where = " within each training set (nested cross-validation)" if nested else ""
        yield f"For {name}, {procedure.tuning}{where}."
        if any(warning.code == "inner_splits_differ" for warning in evaluations[name].warnings):
            yield "Those inner splits ignored the groups or the time order."
    if shared.scores_groups:
        how = "the class predicted for most of its rows, and their mean probability"
        yield f"Each group was scored once, by {how if first.classes else 'the mean of its rows'}."


def _scores(columns: list[_MetricColumn]) -> Iterator[str]:
    first = columns[0].first
    if pooled := [column.title for column in columns if column.first.pooled]:
        yield f"We computed {listed(pooled)} on the pooled out-of-fold predictions."
    apart = [column.title for column in columns if not column.first.pooled]
    if apart and len(first.split_scores) > 1 and first.method != "bbc_cv":
        yield f"We averaged {listed(apart)} over the splits."
    elif apart:
        yield f"We measured {listed(apart)}."
    intervals = _by_method([(column.title, column.first.method) for column in columns])
    yield f"The {first.level * 100:g}% confidence intervals are by {intervals}."
    if rough := [c.title for c in columns if any(e.approximate for e in c.evaluations.values())]:
        yield f"Those for {listed(rough)} are approximate."
    if pairs := columns[0].differences:
        tests = _by_method([(column.title, column.differences[0].method) for column in columns])
        holm = ", and each metric's p-values adjusted by Holm's method" if len(pairs) > 1 else ""
        yield f"Differences between models were paired, and tested by {tests}{holm}."


def _by_method(used: list[tuple[str, str]]) -> str:
    titles = defaultdict(list)
    for title, method in used:
        titles[_METHODS[method]].append(title)
    if len(titles) == 1:
        return next(iter(titles))
    return "; and ".join(f"{method}, for {listed(names)}" for method, names in titles.items())
