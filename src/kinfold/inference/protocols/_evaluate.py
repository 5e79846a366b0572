"""`evaluate`: how good is an algorithm?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from kinfold._caveat import Caveat
from kinfold._checks import check_level, check_option
from kinfold._errors import InputError
from kinfold._rows import count_rows
from kinfold._types import Array, Data, Estimator, Floats, Folder, Ints, Params
from kinfold.inference._design import Design, ShuffledFolds, is_approximate, number_groups
from kinfold.inference._predictions import KeptPredictions, baseline_scores
from kinfold.inference._setup import Setup, prepare
from kinfold.inference.intervals._formulas import central_range, corrected_t
from kinfold.inference.intervals._intervals import (
    INTERVALS,
    SUBSAMPLES,
    choose_interval,
    require_evidence,
)
from kinfold.inference.intervals._scores import (
    Evidence,
    Scores,
    defined_only,
    draw_counts,
    scores_from,
)
from kinfold.inference.protocols._evaluator import Evaluator, Outcome
from kinfold.inference.results import _warnings
from kinfold.inference.results._evaluation import (
    Evaluation,
    Evaluations,
    Procedure,
    about_metric,
    about_predictions,
    describe_tuning,
    name_model,
)
from kinfold.inference.results._warnings import same_metric, tuned_by
from kinfold.runtime import Progress
from kinfold.scoring import Criterion, Splits, SweepMetric, Truth, is_several
from kinfold.search import Choices, GridSearchCV, RandomizedSearchCV

_FURTHER_FRACTION = 0.8  # of the progress bar, for an interval's `further_splits`

_BBC_TARGET = "the score on {new} of the model that this search selects"


def evaluate(
    estimator: Estimator,
    X: Data,
    y: Data = None,
    *,
    cv: Any = None,
    scoring: Any = None,
    groups: Data = None,
    time: Data = None,
    interval: str = "auto",
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: Params | None = None,
    pool: bool | str = "auto",
    checkpoint: Folder | None = None,
    positive: Any = None,
    score_by: str = "row",
    share_folds: bool = False,
) -> Any:
    """Cross-validate an estimator, and give its score a confidence interval.

    A search is tuned afresh inside every split, which is nested cross-validation.

    Parameters
    ----------
    estimator : estimator or search
    X, y : array-like
    cv : int, splitter or list of index pairs, optional
        By default 10 folds, shuffled and stratified, with fewer repeats for larger tables. A
        number gives that many shuffled folds, once.
    scoring : str, scorer, list of str or dict, optional
        By default the search's metric, or the estimator's `score`. The names are scikit-learn's,
        "sensitivity" and "specificity". Several metrics are measured in one run.
    groups : array-like, optional
        Rows of a group stay together at both levels, and the score is that on new groups.
    time : array-like, optional
        Each row's time. Splits at both levels train on the past and test on what follows.
    interval : str, default="auto"
        "auto" picks by the splits and the metric among "shaped_t", "doubled_wald",
        "doubled_bootstrap" and "forward_t". The published methods are "corrected_t",
        "conservative_z", "bates", "row_wald", "bbc_cv" and "newey_west"; "fold_floor_t" is a
        wider "corrected_t". One that is not valid for the job is refused, with the reason.
    level : float, default=0.95
    random_state : int, RandomState or None, default=0
        Seeds the default splits and any resampling.
    n_jobs : int, optional
    params : dict, optional
        Passed to `fit`.
    pool : {"auto", True, False}, default="auto"
        Whether to score all the splits' predictions as one set. "auto" does where some test set
        lacks what the metric needs, such as a class, and where the default folds would bias it:
        R² on small folds, and F1 or precision with a rare class.
    checkpoint : path, optional
        A folder for finished work. An evaluation that was killed continues from it.
    positive : label, optional
        The class that F1, precision, recall and their like are about. By default 1, true or yes
        where the labels are such a pair, and otherwise the rarer. A search by such a metric
        keeps scikit-learn's 1 if that is a label, and 1 is then the default here too.
    score_by : {"row", "group"}, default="row"
        "group" scores one prediction for each group: its rows' mean, or their commonest class.
    share_folds : bool, default=False
        Tune a search on the other outer folds, in place of its own `cv`. One fit then serves two
        splits: with `cv=5`, a grid takes 10 fits for each candidate and not 25.

    Returns
    -------
    Evaluation or Evaluations
        With a list or dict as `scoring`, a mapping from each name to its `Evaluation`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> result = evaluate(search, *load_iris(return_X_y=True))
    >>> 0.85 < result.low < result.estimate < result.high < 1
    True
    """
    check_level(level)
    check_option("interval", interval, ("auto", *INTERVALS, "bbc_cv"))
    [estimator], setup = prepare(
        [estimator],
        X,
        y,
        random_state=random_state,
        checkpoint=checkpoint,
        cv=cv,
        scoring=scoring,
        positive=positive,
        groups=groups,
        time=time,
        params=params,
        pool=pool,
        n_jobs=n_jobs,
        score_by=score_by,
        share_folds=share_folds,
    )
    evaluator = make_evaluator(estimator, setup, interval)
    shared = ["share_folds"] if share_folds else []
    with setup.running("Evaluating", checkpoint, estimator, interval, *shared) as progress:
        if interval == "bbc_cv":
            results = evaluate_by_bbc(evaluator, level, progress)
        else:
            results = evaluate_on(evaluator, evaluator.design(), interval, level, progress)
    return results if is_several(scoring) else results.first


def make_evaluator(estimator: Estimator, setup: Setup, interval: str) -> Evaluator:
    """Two published intervals come with splits of their own, for when the user gives none."""
    if setup.share_folds and interval in ("bates", "conservative_z", "bbc_cv"):
        raise InputError(f"interval={interval!r} has splits of its own, so it cannot share_folds.")
    cv = None
    if setup.cv is None and not setup.forward and interval == "bates":
        cv = ShuffledFolds(5, 25 if count_rows(setup.X) <= 1000 else 10, seed=setup.seed)
    elif setup.cv is None and not setup.forward and interval == "conservative_z":
        splitter = ShuffleSplit if setup.groups is None else GroupShuffleSplit
        cv = splitter(SUBSAMPLES, test_size=0.1, random_state=setup.seed)
    return Evaluator(estimator, setup, cv)


def evaluate_on(
    evaluator: Evaluator, design: Design, interval: str, level: float, progress: Progress
) -> Evaluations:
    return evaluate_with_evidence(evaluator, design, interval, level, progress)[0]


def evaluate_with_evidence(
    evaluator: Evaluator, design: Design, interval: str, level: float, progress: Progress
) -> tuple[Evaluations, dict[str, Evidence]]:
    asked = INTERVALS.get(interval)
    by_split = asked is not None and asked.reads == "splits"
    pooled = evaluator.pooled(design, if_misleading=not by_split, if_biased=asked is None)
    chosen = {
        c.name: choose_interval(interval, design, c, c.name in pooled) for c in evaluator.criteria
    }
    further = Splits(asked.further_splits(design)) if asked and asked.further_splits else None

    outcome = evaluator.run(design, pooled, progress.part(1 - _FURTHER_FRACTION if further else 1))
    for name, method in chosen.items():
        require_evidence(method, outcome.scores[name])
    more = {}
    if further is not None:
        other = replace(design, splits=further)
        more = evaluator.run(other, (), progress.part(_FURTHER_FRACTION)).scores

    evidence, limits = {}, {}
    for name, method in chosen.items():
        evidence[name] = Evidence(design.scored, outcome.scores[name], more.get(name))
        found = INTERVALS[method].limits(evidence[name], level)
        limits[name] = Limits(*found, level=level, method=method, target=INTERVALS[method].target)
    return Evaluations(summarise(evaluator, design, outcome, limits)), evidence


def evaluate_by_bbc(evaluator: Evaluator, level: float, progress: Progress) -> Evaluations:
    """Bootstrap bias-corrected cross-validation: an honest score from one search, with no nesting.

    It has no outer splits, so it is a protocol of its own and not one of `INTERVALS`.
    """
    _require_valid_for_bbc(evaluator)
    setup, problem, classifier = evaluator.setup, evaluator.problem, evaluator.classifier
    [criterion], nested = evaluator.criteria, evaluator.validator.nested
    sweep = criterion.sweep_metric(problem, classifier)
    assert nested is not None
    assert sweep is not None
    selection = nested.select(progress, ("predict", *criterion.methods(problem, classifier)))
    run, best, metric = selection.run, selection.best, selection.metric
    assert best is not None
    assert metric is not None
    grouped = setup.groups is not None
    units = number_groups(setup.groups) if grouped else run.rows
    design = Design(run.splits, units, grouped=grouped, forward=False, seed=setup.seed)

    table, rows = run.history.rounds[0].table, run.splits.cell_rows
    usable = np.flatnonzero(~table.failed().any(axis=1)).tolist()
    each: list[Any] = [criterion.read(sweep, table.responses(i), problem) for i in usable]
    truth = criterion.truth(problem, classifier, rows, np.zeros(len(rows), int))
    drawn = _scores_of_winners(sweep, each, truth, units[rows], setup.seed)
    low, high = central_range(drawn, level)

    predictions = KeptPredictions(table.responses(best), problem, classifier, run.splits)
    scores = scores_from(criterion, predictions, table.test[metric][best], metric in table.pooled)
    searched = Choices(
        chosen=[selection.params] * len(run.splits),
        best_scores=[selection.score],
        tried=selection.candidates,
        tried_scores=list(run.history.means(metric)),
    )
    outcome = Outcome(searched, predictions, {criterion.name: scores})
    limits = Limits(float(drawn.mean()), low, high, level, method="bbc_cv", target=_BBC_TARGET)
    return Evaluations(summarise(evaluator, design, outcome, {criterion.name: limits}))


def _scores_of_winners(
    sweep: SweepMetric, candidates: list[Array], truth: Truth, units: Ints, seed: int
) -> Floats:
    """The score of each bootstrap draw's best candidate, on the rows that the draw left out."""
    together = np.concatenate(candidates, axis=2 if sweep.reads == "values" else 1)
    scores = []
    for counts in draw_counts(units, seed):
        drawn = sweep.score(together, truth._replace(weights=truth.weights * counts))[0]
        left_out = np.flatnonzero(counts == 0)
        if len(left_out) and not np.isnan(drawn).all():
            winner = candidates[int(np.nanargmax(drawn))]
            unseen = truth.of(left_out, truth.splits[left_out])
            scores.append(sweep.score(winner[left_out], unseen)[0, 0])
    return defined_only(np.array(scores))


def _require_valid_for_bbc(evaluator: Evaluator) -> None:
    search, setup, problem = evaluator.validator.search, evaluator.setup, evaluator.problem
    criterion = evaluator.criteria[0]
    objections = {
        "it needs a grid or random search, which scores every candidate on every row": (
            not isinstance(search, GridSearchCV | RandomizedSearchCV) or callable(search.refit)
        ),
        "it uses the search's own splits, so cv must be None": setup.cv is not None,
        "it resamples rows as independent, which rows in time order are not": setup.forward,
        "it scores rows, and these are scored by group": setup.score_by == "group",
        "it always pools, so pool cannot be False": not setup.pool,
        "scoring must be the one metric that the search chooses by": (
            len(evaluator.criteria) > 1 or not same_metric(tuned_by(search, problem), criterion)
        ),
        f"it needs a built-in metric, which {criterion.title} is not": (
            criterion.sweep_metric(problem, evaluator.classifier) is None
        ),
        "it needs a search that is not wrapped, subclassed or given callbacks": (
            evaluator.validator.nested is None
        ),
    }
    for reason, holds in objections.items():
        if holds:
            raise InputError(f"interval='bbc_cv' is not valid here: {reason}. Use 'auto'.")


class Limits(NamedTuple):
    """An estimate, its limits, and the method that gave them."""

    estimate: float
    low: float
    high: float
    level: float
    method: str
    target: str  # what is estimated, with gaps for {new}, {n_train} and {n_rows}


def summarise(
    evaluator: Evaluator, design: Design, outcome: Outcome, limits: dict[str, Limits]
) -> dict[str, Evaluation]:
    """Add the baseline, the wording and the warnings to each criterion's limits."""
    search, run = evaluator.validator.search, outcome.run
    tuned = _warnings.tuned_by(search, evaluator.problem)
    of_the_data = list(_doubts_about_the_data(evaluator, design, outcome))
    if search is not None:
        comparable = [limits[c.name] for c in evaluator.criteria if _warnings.same_metric(tuned, c)]
        width = comparable[0].high - comparable[0].low if comparable else None
        of_the_data[:0] = _warnings.winner_on_edge(
            search, tried=run.tried, scores=run.tried_scores, chosen=run.chosen, width=width
        )

    route, route_reason = evaluator.route()
    n_train = round(design.splits.train_sizes.mean())
    new = "new rows of the same groups" if design.divides_groups else f"new {design.unit}s"
    procedure = Procedure(
        model=name_model(evaluator.estimator),
        tuning=None if search is None else describe_tuning(search, run.tried, tuned),
        splits=design.describe(),
        seed=design.seed,
        forward=design.forward,
        n_groups=design.n_units if design.grouped else None,
        scores_groups=design.scores_groups,
        stratified=bool(getattr(evaluator.splitter, "stratify", False)),
    )
    kept = about_predictions(outcome.predictions, evaluator.setup.class_names)
    labels, results = outcome.predictions.labels, {}
    for criterion in evaluator.criteria:
        found, scores = limits[criterion.name], outcome.scores[criterion.name]
        baseline = baseline_scores(criterion, outcome.predictions, scores.pooled)
        caveats = [
            *of_the_data,
            *_warnings.tuned_on_another_metric(tuned, criterion, evaluator.criteria),
            *_doubts_about_the_score(criterion, outcome, found),
        ]
        if baseline is not None and not _beats(found, scores, baseline, design.scored):
            caveats.extend(_warnings.not_shown_better(criterion, scores.split_scores, baseline))
        optimism = None
        if run.best_scores and _warnings.same_metric(tuned, criterion) and not design.scores_groups:
            optimism = float(np.mean(run.best_scores) - found.estimate)
        results[criterion.name] = Evaluation(
            **about_metric(criterion, evaluator.setup.class_names),
            **kept,
            estimate=found.estimate,
            low=found.low,
            high=found.high,
            level=found.level,
            method=found.method,
            estimates=found.target.format(new=new, n_train=n_train, n_rows=design.n_rows),
            approximate=is_approximate(criterion, design.scored, labels, scores.pooled),
            protocol=_protocol(evaluator, design, found),
            unit=design.unit,
            n_rows=design.n_rows,
            n_train=n_train,
            split_scores=scores.split_scores,
            pooled=scores.pooled,
            baseline=None if baseline is None else float(baseline.mean()),
            chosen_params=run.chosen,
            optimism=optimism if optimism is not None and np.isfinite(optimism) else None,
            warnings=caveats,
            route=route,
            route_reason=route_reason,
            procedure=procedure,
        )
    return results


def _protocol(evaluator: Evaluator, design: Design, found: Limits) -> str:
    nested = "nested " if evaluator.is_nested and found.method != "bbc_cv" else ""
    scored = ", one prediction for each group" if design.scores_groups else ""
    return nested + design.describe() + scored


def _doubts_about_the_data(
    evaluator: Evaluator, design: Design, outcome: Outcome
) -> Iterator[Caveat]:
    if not evaluator.setup.screened:
        yield from _warnings.duplicates_across_splits(evaluator.problem, design.splits)
    yield from _warnings.groups_across_splits(design, evaluator.validator.searches)
    if outcome.predictions.encoded is not None:
        scored, (classes, labels) = design.scored, outcome.predictions.encoded
        n_folds = 2 if scored.kind == "leave-one-out" else round(1 / scored.test_fraction)
        names = evaluator.setup.class_names
        shown = [names[place] for place in classes] if names else classes.tolist()
        yield from _warnings.small_classes(shown, labels, min(n_folds, len(scored.splits)))


def _doubts_about_the_score(
    criterion: Criterion, outcome: Outcome, found: Limits
) -> Iterator[Caveat]:
    if not outcome.scores[criterion.name].pooled and found.method != "bbc_cv":
        yield from _warnings.one_sided_folds(criterion, outcome.predictions)
    yield from _warnings.heavy_tail(criterion, outcome.predictions)
    yield from _warnings.zero_width(found.low, found.high)


def _beats(found: Limits, scores: Scores, baseline: Floats, design: Design) -> bool:
    """Whether the model is shown to be better than the constant guess."""
    if scores.pooled or found.method == "bbc_cv" or design.kind == "single":
        return bool(found.low > baseline.mean())
    gain = corrected_t(scores.split_scores - baseline, design.test_fraction, floor=1)
    return gain.limits(found.level)[0] > 0
