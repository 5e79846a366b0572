"""`methods_paragraph`: what was really run, in sentences for a paper."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kinfold._errors import InputError
from kinfold._text import printable
from kinfold.inference._permutation import PermutationTest
from kinfold.inference._printing import listed
from kinfold.inference._result import Evaluation
from kinfold.inference._results_table import Column, columns_of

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
    columns = columns_of(result)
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


def _scores(columns: list[Column]) -> Iterator[str]:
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
