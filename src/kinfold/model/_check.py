"""Check a saved model on later rows: score those that have a target, and look for drift in all."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats
from kinfold.blend import RANGE_LEVEL, Blend, Prediction
from kinfold.columns import MISSING, UNSEEN, Category, Number, RawColumn, Targets, as_text
from kinfold.inference import Evaluation, Setup, hold_out
from kinfold.model._checked import Checked
from kinfold.model._drift import DriftWatch
from kinfold.model._metric import ShownMetric, require_positive_target
from kinfold.model._promise import Promise
from kinfold.model._rates import Rate, probability_bands, rate_of
from kinfold.model._values import own_features
from kinfold.scoring import METRICS, Replay
from kinfold.tables import NewRows, ReadOptions, Schema, read_weights

_BY_CHANCE = 0.02  # the share of rows that may match training rows, beyond what training shows
_OF_SCORING = ("one_sided_folds", "heavy_tailed_loss", "no_better_than_constant")


class KinfoldModel(Replay):
    """A model's predictions for rows that it has not seen."""

    def fit(self) -> None:
        """Nothing to do, but scikit-learn scores only what has this method."""


def score_prediction(
    prediction: Prediction,
    truth: Targets,
    metric: ShownMetric,
    *,
    level: float,
    score_by: str,
    seed: int = 0,
) -> Evaluation:
    responses, classes = {"predict": prediction.values}, None
    if truth.n_classes:
        responses["predict_proba"], classes = prediction.outputs, np.arange(truth.n_classes)
    model = KinfoldModel(responses, prediction.X, classes)
    setup = Setup(
        prediction.X,
        truth.y,
        scoring=metric.scoring,
        groups=truth.groups,
        weights=truth.weights,
        seed=seed,
        score_by=score_by,
    )
    return hold_out(model, setup, "auto", level)["score"].evaluation


def check_rows(
    source: Any,
    options: ReadOptions,
    *,
    schema: Schema,
    blend: Blend,
    promise: Promise | None,
    watch: DriftWatch,
    level: float,
) -> Checked:
    reader = NewRows(schema, options)
    X, y, groups, weights = _read(reader, source, schema, blend, promise)
    caveats = [caveat for caveat in reader.caveats() if caveat.code != "lines_skipped"]
    watch.add(X)
    scored = ~np.isnan(y)
    if weights is not None:
        scored &= weights > 0
    elif promise and promise.weight and scored.any():
        message = f"Training weighed rows by {promise.weight!r}, and these count equally."
        caveats.append(Caveat("unweighted", message))
    seen = _training_rows(blend, X, y) if reader.sequel is None else reader.sequel.steps <= 0
    if (seen := seen & scored).any():
        scored &= ~seen
        message = f"{seen.sum():,} rows are among the training rows, so they are not scored."
        caveats.append(Caveat("training_rows", message))
    truth = Targets(y, len(schema.classes), weights, groups).take(scored)
    truth = replace(truth, y=truth.y.astype(int if schema.classes else float))
    metric = promise.metric if promise else _usual_metric(schema)
    checked = Checked(
        target=schema.target,
        metric=metric,
        promise=promise,
        n_rows=len(X),
        n_scored=0,
        evaluation=None,
        ranges=None,
        bands=[],
        event="",
        shifts=watch.shifts(),
        warnings=caveats,
    )
    if not scored.any():
        return checked
    prediction = blend.predict(X[scored])
    score_by = promise.score_by if promise and groups is not None else "row"
    try:
        require_positive_target(metric, truth.y)
        evaluation = score_prediction(prediction, truth, metric, level=level, score_by=score_by)
    except InputError as error:  # too few rows or classes. The drift is still worth telling
        caveats.append(Caveat("not_scored", f"These rows give no score. {error}"))
        return checked
    caveats += [caveat for caveat in evaluation.warnings if caveat.code in _OF_SCORING]
    checked = replace(checked, n_scored=len(truth.y), evaluation=evaluation)
    if checked.verdict == "better" and blend.rows is None and reader.sequel is None:
        message = "If the model was trained on some of these rows, this score flatters it."
        caveats.append(Caveat("training_rows", message))
    if not schema.classes:
        return replace(checked, ranges=_coverage(blend, prediction, truth, level))
    claimed, event = prediction.outputs.argmax(axis=1), "of the likeliest class"
    if len(schema.classes) == 2:
        place = blend.decision.positive if blend.decision else 1
        claimed, event = np.full(len(claimed), place), repr(as_text(schema.classes[place]))
    chances = prediction.outputs[np.arange(len(claimed)), claimed]
    bands = probability_bands(truth.y == claimed, chances, truth, level)
    return replace(checked, bands=bands, event=event)


def _read(
    reader: NewRows, source: Any, schema: Schema, blend: Blend, promise: Promise | None
) -> tuple[Floats, Floats, Array | None, Floats | None]:
    """The features, the targets with NaN where there is none, and any groups and weights."""
    features, targets, groups, weights = [], [], [], []
    for table, parsed in reader.chunks(source):
        features.append(blend.encoders.encode(parsed))
        cells = reader.cells(table, schema.target)
        targets.append(_target(cells, schema.classes) if cells else np.full(len(parsed), np.nan))
        if promise and promise.group and (cells := reader.cells(table, promise.group)):
            groups.append(cells.texts[cells.codes])
        if promise and promise.weight and (cells := reader.cells(table, promise.weight)):
            weights.append(read_weights(cells, ~np.isnan(targets[-1])))
    return (
        np.vstack(features),
        np.concatenate(targets),
        pd.factorize(np.concatenate(groups))[0] if groups else None,
        np.concatenate(weights) if weights else None,
    )


def _target(cells: RawColumn, classes: list[Any]) -> Floats:
    if not classes:
        return Number(cells.name, 0, 0).parse(cells)
    places = Category(cells.name, [as_text(label) for label in classes]).parse(cells)
    if (unseen := places == UNSEEN).any():
        row = int(unseen.argmax())
        raise InputError(
            f"{cells.quote(row)} is not one of the model's classes. Mend it, train again, or "
            f"leave such rows unscored with {spell('missing', cells.text(row)[:80])}."
        )
    return np.where(places == MISSING, np.nan, places)


def _training_rows(blend: Blend, X: Floats, y: Floats) -> Bools:
    """Which rows the model was trained on, if it can tell. In a table of a few coarse columns, new
    rows match old ones by chance, about as often as the old ones match each other."""
    places = [place for _, place in own_features(blend.encoders).values()]
    if blend.rows is None or not places:
        return np.zeros(len(X), bool)
    old, new = (
        pd.util.hash_pandas_object(pd.DataFrame(features[:, places]).assign(y=target), index=False)
        for features, target in (
            (blend.rows.X, blend.rows.targets.y.astype(float)),
            (blend.guard(X) if blend.guard else X, y),
        )
    )
    seen, usual = new.isin(old).to_numpy(), old.duplicated(keep=False).mean()
    share = seen.sum() / max(1, np.count_nonzero(~np.isnan(y)))
    return seen & (share > usual + _BY_CHANCE + 3 * np.sqrt(usual * (1 - usual) / len(X)))


def _usual_metric(schema: Schema) -> ShownMetric:
    if schema.classes:
        return ShownMetric("accuracy", METRICS["accuracy"])
    return ShownMetric("rmse", METRICS["neg_root_mean_squared_error"])


def _coverage(blend: Blend, prediction: Prediction, truth: Targets, level: float) -> Rate | None:
    if blend.ranges is None or not blend.ranges.covers(RANGE_LEVEL):
        return None
    low, high = blend.range_of(prediction, RANGE_LEVEL).T
    inside = (low <= truth.y) & (truth.y <= high)
    return rate_of(inside, np.full(len(inside), RANGE_LEVEL), truth, level)
