"""`evaluate`: how good is an algorithm?"""

from dataclasses import replace
from typing import Any

from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from kinfold._checks import check_level, check_option
from kinfold._rows import count_rows
from kinfold._types import Data, Estimator, Folder, Params
from kinfold.inference._bbc import evaluate_by_bbc
from kinfold.inference._design import Design
from kinfold.inference._evaluator import Evaluator
from kinfold.inference._evidence import Evidence
from kinfold.inference._intervals import INTERVALS, choose_interval, require_evidence
from kinfold.inference._refitting_intervals import SUBSAMPLES
from kinfold.inference._result import Evaluations
from kinfold.inference._setup import Setup, seed_from, with_positive
from kinfold.inference._splitters import ShuffledFolds
from kinfold.inference._summary import Limits, summarise
from kinfold.runtime import Progress
from kinfold.scoring import Splits, is_several

_FURTHER_FRACTION = 0.8  # of the work, when an interval has splits of its own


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
        A folder for finished work. An evaluation that was killed continues from it. With one
        metric, probabilities are then kept only if it reads them.
    positive : label, optional
        The class that F1, precision, recall and their like are about. By default 1.
    score_by : {"row", "group"}, default="row"
        "group" scores one prediction for each group: its rows' mean, or their commonest class.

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
    setup = Setup(
        X,
        y,
        cv=cv,
        scoring=with_positive(scoring, positive),
        groups=groups,
        time=time,
        params=params,
        pool=pool,
        seed=seed_from(random_state, checkpoint),
        n_jobs=n_jobs,
        score_by=score_by,
        keep_probabilities=checkpoint is None,
    )
    evaluator = make_evaluator(estimator, setup, interval)
    with setup.running("Evaluating", checkpoint, estimator, interval) as progress:
        if interval == "bbc_cv":
            results = evaluate_by_bbc(evaluator, level, progress)
        else:
            results = evaluate_on(evaluator, evaluator.design(), interval, level, progress)
    return results if is_several(scoring) else results.first


def make_evaluator(estimator: Estimator, setup: Setup, interval: str) -> Evaluator:
    """Two published intervals come with splits of their own, for when the user gives none."""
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
