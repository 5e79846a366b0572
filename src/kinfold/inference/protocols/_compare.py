"""`compare` and `compare_models`: which is better?"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from kinfold._checks import check_level, check_option
from kinfold._errors import InputError
from kinfold._types import Data, Estimator, Folder, Params
from kinfold.inference._design import Design
from kinfold.inference._setup import prepare
from kinfold.inference.intervals import _paired
from kinfold.inference.intervals._intervals import INTERVALS
from kinfold.inference.intervals._scores import Evidence
from kinfold.inference.protocols._evaluate import evaluate_with_evidence, make_evaluator
from kinfold.inference.protocols._evaluator import Evaluator
from kinfold.inference.protocols._holdout import hold_out
from kinfold.inference.results._comparison import Comparison, Comparisons, Difference, judge
from kinfold.inference.results._evaluation import Evaluation
from kinfold.runtime import Progress
from kinfold.scoring import is_several


def compare(
    estimators: Mapping[str, Estimator],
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
    pool: bool | str = "auto",
    checkpoint: Folder | None = None,
    positive: Any = None,
    score_by: str = "row",
    test: str = "auto",
) -> Any:
    """Evaluate estimators or searches on identical splits, and test each pair's difference.

    Parameters
    ----------
    estimators : dict
        Two or more, by name.
    X, y : array-like
    interval : str, default="auto"
        As in `evaluate`, but for "bbc_cv". A named one is applied to the differences too.
    test : {"auto", "sharp_t", "fold_floor_t", "corrected_t"}, default="auto"
        The paired test. "sharp_t" holds false positives to about 5%, and finds more real
        differences than the cautious "fold_floor_t"; "corrected_t" can exceed 5%. "auto" is
        "fold_floor_t" for one metric and "sharp_t" for several. Pooled metrics, leave-one-out and
        time order are always tested by their own interval.
    cv, scoring, groups, time, level, random_state, n_jobs, pool, checkpoint, positive, score_by
        As in `evaluate`.

    Returns
    -------
    Comparison or Comparisons
        With a list or dict as `scoring`, a mapping from each name to its `Comparison`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> learners = {"5-NN": KNeighborsClassifier(5), "100-NN": KNeighborsClassifier(100)}
    >>> compare(learners, *load_iris(return_X_y=True)).difference("5-NN", "100-NN").verdict
    'better'
    """
    _require_several(estimators)
    check_level(level)
    check_option("interval", interval, ("auto", *INTERVALS))
    check_option("test", test, ("auto", *_paired.FLOORS))
    if test == interval == "auto" and is_several(scoring):
        test = "sharp_t"
    learners, setup = prepare(
        estimators.values(),
        X,
        y,
        random_state=random_state,
        checkpoint=checkpoint,
        cv=cv,
        scoring=scoring,
        positive=positive,
        groups=groups,
        time=time,
        pool=pool,
        n_jobs=n_jobs,
        score_by=score_by,
    )
    estimators = dict(zip(estimators, learners, strict=True))
    evaluators = {name: make_evaluator(e, setup, interval) for name, e in estimators.items()}
    _require_one_metric({name: e.criteria[0].title for name, e in evaluators.items()})
    design = next(iter(evaluators.values())).design()
    with setup.running("Comparing", checkpoint, estimators, interval) as progress:
        results = compare_on(evaluators, design, interval, level, progress, test=test)
    return results if is_several(scoring) else results.first


def compare_on(
    evaluators: dict[str, Evaluator],
    design: Design,
    interval: str,
    level: float,
    progress: Progress,
    *,
    test: str = "auto",
) -> Comparisons:
    results, evidence = {}, {}
    for name, evaluator in evaluators.items():
        results[name], evidence[name] = evaluate_with_evidence(
            evaluator, design, interval, level, progress.part(1 / len(evaluators))
        )
    comparisons = {}
    for metric in next(iter(results.values())):
        evaluations = {name: found[metric] for name, found in results.items()}
        own = {name: found[metric] for name, found in evidence.items()}
        automatic = test == interval == "auto"
        named = "fold_floor_t" if automatic else None if test == "auto" else test
        differences, sharper = _differences(evaluations, own, named), []
        if automatic and differences[0].method == "fold_floor_t":
            sharper = _differences(evaluations, own, "sharp_t")
        comparisons[metric] = Comparison(evaluations, differences, level, sharper)
    return Comparisons(comparisons)


def _differences(
    evaluations: dict[str, Evaluation], evidence: dict[str, Evidence], test: str | None
) -> list[Difference]:
    first = next(iter(evaluations.values()))
    tests = {
        (a, b): _paired.on_splits(evidence[a].minus(evidence[b]), first.method, test)
        for a, b in combinations(evaluations, 2)
    }
    return judge(evaluations, tests, first.level)


def compare_models(
    models: Mapping[str, Estimator],
    X_test: Data,
    y_test: Data,
    *,
    scoring: Any = None,
    groups: Data = None,
    level: float = 0.95,
    random_state: Any = 0,
    positive: Any = None,
    score_by: str = "row",
) -> Any:
    """Compare fitted models on the same held-out rows.

    The paired test is McNemar's exact one for accuracy, a t-test for a mean loss, and a bootstrap
    for other metrics and for `groups`.

    Parameters
    ----------
    models : dict
        Two or more fitted models, by name.
    X_test, y_test : array-like
    scoring, groups, level, random_state, positive, score_by
        As in `evaluate_model`.

    Returns
    -------
    Comparison or Comparisons
        With a list or dict as `scoring`, a mapping from each name to its `Comparison`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> models = {f"{k}-NN": KNeighborsClassifier(k).fit(X[::2], y[::2]) for k in (5, 75)}
    >>> compare_models(models, X[1::2], y[1::2]).contenders
    ['5-NN']
    """
    _require_several(models)
    _, setup = prepare(
        models.values(),
        X_test,
        y_test,
        random_state=random_state,
        fitted=True,
        scoring=scoring,
        positive=positive,
        groups=groups,
        score_by=score_by,
    )
    held_out = {name: hold_out(model, setup, "auto", level) for name, model in models.items()}
    comparisons = {}
    for metric in next(iter(held_out.values())):
        held = {name: found[metric] for name, found in held_out.items()}
        evaluations = {name: found.evaluation for name, found in held.items()}
        _require_one_metric({name: result.metric for name, result in evaluations.items()})
        tests = {
            (a, b): _paired.on_held_out(
                held[a].scores.minus(held[b].scores),
                held[a].evaluation.method,
                held[a].units,
                setup.seed,
            )
            for a, b in combinations(models, 2)
        }
        comparisons[metric] = Comparison(evaluations, judge(evaluations, tests, level), level)
    return Comparisons(comparisons) if is_several(scoring) else comparisons["score"]


def _require_several(estimators: Any) -> None:
    if not isinstance(estimators, Mapping) or len(estimators) < 2:
        raise InputError("Give at least two estimators by name, as in {'a': first, 'b': second}.")


def _require_one_metric(metrics: Params) -> None:
    if len(set(metrics.values())) > 1:
        raise InputError(f"These would be scored by different metrics: {metrics}. Pass scoring.")
