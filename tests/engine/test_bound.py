"""The inequality that the shared graph's proof rests on, for every split and pair of rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

from kinfold.engine._steps import whole_step
from kinfold.engine.routes.columnwise import read_columnwise
from kinfold.engine.routes.knn._bound import bound, place
from kinfold.engine.routes.knn._masks import split_spaces
from kinfold.scoring import Problem, make_splits

SCALERS = [StandardScaler(), MinMaxScaler((-1, 3)), RobustScaler(), "passthrough"]


def margins(seed, power, slack_factor=1.0, shrink_factor=1.0):
    """Split distance less the bound. The first comes from scikit-learn's real preprocessing."""
    rng, n = np.random.default_rng(seed), 24
    numbers = np.exp(rng.normal(size=(n, 2))).round(1)
    numbers[rng.random((n, 2)) < 0.3 * (seed % 3 > 0)] = np.nan
    kind = rng.choice(["usual", "other", "rare", "rarer"], n, p=[0.6, 0.3, 0.06, 0.04])
    frame = pd.DataFrame(numbers, columns=["a", "b"]).assign(kind=kind)
    fill = SimpleImputer(strategy=["median", "most_frequent"][seed % 2])
    encode = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [("n", make_pipeline(fill, SCALERS[seed % 4]), ["a", "b"]), ("t", encode, ["kind"])]
    prepare = ColumnTransformer(steps)
    cv = ms.LeaveOneOut() if seed == 5 else ms.ShuffleSplit(4, test_size=0.5, random_state=seed)

    splits = make_splits(cv, prepare, frame, None, {})
    table = read_columnwise(Problem(frame, None), [whole_step(prepare, {}, {})])
    spaces = split_spaces(splits, table, np.ones(n), threads=1, small=seed < 4)
    graph = spaces.least_scaling()
    placed = place(table.points, graph)
    in_graph, found = cdist(placed, placed, "minkowski", p=power), []
    for number in np.flatnonzero(spaces.regular):
        train, test, _ = splits[number]
        cells = splits.take(np.arange(len(splits.cell_rows))[splits.cells(number)])
        shrink, slack = bound(table, graph, spaces.scalings, cells, power)
        seen = clone(prepare).fit(frame.iloc[train]).transform(frame)
        in_split = cdist(seen[test], seen[train], "minkowski", p=power)
        least = in_graph[np.ix_(test, train)] - slack_factor * slack[:, None]
        found.append((in_split - shrink_factor * shrink[:, None] * least).min())
    assert found
    return np.array(found)


@pytest.mark.sweep(8)
@pytest.mark.parametrize("power", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize("seed", range(8))
def test_no_split_distance_is_below_the_bound(seed, power):
    assert margins(seed, power).min() >= -1e-12


@pytest.mark.parametrize("weakened", [{"slack_factor": 0.2}, {"shrink_factor": 1.01}])
def test_a_bolder_bound_would_be_caught(weakened):
    assert min(margins(seed, 1, **weakened).min() for seed in range(4)) < -1e-3
