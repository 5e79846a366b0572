"""One fitted model on rows that it has not seen."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit

from kinfold._checks import check_between, check_option
from kinfold._rows import count_rows, take_params, take_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.inference import _formulas, _warnings
from kinfold.inference._baseline import baseline_scores
from kinfold.inference._bootstrap import DRAWS, bootstrap_scores
from kinfold.inference._evaluator import require_variety, seed_from
from kinfold.inference._formulas import Estimate
from kinfold.inference._result import Evaluation, prediction_frame
from kinfold.inference._scores import Scores, scores_from, unbounded_losses
from kinfold.inference._splitters import number_groups
from kinfold.scoring import Fold, Metric, Problem, Splits, make_criteria, respond
from kinfold.search import BaseSearch, as_kinfold, require_one_metric

_INTERVALS = ("auto", "wilson", "bootstrap_t", "bootstrap", "normal")


@dataclass(frozen=True)
class HeldOut:
    evaluation: Evaluation
    measured: Scores
    units: Ints


def evaluate_model(
    fitted: Estimator,
    X_test: Data,
    y_test: Data,
    *,
    scoring: Any = None,
    groups: Data = None,
    interval: str = "auto",
    level: float = 0.95,
    random_state: Any = 0,
) -> Evaluation:
    """Score a fitted model on held-out rows, which must have played no part in any choice.

    Parameters
    ----------
    interval : {"auto", "wilson", "bootstrap_t", "bootstrap", "normal"}, default="auto"
        "auto" is Wilson's for accuracy, the bootstrap-t for a mean loss, and the percentile
        bootstrap for other metrics and for `groups`. "normal" is the textbook mean ± z standard
        errors.

    The other parameters are as in `evaluate`.
    """
    seed = seed_from(random_state)
    return hold_out(fitted, X_test, y_test, scoring, groups, interval, level, seed).evaluation


def hold_out(
    model: Estimator,
    X: Data,
    y: Data,
    scoring: Any,
    groups: Data,
    interval: str,
    level: float,
    seed: int,
) -> HeldOut:
    require_one_metric(scoring)
    check_option("interval", interval, _INTERVALS)
    check_between("level", level, 0, 1)
    final = getattr(model, "best_estimator_", model)
    if scoring is None and final is not model:
        scoring = model.scorer_[model.refit] if model.multimetric_ else model.scoring
    [criterion] = make_criteria(final, scoring)
    classifier = is_classifier(model)
    problem = Problem(X, y, classes=getattr(model, "classes_", None) if classifier else None)
    rows = np.arange(problem.n_rows)
    units = rows if groups is None else number_groups(groups)
    unit = "row" if groups is None else "group"
    if len(units) != len(rows) or units.max() < 1:
        raise ValueError(f"An interval needs at least 2 test {unit}s, and one {unit} for each row.")

    criterion = criterion.recognised(problem)
    if criterion.metric and criterion.metric.relative_to_fold:
        require_variety(problem)
    classes = problem.encoded[0] if classifier and problem.encoded else None
    methods = [name for name in criterion.methods(problem, classifier) if hasattr(model, name)]
    responses = {name: respond(model, problem.X, name, classes) for name in {"predict", *methods}}
    if criterion.label or criterion.reads_only_predictions:
        score = criterion.score_responses(responses, problem, classifier, rows)[criterion.name]
    else:
        score = criterion.call(model, problem.X, problem, rows)[criterion.name]
    if not np.isfinite(score):
        raise ValueError(
            f"{criterion.title} is undefined on these test rows, as AUC is on a single class. Use "
            "more rows or another metric."
        )
    measured = scores_from(
        criterion, responses, problem, classifier, rows, np.array([score]), False
    )
    if measured.rescore is None:  # a plain function, which has to be given the model itself

        def rescore(drawn: Ints) -> float:
            return criterion.call(model, take_rows(problem.X, drawn), problem, drawn)[
                criterion.name
            ]

        measured = replace(measured, rescore=rescore)

    method = _choose(interval, measured, criterion.metric, groups is not None)
    low, high = measured.scale.clip(*_limits(method, measured, units, level, seed))
    # The best constant for these very rows: a stricter bar than one learnt elsewhere.
    itself = Splits([Fold(rows, rows)])
    baseline = baseline_scores(criterion, problem, classifier, itself, pooled=False)
    evaluation = Evaluation(
        estimate=score,
        low=min(low, score),
        high=max(high, score),
        level=level,
        metric=criterion.title,
        method=method,
        estimates=f"the score of this fitted model on new {unit}s",
        protocol=f"{len(rows)} held-out rows",
        unit=unit,
        n_rows=len(rows),
        n_train=0,
        split_scores=measured.split_scores,
        baseline=None if baseline is None else float(baseline[0]),
        predictions=prediction_frame(0, rows, responses["predict"]),
        model=model,
    )
    losses = unbounded_losses(criterion, responses, problem, classifier, rows)
    if losses is not None:
        evaluation.warnings.extend(_warnings.heavy_tail(losses, rows))
    evaluation.warnings.extend(_warnings.zero_width(low, high))
    if baseline is not None and low <= baseline[0]:
        evaluation.warnings.append(_warnings.no_better_than_constant())
    return HeldOut(evaluation, measured, units)


def _choose(interval: str, measured: Scores, metric: Metric | None, grouped: bool) -> str:
    by_row, rate = (
        measured.row_scores is not None and not grouped,
        metric is not None and metric.counts_hits,
    )
    valid = {"wilson": by_row and rate, "bootstrap_t": by_row, "normal": by_row, "bootstrap": True}
    if interval == "auto":
        return next(name for name, holds in valid.items() if holds)
    if not valid[interval]:
        needs = "accuracy" if interval == "wilson" else "a metric that is a mean over rows"
        raise ValueError(
            f"interval={interval!r} is not valid here: it needs {needs}, on independent rows. "
            "Use 'auto' or 'bootstrap'."
        )
    return interval


def _limits(method: str, measured: Scores, units: Ints, level: float, seed: int) -> list[float]:
    scores = measured.row_scores
    if method == "bootstrap" or scores is None:
        draws = bootstrap_scores(measured, units, seed)
        return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
    normal = Estimate(float(scores.mean()), float(scores.std(ddof=1) / np.sqrt(len(scores))))
    if method == "wilson":
        limits = _formulas.wilson(normal.centre, len(scores), normal.quantile(level))
    elif method == "bootstrap_t":
        limits = _formulas.bootstrap_t(scores, level, DRAWS, np.random.default_rng(seed))
    else:
        limits = normal.limits(level)
    return [measured.from_row_scale(limit) for limit in limits]


def train_validate_test(
    search: Estimator,
    X: Data,
    y: Data,
    *,
    validation_size: float = 0.2,
    test_size: float = 0.2,
    scoring: Any = None,
    groups: Data = None,
    time: Data = None,
    interval: str = "auto",
    level: float = 0.95,
    random_state: Any = 0,
    params: Params | None = None,
) -> Evaluation:
    """Choose on validation rows, refit on training and validation rows, and test once.

    The sizes are shares of all the rows, and the search's own `cv` is not used. The result's
    `model` is the refitted winner. The other parameters are as in `evaluate` and `evaluate_model`.
    """
    search = as_kinfold(search)
    if not isinstance(search, BaseSearch) or not search.refit:
        raise ValueError(
            f"train_validate_test needs a search that refits, and got {type(search).__name__}. "
            "For a model with nothing to choose, fit it and use evaluate_model."
        )
    check_between("test_size", test_size, 0, 1)
    check_between("validation_size", validation_size, 0, 1 - test_size)
    seed, problem = seed_from(random_state), Problem(X, y)
    labels = problem.encoded[1] if is_classifier(search) and problem.encoded else None
    known, test = set_aside(np.arange(problem.n_rows), test_size, labels, groups, time, seed)
    train, validation = set_aside(
        known, validation_size / (1 - test_size), labels, groups, time, seed
    )

    cv = [(np.searchsorted(known, train), np.searchsorted(known, validation))]
    fitted = clone(copy(search).set_params(cv=cv))
    fit_params = take_params(params or {}, known, problem.n_rows)
    fitted.fit(problem.features(known, known, False), take_rows(problem.y, known), **fit_params)
    X_test, y_test, test_groups = (take_rows(data, test) for data in (problem.X, problem.y, groups))
    result = hold_out(
        fitted, X_test, y_test, scoring, test_groups, interval, level, seed
    ).evaluation
    result.warnings.extend(
        _warnings.winner_on_edge(fitted.cv_results_["params"], [fitted.best_params_])
    )
    result.warnings.extend(_warnings.duplicates_across_splits(problem, Splits([Fold(known, test)])))
    comparable = hasattr(fitted, "best_score_") and scoring in (None, search.scoring)
    return replace(
        result,
        protocol=f"{len(train)} training, {len(validation)} validation and {len(test)} test rows",
        approximate=time is not None,
        n_rows=problem.n_rows,
        n_train=len(known),
        predictions=result.predictions.assign(row=test),
        chosen_params=[fitted.best_params_],
        optimism=float(fitted.best_score_ - result.estimate) if comparable else None,
        route=fitted.route_,
        route_reason=fitted.route_reason_,
        model=fitted.best_estimator_,
    )


def set_aside(
    rows: Ints, share: float, labels: Ints | None, groups: Data, time: Data, seed: int
) -> tuple[Ints, Ints]:
    """The rest and a share of `rows`, each in order: the latest, whole groups, or at random."""
    for given in (groups, time):
        if given is not None and count_rows(given) <= rows.max():
            raise ValueError("groups and time must have one value for each row of X.")
    if time is not None:
        times = number_groups(time, "time")[rows]
        aside = times >= np.quantile(times, 1 - share, method="higher")
    else:
        aside = np.zeros(len(rows), bool)
        if groups is not None:
            splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
            _, taken = next(splitter.split(rows, groups=number_groups(groups)[rows]))
        else:
            # Evenly spaced picks from rows shuffled within each class are a stratified sample.
            order = np.random.default_rng(seed).permutation(len(rows))
            if labels is not None:
                order = order[np.argsort(labels[rows][order], kind="stable")]
            count = round(share * len(rows))
            taken = order[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)]
        aside[taken] = True
    if aside.all() or not aside.any():
        raise ValueError(f"{len(rows)} rows are too few to set {share:.0%} of them aside.")
    return rows[~aside], rows[aside]
