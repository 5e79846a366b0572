"""One cheap model under two ways of splitting, which shows how much shuffled folds would hide."""

from dataclasses import dataclass, replace

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns import Date, Encoders, ParsedTable, Targets

_FOLDS, _TREES = 3, 10
_ROWS, _MOST_ROWS = 1200, 20_000  # between these, a tenth of the table is used
_FEWEST_UNITS = 40  # that a sample spreads its rows over
_MOST_COLUMNS, _TRIED_FEATURES = 100, 8
_WILD = 0.01  # of a column, at each end
# A gap counts if shuffled folds understate the error by this ratio, and by this many standard
# errors. A slighter one counts if the groups or times explain this part of the errors' variance.
_NOTABLE, _CLEAR = 1.06, 3.0
_SLIGHT, _EXPLAINED = 1.02, 0.12
_BY_CHANCE = 1e-4


@dataclass(frozen=True)
class Gap:
    """The quick model's outputs for the same rows, under careful and under shuffled splits."""

    tested: Targets
    careful: Floats
    shuffled: Floats
    is_clear: bool = False

    @property
    def ratio(self) -> float:
        """Of the careful splits' error to the shuffled ones'."""
        careful, shuffled = (self.tested.loss(outputs) for outputs in (self.careful, self.shuffled))
        return float(np.sqrt(careful / shuffled)) if shuffled else np.inf if careful else 1.0


def measure_gap(
    table: ParsedTable, targets: Targets, units: Array, column: str | None, *, forward: bool
) -> Gap:
    """`units` are times if `forward`, and else groups. They may come from a `column`."""
    rng = np.random.default_rng(0)
    rows = _sample(np.unique(units, return_inverse=True)[1], rng)
    units = np.unique(units[rows], return_inverse=True)[1]
    sample = Targets(targets.y[rows], targets.n_classes)
    X, categorical, own = _features(table.take(rows), sample, column, forward)
    shuffled = _partition(rng.permutation(len(rows)) % _FOLDS)
    if forward:
        # On average these train on two thirds of the rows, as the shuffled ones do.
        units = np.searchsorted(np.sort(units), units) * 2 * _FOLDS // len(rows)
        careful = [(units < later, units == later) for later in np.unique(units)[1:][-_FOLDS:]]
    else:
        careful = _partition(rng.permutation(units.max() + 1)[units] % _FOLDS)
    if not careful or not careful[0][0].any():  # nearly all the rows are of one time or group
        careful = shuffled
    outputs = [_held_out(X, categorical, sample, folds) for folds in (careful, shuffled)]
    tested = ~np.isnan(outputs[0][:, 0])
    gap = Gap(sample.take(tested), careful=outputs[0][tested], shuffled=outputs[1][tested])
    if gap.ratio < _SLIGHT:
        return gap
    if gap.ratio >= _NOTABLE and _rises_clearly(gap):
        return replace(gap, is_clear=True)
    # On few rows that test is weak. The errors of a model that cannot see the units tell more.
    blind = _held_out(X[:, ~own], categorical[~own], sample, shuffled) if forward else outputs[0]
    return replace(gap, is_clear=_explains(units, _ideal(sample) - blind))


def _rises_clearly(gap: Gap) -> bool:
    """If there is no such structure, the rows are independent, so a test by row is valid."""
    ideal = gap.tested.ideal
    careful, shuffled = (np.linalg.norm(o - ideal, axis=1) for o in (gap.careful, gap.shuffled))
    rises = careful - shuffled
    return bool(rises.mean() * np.sqrt(len(rises)) > _CLEAR * rises.std())


def _explains(units: Ints, errors: Floats) -> bool:
    """By an analysis of variance."""
    from scipy.special import fdtrc  # slow to import

    units = np.unique(units, return_inverse=True)[1]
    n_units, n_rows = units.max() + 1, len(units)
    within = ((errors - _means(units, errors, n_units)[units]) ** 2).sum()
    whole = errors.var(axis=0).sum() * n_rows
    if not within or n_units < 2:
        return bool(whole and 1 < n_units < n_rows)
    noise = within / (n_rows - n_units)
    chance = fdtrc(n_units - 1, n_rows - n_units, (whole - within) / (n_units - 1) / noise)
    return bool(chance < _BY_CHANCE and noise <= (1 - _EXPLAINED) * whole / (n_rows - 1))


def _sample(units: Ints, rng: np.random.Generator) -> Ints:
    """Rows of some of the units, so that rows which belong together are drawn together."""
    n_wanted = int(np.clip(len(units) // 10, _ROWS, _MOST_ROWS))
    if len(units) <= n_wanted:
        return np.arange(len(units))
    sizes = np.bincount(units)
    rows = rng.permutation(len(units))
    rows = rows[np.argsort(units[rows], kind="stable")]
    places = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    rows = rows[places < n_wanted // min(_FEWEST_UNITS, len(sizes))]
    turns = rng.permutation(len(sizes))[units[rows]]
    return rows[np.argsort(turns, kind="stable")[:n_wanted]]


def _partition(folds: Ints) -> list[tuple[Bools, Bools]]:
    return [(folds != fold, folds == fold) for fold in np.unique(folds)]


def _features(
    table: ParsedTable, targets: Targets, column: str | None, forward: bool
) -> tuple[Floats, Bools, Bools]:
    """Quantities with no blanks or wild values, and categories as codes from 0. Then which of them
    are categories, and which come from the column.
    """
    each = (
        # Of the encoders that are fitted, only a date's is known to ignore the target.
        one.fit_encoder(table.values(one.name), targets)[0]
        if isinstance(one, Date)
        else one.plain_encoder()
        for one in sorted(table.columns, key=lambda one: one.name != column)[:_MOST_COLUMNS]
    )
    encoders = Encoders([encoder for encoder in each if encoder.features])
    X = encoders.encode(table) if encoders.features else np.empty((len(table), 0))
    # A number that names the groups serves as a category too. Zeros keep X from being empty.
    keys = (
        []
        if forward
        else [p for p in encoders.places_of(column or "") if not encoders.categorical[p]]
    )
    X = np.column_stack([X, X[:, keys], np.zeros(len(table))])
    categorical = np.array([*encoders.categorical, *[True] * len(keys), False])
    for values, is_category in zip(X.T, categorical, strict=True):
        if is_category:
            values[:] = np.unique(values, return_inverse=True)[1]
        else:
            values[:] = _tamed(values)
            values[:] = (values - values.mean()) / (values.std() or 1)
    return X, categorical, np.isin(np.arange(X.shape[1]), encoders.places_of(column or ""))


def _tamed(values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    if not len(present):
        return np.zeros(len(values))
    low, middle, high = np.quantile(present, [_WILD, 0.5, 1 - _WILD])
    return np.nan_to_num(values, nan=middle).clip(low, high)


def _ideal(targets: Targets) -> Floats:
    return targets.ideal if targets.n_classes else _tamed(targets.y)[:, None]


def _held_out(
    X: Floats, categorical: Bools, targets: Targets, folds: list[tuple[Bools, Bools]]
) -> Floats:
    ideal = _ideal(targets)
    outputs = np.full(ideal.shape, np.nan)
    for train, test in folds:
        outputs[test] = _predict(X, categorical, ideal[train], train)[test]
    if not targets.n_classes:
        return outputs
    outputs = outputs.clip(1e-3, 1)
    return outputs / outputs.sum(axis=1, keepdims=True)


def _predict(X: Floats, categorical: Bools, ideal: Floats, train: Bools) -> Floats:
    """A ridge, then each category's shrunken means, then random trees, each on what is left.

    It follows no trend past the training rows, since a model chosen on shuffled folds may not.
    """
    from sklearn.tree import ExtraTreeRegressor  # slow to import, and most tables do without

    known = X[train][:, ~categorical]
    numbers = X[:, ~categorical].clip(known.min(axis=0), known.max(axis=0)) - known.mean(axis=0)
    known, mean = numbers[train], ideal.mean(axis=0)
    gram = known.T @ known + known.shape[1] * np.eye(known.shape[1])
    outputs = mean + numbers @ np.linalg.solve(gram, known.T @ (ideal - mean))
    for codes in X[:, categorical].astype(int).T:
        outputs += _shrunken_means(codes[train], ideal - outputs[train], codes.max() + 1)[codes]

    left, X = ideal - outputs[train], np.ascontiguousarray(X, np.float32)
    scale, known = left.std() or 1, X[train]
    tree = ExtraTreeRegressor(
        min_samples_leaf=2,
        max_features=min(X.shape[1], _TRIED_FEATURES),
        random_state=np.random.RandomState(0),
    )
    for _ in range(_TREES):
        tree.fit(known, left / scale, check_input=False)
        outputs += tree.predict(X, check_input=False).reshape(outputs.shape) * scale / _TREES
    return outputs


def _means(codes: Ints, values: Floats, n_codes: int) -> Floats:
    sums = np.column_stack([np.bincount(codes, column, n_codes) for column in values.T])
    return sums / np.maximum(np.bincount(codes, minlength=n_codes), 1)[:, None]


def _shrunken_means(codes: Ints, values: Floats, n_codes: int) -> Floats:
    """Those of a one-way random-effects model, with its variances found by moments."""
    sizes = np.bincount(codes, minlength=n_codes)[:, None]
    means = _means(codes, values, n_codes)
    freedom = len(codes) - np.count_nonzero(sizes)
    within = ((values - means[codes]) ** 2).sum() / max(freedom, 1)
    between = (values**2).sum() / len(codes) - within
    if not freedom or between <= 0:
        return np.zeros_like(means)
    return means * sizes / np.maximum(sizes + within / between, 1)
