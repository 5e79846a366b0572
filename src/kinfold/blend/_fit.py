"""One split's blend: fit the chosen candidates, weigh them, and calibrate.

The shares, the ranges and the calibration are learnt from the families' held-out outputs, and
never from outputs for their own training rows.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from kinfold._errors import InputError
from kinfold._types import Floats
from kinfold.blend._blend import Blend, Member, mix
from kinfold.blend._plan import Recipe
from kinfold.blend._probabilities import decide, fit_calibration
from kinfold.blend._ranges import Doubts, fit_ranges
from kinfold.blend._trials import Choice, Training, choose, surviving, with_factor
from kinfold.columns import Targets
from kinfold.families import FAMILIES, FitSettings
from kinfold.scoring import Fold

_LEAST_SHARE = 0.05
_LEASH = 0.995  # a quantile of the held-out gaps between two families


def assemble(
    training: Training,
    inner: list[Fold],
    choices: dict[str, Choice],
    failures: dict[str, str],
    recipe: Recipe,
    settings: FitSettings,
    *,
    fit_unshared: bool,
) -> Blend:
    """`inner` are by place among the training rows. `fit_unshared` lets all be scored."""
    tested_rows = np.concatenate([fold.test for fold in inner])
    tested, failures = training.rows.targets.take(tested_rows), dict(failures)
    members: dict[str, Member] = {}
    held_out: dict[str, Floats] = {}
    for name, choice in choices.items():
        if choice.held_out is not None:
            held_out[name] = choice.held_out
            continue
        with surviving(name, failures):
            member = _fit_member(name, choice, training, settings)
            outputs = member.family.held_out(inner)
            if member.transform:
                outputs = member.transform.back(outputs, training.rows.X[tested_rows])
            choice = choose(choice.form, [choice.params], [outputs[None]], tested)
            assert choice.held_out is not None
            members[name] = replace(member, transform=with_factor(member.transform, choice))
            held_out[name] = choice.held_out

    while True:  # once, unless a family fails on all the rows after it ran on the inner folds
        held_out = {name: outputs for name, outputs in held_out.items() if name not in failures}
        if not held_out:
            reasons = " ".join(f"{name!r}: {reason}" for name, reason in failures.items())
            raise InputError(f"No family could be fitted. {reasons}")
        shares = fit_shares(held_out, tested)
        for name in [
            name for name in (held_out if fit_unshared else shares) if name not in members
        ]:
            with surviving(name, failures):
                members[name] = _fit_member(name, choices[name], training, settings)
        if shares.keys() <= members.keys():
            break

    blend = Blend(
        encoders=training.encoders,
        guard=training.guard,
        n_classes=tested.n_classes,
        rows=training.rows,
        keep_rows=recipe.keep_rows is True,
        members=members,
        shares=shares,
        leashes={} if tested.n_classes else _leashes(held_out, shares),
        losses={name: tested.loss(outputs) for name, outputs in held_out.items()},
        failures=failures,
    )
    outputs, disagreement = mix(held_out, shares, blend.leashes)
    if not tested.n_classes:
        X = training.as_new(tested_rows)
        unknown = training.guard.is_unknown(X)[:, training.guard.routine]
        doubts = Doubts.of(disagreement, unknown, X, training.encoders.past)
        return replace(blend, ranges=fit_ranges(outputs[:, 0], doubts, tested))
    frequencies, decision = training.rows.targets.mean_output, None
    if recipe.positive is not None:
        decision = decide(frequencies, recipe.positive, recipe.threshold, recipe.miss_cost)
    calibration = fit_calibration(outputs, tested, frequencies)
    return replace(blend, calibration=calibration, decision=decision)


def _fit_member(name: str, choice: Choice, training: Training, settings: FitSettings) -> Member:
    (transform, rows), kind = training.in_form(choice.form), FAMILIES[name]
    if choice.saved is None:
        family = kind.fit(rows, choice.params, settings)
    else:
        family = kind.resume(choice.saved, rows, choice.params, settings)
    return Member(family, with_factor(transform, choice))


def _leashes(held_out: dict[str, Floats], shares: dict[str, float]) -> dict[str, float]:
    """A share says nothing of larger gaps than were seen, as when a linear model extrapolates."""
    first, *others = shares
    gaps = {name: np.abs(held_out[name] - held_out[first]) for name in others}
    return {name: float(np.quantile(gap, _LEASH, method="higher")) for name, gap in gaps.items()}


def fit_shares(held_out: dict[str, Floats], tested: Targets) -> dict[str, float]:
    """The weighted mean with the least squared error, largest share first."""
    roots = 1.0 if tested.weights is None else np.sqrt(tested.weights)[:, None]
    ideal = tested.ideal
    misses = {name: (roots * (outputs - ideal)).ravel() for name, outputs in held_out.items()}
    while True:
        matrix = np.column_stack(list(misses.values()))
        matrix /= np.linalg.norm(matrix, axis=0).min() or 1.0
        # Least squares with one more equation, "the weights add up to 1", gives the weights that
        # obey it exactly, times a constant.
        wanted = np.append(np.zeros(len(matrix)), 1)
        weights = nnls(np.vstack([matrix, np.ones(len(misses))]), wanted)[0]
        shares = dict(zip(misses, (weights / weights.sum()).tolist(), strict=True))
        ranked = sorted(shares, key=lambda name: -shares[name])
        if shares[ranked[-1]] >= _LEAST_SHARE:
            return {name: shares[name] for name in ranked}
        del misses[ranked[-1]]
