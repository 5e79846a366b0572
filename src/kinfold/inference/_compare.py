"""Paired comparisons that do not cry wolf."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import pandas as pd

from kinfold._checks import check_between, check_option
from kinfold._types import Data, Estimator, Folder, Params
from kinfold.inference import _formulas
from kinfold.inference._bootstrap import bootstrap_scores
from kinfold.inference._design import Design
from kinfold.inference._evaluate import evaluate_on, make_subject
from kinfold.inference._evaluator import Evaluator, Setup, seed_from
from kinfold.inference._formulas import Estimate
from kinfold.inference._holdout import HeldOut, hold_out
from kinfold.inference._intervals import METHODS, Evidence
from kinfold.inference._result import Evaluation, Printable, figures, to_plain
from kinfold.inference._scales import Scale
from kinfold.runtime import Progress


@dataclass(frozen=True)
class Difference:
    """The first's score less the second's. Higher is better, so a positive one favours the first.

    `p_value` is Holm-adjusted for all the pairs in the comparison, and decides `verdict`:
    "better", "worse" or "inconclusive". The interval is for this pair alone.
    `intervals_overlap` is about the two separate intervals; a paired test can tell two models
    apart even when they do.
    """

    first: str
    second: str
    estimate: float
    low: float
    high: float
    p_value: float
    unadjusted_p_value: float
    verdict: str
    method: str
    intervals_overlap: bool

    def _reversed(self) -> "Difference":
        return replace(
            self,
            first=self.second,
            second=self.first,
            estimate=0.0 - self.estimate,
            low=0.0 - self.high,
            high=0.0 - self.low,
            verdict={"better": "worse", "worse": "better"}.get(self.verdict, self.verdict),
        )


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """Each learner's `Evaluation`, by name, and the `differences` of every pair."""

    evaluations: dict[str, Evaluation]
    differences: list[Difference]
    level: float

    def difference(self, first: str, second: str) -> Difference:
        for found in self.differences:
            if {found.first, found.second} == {first, second}:
                return found if found.first == first else found._reversed()
        raise ValueError(f"Name two of {list(self.evaluations)}, not {first!r} and {second!r}.")

    @property
    def best(self) -> str:
        """The highest estimate. Having been picked for that, it is somewhat optimistic."""
        return max(self.evaluations, key=lambda name: self.evaluations[name].estimate)

    @property
    def contenders(self) -> list[str]:
        """Those not shown to be worse than another. The truly best is among them, at `level`."""
        decided = [pair for pair in self.differences if pair.verdict != "inconclusive"]
        beaten = {pair.first if pair.verdict == "worse" else pair.second for pair in decided}
        return [name for name in self.evaluations if name not in beaten]

    def to_frame(self) -> pd.DataFrame:
        """One row for each pair."""
        return pd.DataFrame(map(asdict, self.differences))

    def to_dict(self) -> dict[str, Any]:
        return to_plain(
            {
                "best": self.best,
                "contenders": self.contenders,
                "level": self.level,
                "evaluations": {name: e.to_dict() for name, e in self.evaluations.items()},
                "differences": [asdict(pair) for pair in self.differences],
            }
        )

    def _lines(self) -> list[tuple[str, str]]:
        def ranged(result: Evaluation | Difference) -> str:
            return "{}  ({} to {})".format(*figures(result.estimate, result.low, result.high))

        leader = self.evaluations[self.best]
        lines = [("metric", f"{leader.metric}, with {self.level * 100:g}% intervals")]
        lines += [(str(name), ranged(result)) for name, result in self.evaluations.items()]
        for pair in self.differences:
            text = f"{ranged(pair)}, p = {pair.p_value:.2g}: {pair.verdict}"
            lines.append((f"{pair.first} − {pair.second}", text))
        return [*lines, ("not shown worse", ", ".join(map(str, self.contenders)))]


_Test = tuple[Estimate, float, str, Scale]  # the difference, its p-value, the method, the range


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
) -> Comparison:
    """Evaluate estimators or searches on identical splits, and test each pair's difference.

    `estimators` maps names to estimators. The other parameters are as in `evaluate`.
    """
    _require_several(estimators)
    check_between("level", level, 0, 1)
    check_option("interval", interval, ("auto", *METHODS))
    seed = seed_from(random_state, checkpoint)
    setup = Setup(X, y, cv, scoring, groups, time, None, pool, seed, n_jobs)
    subjects = {
        name: make_subject(estimator, setup, interval) for name, estimator in estimators.items()
    }
    _require_one_metric({name: subject.metric for name, subject in subjects.items()})
    design = next(iter(subjects.values())).design()
    with setup.running("Comparing", checkpoint, estimators, interval) as progress:
        return compare_on(subjects, design, interval, level, progress)


def compare_on(
    subjects: dict[str, Evaluator], design: Design, interval: str, level: float, progress: Progress
) -> Comparison:
    evaluations, evidence = {}, {}
    for name, subject in subjects.items():
        share = progress.part(1 / len(subjects))
        evaluations[name], evidence[name] = evaluate_on(subject, design, interval, level, share)

    def test(first: str, second: str) -> _Test:
        a, b, name = evidence[first], evidence[second], evaluations[first].method
        if interval == "auto" and name == "shaped_t":
            name = "fold_floor_t"  # differences need the wider of the two; see the study
        paired = Evidence(
            design,
            a.measured.minus(b.measured),
            lambda splits: a.measure(splits).minus(b.measure(splits)),
        )
        spread = METHODS[name].spread(paired)
        return spread, spread.p_value(), name, paired.measured.scale

    return _assemble(evaluations, {pair: test(*pair) for pair in combinations(subjects, 2)}, level)


def compare_models(
    models: Mapping[str, Estimator],
    X_test: Data,
    y_test: Data,
    *,
    scoring: Any = None,
    groups: Data = None,
    level: float = 0.95,
    random_state: Any = 0,
) -> Comparison:
    """Compare fitted models on the same held-out rows.

    The paired test is McNemar's exact one for accuracy, a t-test for a mean loss, and a bootstrap
    for other metrics and for `groups`.
    """
    _require_several(models)
    seed = seed_from(random_state)
    held_out = {
        name: hold_out(model, X_test, y_test, scoring, groups, "auto", level, seed)
        for name, model in models.items()
    }
    evaluations = {name: held.evaluation for name, held in held_out.items()}
    _require_one_metric({name: result.metric for name, result in evaluations.items()})
    tests = {
        (a, b): _paired_test(held_out[a], held_out[b], seed) for a, b in combinations(models, 2)
    }
    return _assemble(evaluations, tests, level)


def _paired_test(first: HeldOut, second: HeldOut, seed: int) -> _Test:
    paired, method = first.measured.minus(second.measured), first.evaluation.method
    gains = paired.row_scores
    if method == "bootstrap" or gains is None:
        error = float(bootstrap_scores(paired, first.units, seed).std(ddof=1))
        spread = Estimate(paired.estimate, error, int(first.units.max()))
        return spread, spread.p_value(), "paired_bootstrap", paired.scale
    spread = _formulas.scaled_t(gains, 1 / len(gains))
    if method == "wilson":
        return (
            spread,
            _formulas.mcnemar(int((gains > 0).sum()), int((gains < 0).sum())),
            "mcnemar",
            paired.scale,
        )
    return spread, spread.p_value(), "paired_t", paired.scale


def _assemble(
    evaluations: dict[str, Evaluation], tests: dict[tuple[str, str], _Test], level: float
) -> Comparison:
    differences = []
    # Two routes to one model differ by rounding, with almost no variance. That is no evidence.
    rounding = 1e-9 * max(abs(result.estimate) for result in evaluations.values())
    raw = [1.0 if abs(spread.centre) <= rounding else p for spread, p, *_ in tests.values()]
    for (pair, (spread, _, method, scale)), unadjusted, p_value in zip(
        tests.items(), raw, _formulas.holm(raw), strict=True
    ):
        a, b = (evaluations[name] for name in pair)
        verdict = (
            "inconclusive" if p_value >= 1 - level else "better" if spread.centre > 0 else "worse"
        )
        low, high = scale.clip(*spread.limits(level))
        overlap = a.low <= b.high and b.low <= a.high
        differences.append(
            Difference(
                *pair,
                spread.centre,
                float(low),
                float(high),
                p_value,
                unadjusted,
                verdict,
                method,
                overlap,
            )
        )
    return Comparison(evaluations, differences, level)


def _require_several(estimators: Any) -> None:
    if not isinstance(estimators, Mapping) or len(estimators) < 2:
        raise ValueError("Give at least two estimators by name, as in {'a': first, 'b': second}.")


def _require_one_metric(metrics: Params) -> None:
    if len(set(metrics.values())) > 1:
        raise ValueError(f"These would be scored by different metrics: {metrics}. Pass scoring.")
