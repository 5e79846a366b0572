"""`evaluate_model` and `train_validate_test`: one fitted model on rows that it has not seen."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils import get_tags

from kinfold._checks import check_between, check_level, check_option
from kinfold._errors import InputError
from kinfold._rows import count_rows, take_params, take_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.inference._design import effective_rows, number_groups
from kinfold.inference._predictions import (
    KeptPredictions,
    baseline_scores,
    needs_no_model,
    scores_where_defined,
)
from kinfold.inference._setup import (
    Setup,
    known_classes,
    naming_one_class_splits,
    prepare,
    refuse_groups_with_time,
    require_variety,
)
from kinfold.inference.intervals import _formulas
from kinfold.inference.intervals._formulas import Estimate
from kinfold.inference.intervals._scores import DRAWS, Scores, bootstrap_scores, scores_from
from kinfold.inference.protocols._evaluator import require_scorable
from kinfold.inference.results import _warnings
from kinfold.inference.results._evaluation import (
    Evaluation,
    Evaluations,
    Procedure,
    about_metric,
    about_predictions,
    name_model,
)
from kinfold.scoring import (
    Criterion,
    Fold,
    Metric,
    Problem,
    Splits,
    is_several,
    make_criteria,
    respond,
)
from kinfold.search import BaseSearch, as_kinfold, is_search, learners_in, searches_in

_HELD_OUT_INTERVALS = ("auto", "wilson", "bootstrap_t", "bootstrap", "normal")


@dataclass(frozen=True)
class HeldOut:
    """One metric of one model, with what a paired test needs."""

    evaluation: Evaluation
    scores: Scores
    units: Ints  # each prediction's group, or its own number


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
    positive: Any = None,
    score_by: str = "row",
) -> Any:
    """Score a fitted model on held-out rows, which must have played no part in any choice.

    Parameters
    ----------
    fitted : estimator or search
    X_test, y_test : array-like
    scoring, level, random_state, positive, score_by
        As in `evaluate`. The rarer class is that of `y_test`.
    groups : array-like, optional
        Rows of a group are resampled together.
    interval : {"auto", "wilson", "bootstrap_t", "bootstrap", "normal"}, default="auto"
        "auto" is Wilson's for accuracy, the bootstrap-t for a mean loss, and the percentile
        bootstrap for other metrics and for `groups`. "normal" is the textbook mean ± z standard
        errors.

    Returns
    -------
    Evaluation or Evaluations
        With a list or dict as `scoring`, a mapping from each name to its `Evaluation`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KNeighborsClassifier().fit(X[::2], y[::2])
    >>> evaluate_model(model, X[1::2], y[1::2]).method
    'wilson'
    """
    _, setup = prepare(
        [fitted],
        X_test,
        y_test,
        random_state=random_state,
        fitted=True,
        scoring=scoring,
        positive=positive,
        groups=groups,
        score_by=score_by,
    )
    found = hold_out(fitted, setup, interval, level)
    results = Evaluations({name: held.evaluation for name, held in found.items()})
    return results if is_several(scoring) else results.first


def hold_out(model: Estimator, setup: Setup, interval: str, level: float) -> dict[str, HeldOut]:
    """Score a fitted model on the setup's rows. The result is keyed by each criterion's name."""
    check_option("interval", interval, _HELD_OUT_INTERVALS)
    check_level(level)
    problem = Problem(setup.X, setup.y, classes=known_classes(model))
    criteria = [setup.weighed(c.recognised(problem)) for c in _criteria(model, setup.scoring)]
    rows = np.arange(problem.n_rows)
    units = rows if setup.groups is None else number_groups(setup.groups)
    unit = "row" if setup.groups is None else "group"
    if len(units) != len(rows) or units.max() < 1:
        raise InputError(f"An interval needs at least 2 test {unit}s, and one {unit} for each row.")
    procedure = Procedure(
        model=name_model(model),
        seed=setup.seed,
        held_out=True,
        n_groups=None if setup.groups is None else int(units.max()) + 1,
        scores_groups=setup.score_by == "group",
    )
    predictions = _predict(model, criteria, problem)
    if procedure.scores_groups:
        predictions = predictions.by_group(units)
        units = predictions.rows
    finals = [part.estimator for part in searches_in(model) if part.is_final]
    tuned = _warnings.tuned_by(finals[0] if finals else None, problem)

    found = {}
    for criterion in criteria:
        scores = _score(model, criterion, predictions, procedure.scores_groups)
        independent = setup.groups is None or procedure.scores_groups
        method = _choose(interval, scores, criterion.metric, independent)
        limits = _weighted_limits(criterion, predictions, scores, level) if independent else None
        method = "doubled_wald" if limits else method
        low, high = scores.scale.clip(*limits or _limits(method, scores, units, level, setup.seed))
        # The constant is fitted on the test rows, so it is harder to beat than a trained one.
        baseline = baseline_scores(criterion, predictions, pooled=False)
        caveats = [
            *_warnings.tuned_on_another_metric(tuned, criterion, criteria),
            *_warnings.one_sided_folds(criterion, predictions),
            *_warnings.heavy_tail(criterion, predictions),
            *_warnings.zero_width(low, high),
        ]
        if baseline is not None and low <= baseline[0]:
            caveats.extend(_warnings.no_better_than_constant(criterion))
        evaluation = Evaluation(
            **about_metric(criterion),
            **about_predictions(predictions),
            estimate=scores.estimate,
            low=min(low, scores.estimate),
            high=max(high, scores.estimate),
            level=level,
            method=method,
            estimates=f"the score of this fitted model on new {unit}s",
            protocol=f"{len(rows)} held-out rows",
            unit=unit,
            n_rows=len(rows),
            n_train=0,
            split_scores=scores.split_scores,
            baseline=None if baseline is None else float(baseline[0]),
            warnings=caveats,
            model=model,
            procedure=procedure,
        )
        found[criterion.name] = HeldOut(evaluation, scores, units)
    return found


def _criteria(model: Estimator, scoring: Any) -> tuple[Criterion, ...]:
    """A fitted search is scored by its own metric, unless it is given one."""
    final = getattr(model, "best_estimator_", model)
    if scoring is not None or not is_search(model):
        return make_criteria(final, scoring)
    if not is_several(model.scoring):
        return make_criteria(final, model.scoring)
    # `refit` names the metric, or is a rule such as OneStandardError that does.
    name = model.refit if isinstance(model.refit, str) else getattr(model.refit, "metric", None)
    if name not in model.scorer_:
        raise InputError(
            f"This search has the metrics {list(model.scorer_)}, and its refit names none of "
            "them. Pass scoring."
        )
    return make_criteria(final, model.scoring[name] if isinstance(model.scoring, dict) else name)


def _predict(model: Estimator, criteria: list[Criterion], problem: Problem) -> KeptPredictions:
    classifier, rows = is_classifier(model), np.arange(problem.n_rows)
    classes = problem.encoded[0] if classifier and problem.encoded else None
    methods = {"predict"} if classes is None else {"predict", "predict_proba"}
    for criterion in criteria:
        require_scorable(criterion, problem, classifier)
        if criterion.metric and criterion.metric.relative_to_fold:
            require_variety(problem)
        methods.update(criterion.methods(problem, classifier))
    present = [name for name in sorted(methods) if name == "predict" or hasattr(model, name)]
    responses = {name: respond(model, problem.X, name, classes) for name in present}
    return KeptPredictions(responses, problem, classifier, Splits([Fold(rows, rows)]))


def _score(
    model: Estimator, criterion: Criterion, predictions: KeptPredictions, of_groups: bool
) -> Scores:
    problem = predictions.problem

    def ask_the_model(rows: Ints) -> float:
        return criterion.call(model, take_rows(problem.X, rows), problem, rows)[criterion.name]

    if needs_no_model(criterion):
        score = predictions.score(criterion)
    elif of_groups:
        raise InputError("score_by='group' needs a metric that is named, or from make_scorer.")
    else:
        found = criterion.call(model, problem.X, problem, predictions.rows)
        if criterion.name not in found:
            raise InputError("The scorer returns several metrics. Give a dict of scorers.")
        score = found[criterion.name]
    if not np.isfinite(score):
        raise InputError(
            f"{criterion.title} is undefined on these test rows, as AUC is on a single class. Use "
            "more rows or another metric."
        )
    scores = scores_from(criterion, predictions, np.array([score]), pooled=False)
    return replace(scores, rescore=scores.rescore or partial(scores_where_defined, ask_the_model))


def _weighted_limits(
    criterion: Criterion, predictions: KeptPredictions, scores: Scores, level: float
) -> list[float] | None:
    """For a weighted mean over rows. A sample usually lacks its share of heavy rows with large
    errors, so that a bootstrap covers about 90% for 95%. Hence the doubled variance."""
    weights, metric = criterion.params.get("sample_weight"), criterion.metric
    if weights is None or metric is None:
        return None
    if (own := predictions.per_row(replace(criterion, params={}), metric.row_scores)) is None:
        return None
    mean = np.average(own, weights=weights)
    estimate = _formulas.row_wald(mean + weights / weights.mean() * (own - mean), inflation=2)
    limits = scores.scale.shaped(estimate, level, effective_rows(predictions.rows, weights))
    return [scores.from_row_scale(limit) for limit in limits]


def _choose(interval: str, scores: Scores, metric: Metric | None, independent: bool) -> str:
    by_row = scores.row_scores is not None and independent
    valid = {
        "wilson": by_row and metric is not None and metric.counts_hits,
        "bootstrap_t": by_row,
        "normal": by_row,
        "bootstrap": True,
    }
    if interval == "auto":
        return next(name for name, holds in valid.items() if holds)
    if not valid[interval]:
        needs = "accuracy" if interval == "wilson" else "a metric that is a mean over rows"
        raise InputError(
            f"interval={interval!r} is not valid here: it needs {needs}, on independent rows. "
            "Use 'auto' or 'bootstrap'."
        )
    return interval


def _limits(method: str, scores: Scores, units: Ints, level: float, seed: int) -> list[float]:
    by_row = scores.row_scores
    if method == "bootstrap" or by_row is None:
        return _formulas.central_range(bootstrap_scores(scores, units, seed), level)
    normal = Estimate(float(by_row.mean()), float(by_row.std(ddof=1) / np.sqrt(len(by_row))))
    if method == "wilson":
        limits = _formulas.wilson(normal.centre, len(by_row), normal.quantile(level))
    elif method == "bootstrap_t":
        limits = _formulas.bootstrap_t(by_row, level, DRAWS, np.random.default_rng(seed))
    else:
        limits = normal.limits(level)
    return [scores.from_row_scale(limit) for limit in limits]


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
    positive: Any = None,
) -> Any:
    """Choose on validation rows, refit on training and validation rows, and test once.

    Parameters
    ----------
    search : search
        Its own `cv` is not used.
    X, y : array-like
    validation_size, test_size : float, default=0.2
        Fractions of all the rows, or of the groups.
    groups : array-like, optional
        Each group lies in one part.
    time : array-like, optional
        The parts follow each other in time. It cannot be given with `groups`.
    interval : str, default="auto"
        As in `evaluate_model`.
    scoring, level, random_state, params, positive
        As in `evaluate`.

    Returns
    -------
    Evaluation or Evaluations
        Its `model` is the refitted winner.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> train_validate_test(search, *load_iris(return_X_y=True)).protocol
    '90 training, 30 validation and 30 test rows'
    """
    [search], setup = prepare(
        [as_kinfold(search)],
        X,
        y,
        random_state=random_state,
        scoring=scoring,
        positive=positive,
        groups=groups,
        time=time,
    )
    if not isinstance(search, BaseSearch) or not search.refit:
        raise InputError(
            f"train_validate_test needs a search that refits, and got {type(search).__name__}. "
            "For a model with nothing to choose, fit it and use evaluate_model."
        )
    check_between("test_size", test_size, 0, 1)
    check_between("validation_size", validation_size, 0, 1 - test_size)
    check_option("interval", interval, _HELD_OUT_INTERVALS)
    check_level(level)
    seed, problem = setup.seed, Problem(X, y)
    labels = problem.encoded[1] if is_classifier(search) and problem.encoded else None
    known, test = set_aside(np.arange(problem.n_rows), test_size, labels, groups, time, seed)
    fraction = validation_size / (1 - test_size)
    train, validation = set_aside(known, fraction, labels, groups, time, seed)

    cv = [(np.searchsorted(known, train), np.searchsorted(known, validation))]
    fitted, pairwise = clone(copy(search).set_params(cv=cv)), get_tags(search).input_tags.pairwise
    fit_params = take_params(_for_learners(search, setup) | (params or {}), known, problem.n_rows)
    with naming_one_class_splits(setup, search, Splits([Fold(train, validation)]), None):
        fitted.fit(
            problem.features(known, known, pairwise), take_rows(problem.y, known), **fit_params
        )
    on_test = replace(
        setup,
        X=problem.features(test, known, pairwise),
        y=take_rows(problem.y, test),
        groups=take_rows(groups, test),
        time=None,
    )
    found = hold_out(fitted, on_test, interval, level)

    tuned = _warnings.tuned_by(search, problem)
    criteria = make_criteria(search.estimator, setup.scoring)
    own = [
        c.name
        for c in criteria
        if scoring is None or _warnings.same_metric(tuned, c.recognised(problem))
    ]
    width = found[own[0]].evaluation.high - found[own[0]].evaluation.low if own else None
    history = getattr(fitted, "all_cv_results_", fitted.cv_results_)
    caveats = [
        *_warnings.winner_on_edge(
            search,
            tried=list(history["params"]),
            scores=list(history.get("mean_test_score", ())),
            chosen=[fitted.best_params_],
            width=width,
        ),
        *_warnings.duplicates_across_splits(problem, Splits([Fold(known, test)])),
    ]
    protocol = f"{len(train)} training, {len(validation)} validation and {len(test)} test rows"
    results = {}
    for name, held in found.items():
        result = held.evaluation
        comparable = name in own and hasattr(fitted, "best_score_")
        results[name] = replace(
            result,
            protocol=protocol,
            approximate=time is not None,
            n_rows=problem.n_rows,
            n_train=len(known),
            predictions=result.predictions.assign(row=test),
            chosen_params=[fitted.best_params_],
            optimism=float(fitted.best_score_ - result.estimate) if comparable else None,
            warnings=result.warnings + caveats,
            route=fitted.route_,
            route_reason=fitted.route_reason_,
            model=fitted.best_estimator_,
        )
    return Evaluations(results) if is_several(scoring) else results["score"]


def _for_learners(search: BaseSearch, setup: Setup) -> Params:
    """Some models validate within their own `fit`, and need the groups or the time for it."""
    name, value = ("groups", setup.groups) if setup.time is None else ("time", setup.time)
    keywords = [part.keyword(name) for part in learners_in(search)] if value is not None else []
    return {keyword: value for keyword in keywords if keyword}


def set_aside(
    rows: Ints, fraction: float, labels: Ints | None, groups: Data, time: Data, seed: int
) -> tuple[Ints, Ints]:
    """Split `rows` into those kept and a fraction set aside: the latest, whole groups, or any."""
    refuse_groups_with_time(groups, time)
    for given in (groups, time):
        if given is not None and count_rows(given) <= rows.max():
            raise InputError("groups and time must have one value for each row of X.")
    if time is not None:
        times = number_groups(time, "time")[rows]
        aside = times >= np.quantile(times, 1 - fraction, method="higher")
    else:
        aside = np.zeros(len(rows), bool)
        if groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=seed)
            _, taken = next(splitter.split(rows, groups=number_groups(groups)[rows]))
        else:
            # Evenly spaced picks from rows shuffled within each class are a stratified sample.
            order = np.random.default_rng(seed).permutation(len(rows))
            if labels is not None:
                order = order[np.argsort(labels[rows][order], kind="stable")]
            count = round(fraction * len(rows))
            taken = order[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)]
        aside[taken] = True
    if aside.all() or not aside.any():
        raise InputError(f"{len(rows)} rows are too few to set {fraction:.0%} of them aside.")
    return rows[~aside], rows[aside]
