"""`evaluate`: how good is an algorithm?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, TimeSeriesSplit

from kinfold._caveat import Caveat
from kinfold._checks import check_between
from kinfold._types import Data, Estimator, Floats, Folder, Params
from kinfold.inference import _bbc, _warnings
from kinfold.inference._baseline import baseline_scores
from kinfold.inference._design import Design
from kinfold.inference._evaluator import Evaluator, Setup, seed_from
from kinfold.inference._formulas import corrected_t
from kinfold.inference._intervals import METHODS, Evidence, choose_method, require_evidence
from kinfold.inference._refitting_intervals import SUBSAMPLES
from kinfold.inference._result import Evaluation, prediction_frame
from kinfold.inference._scores import unbounded_losses
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds
from kinfold.runtime import Progress
from kinfold.scoring import Responses
from kinfold.search import Part, uses_groups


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
) -> Evaluation:
    """Cross-validate an estimator, and give its score an interval that covers the truth.

    A search is tuned afresh inside every split, which is nested cross-validation.

    Parameters
    ----------
    estimator : estimator or search
    X, y : array-like
    cv : int, splitter or list of index pairs, optional
        By default 10 folds, shuffled and stratified, with fewer repeats for larger tables. A
        number gives that many shuffled folds, once.
    scoring : str or scorer, optional
        One metric. By default the search's, or the estimator's `score`.
    groups : array-like, optional
        Rows of a group stay together at both levels, and the score is that on new groups.
    time : array-like, optional
        Each row's time. Splits at both levels train on the past and test on what follows.
    interval : str, default="auto"
        See docs/intervals.md.
    level : float, default=0.95
    random_state : int, RandomState or None, default=0
        Seeds the default splits and any resampling.
    n_jobs : int, optional
    params : dict, optional
        Passed to `fit`.
    pool : {"auto", True, False}, default="auto"
        As in `GridSearchCV`. With the default splits, "auto" also pools R² over small, grouped
        or forward folds.
    checkpoint : path, optional
        A folder for finished work. An evaluation that was killed continues from it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> result = evaluate(search, *load_iris(return_X_y=True))
    >>> 0.85 < result.low < result.estimate < result.high < 1
    True
    """
    check_between("level", level, 0, 1)
    seed = seed_from(random_state, checkpoint)
    setup = Setup(X, y, cv, scoring, groups, time, params, pool, seed, n_jobs)
    subject = make_subject(estimator, setup, interval)
    with setup.running("Evaluating", checkpoint, estimator, interval) as progress:
        if interval == "bbc_cv":
            return _evaluate_by_bbc(subject, level, progress)
        return evaluate_on(subject, subject.design(), interval, level, progress)[0]


def make_subject(estimator: Estimator, setup: Setup, interval: str) -> Evaluator:
    """Two published intervals come with splits of their own, for when the user gives none."""
    cv = None
    if setup.cv is None and not setup.forward and interval == "bates":
        cv = ShuffledFolds(5, 25 if len(setup.y) <= 1000 else 10, seed=setup.seed)
    elif setup.cv is None and not setup.forward and interval == "conservative_z":
        splitter = ShuffleSplit if setup.groups is None else GroupShuffleSplit
        cv = splitter(SUBSAMPLES, test_size=0.1, random_state=setup.seed)
    return Evaluator(estimator, setup, cv)


def evaluate_on(
    subject: Evaluator, design: Design, interval: str, level: float, progress: Progress
) -> tuple[Evaluation, Evidence]:
    pooled = subject.pools(design, interval)
    name = choose_method(interval, design, subject.criterion, pooled)
    method, share = METHODS[name], 0.2 if name in ("bates", "conservative_z") else 1.0
    measured = subject.measure(design.splits, progress.part(share), pooled)
    require_evidence(name, measured)
    evidence = Evidence(
        design, measured, partial(subject.measure, progress=progress.part(1 - share))
    )
    _, estimate, low, high = method.limits(evidence, level)
    run = subject.runs[design.splits]
    best_scores = np.array(run.best_scores)
    comparable = len(best_scores) and np.isfinite(best_scores).all() and subject.chooses_by_metric
    result = _describe(
        subject,
        design,
        run.table.responses() if subject.problem.y is not None else {},
        run.tried,
        method.target,
        estimate=estimate,
        low=low,
        high=high,
        level=level,
        method=name,
        split_scores=measured.split_scores,
        pooled=pooled,
        chosen_params=run.chosen,
        optimism=float(best_scores.mean() - estimate) if comparable else None,
    )
    nested = "nested " if subject.validator.searches else ""
    return replace(result, protocol=nested + design.describe()), evidence


def _evaluate_by_bbc(subject: Evaluator, level: float, progress: Progress) -> Evaluation:
    scores, selection, design = _bbc.correct_search(subject, progress)
    [scored], best, metric = selection.run.history.rounds, selection.best, selection.metric
    assert best is not None
    assert metric is not None
    low, high = np.quantile(scores, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return _describe(
        subject,
        design,
        scored.table.responses(best),
        scored.candidates,
        _bbc.TARGET,
        estimate=float(scores.mean()),
        low=low,
        high=high,
        level=level,
        method="bbc_cv",
        split_scores=scored.table.test[metric][best],
        pooled=metric in scored.table.pooled,
        chosen_params=[scored.candidates[best]] * len(design.splits),
        optimism=float(scored.means(metric)[best] - scores.mean()),
    )


def _describe(
    subject: Evaluator,
    design: Design,
    responses: Responses,
    tried: list[Params],
    target: str,
    **fields: Any,
) -> Evaluation:
    """Add to an interval what every cross-validated result carries."""
    splits, explanation = design.splits, subject.validator.engine.explain()
    n_train = round(splits.train_sizes.mean())
    baseline = baseline_scores(
        subject.criterion, subject.problem, subject.classifier, splits, fields["pooled"]
    )
    result = Evaluation(
        metric=subject.metric,
        estimates=target.format(unit=design.unit, n_train=n_train, n_rows=design.n_rows),
        approximate=design.forward,
        protocol=design.describe(),
        unit=design.unit,
        n_rows=design.n_rows,
        n_train=n_train,
        baseline=None if baseline is None else float(baseline.mean()),
        predictions=prediction_frame(
            splits.cell_splits, splits.cell_rows, responses.get("predict")
        ),
        route=explanation.route,
        route_reason=explanation.reason,
        **fields,
    )
    result.warnings.extend(_warnings.winner_on_edge(tried, result.chosen_params))
    result.warnings.extend(_doubts_about_the_data(subject, design, responses))
    result.warnings.extend(_warnings.zero_width(result.low, result.high))
    if baseline is not None and not _beats(result, baseline, design):
        result.warnings.append(_warnings.no_better_than_constant())
    return result


def _doubts_about_the_data(
    subject: Evaluator, design: Design, responses: Responses
) -> Iterator[Caveat]:
    problem, rows = subject.problem, design.splits.cell_rows
    yield from _warnings.duplicates_across_splits(problem, design.splits)
    inner_differs = any(_splits_otherwise(part, design) for part in subject.validator.searches)
    yield from _warnings.groups_across_splits(design, inner_differs)
    if subject.classifier and problem.encoded is not None:
        n_folds = 2 if design.kind == "leave-one-out" else round(1 / design.test_fraction)
        classes, labels = problem.encoded
        names = subject.setup.class_names
        shown = [names[place] for place in classes] if names else classes.tolist()
        yield from _warnings.small_classes(shown, labels, min(n_folds, len(design.splits)))
    losses = unbounded_losses(subject.criterion, responses, problem, subject.classifier, rows)
    if losses is not None:
        yield from _warnings.heavy_tail(losses, rows)


def _splits_otherwise(search: Part, design: Design) -> bool:
    cv = search.estimator.cv
    if design.grouped and not (uses_groups(cv) and search.keyword("groups")):
        return True
    return design.forward and not isinstance(cv, ForwardFolds | TimeSeriesSplit)


def _beats(result: Evaluation, baseline: Floats, design: Design) -> bool:
    if result.pooled or result.method == "bbc_cv" or design.kind == "single":
        return bool(result.low > baseline.mean())
    gain = corrected_t(result.split_scores - baseline, design.test_fraction, floor=1)
    return gain.limits(result.level)[0] > 0
