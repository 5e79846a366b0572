import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import people

import kinfold

pytestmark = pytest.mark.filterwarnings("ignore:These rows are unlike")
QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def tuned():
    return kinfold.tune(people(), "size", **QUICK)


def test_predictions_match_columns_by_name_and_keep_label_types(tuned):
    fresh = people(seed=1)
    expected = tuned.predict(fresh)
    assert set(expected) == {"tall", "short"}
    shuffled = fresh.iloc[:, -2::-1].rename(columns=str.upper).assign(extra="x")
    assert_array_equal(tuned.predict(shuffled), expected)
    assert_allclose(tuned.model.predict_proba(fresh).sum(axis=1), 1)
    with pytest.raises(ValueError, match="needs the column 'mass'"):
        tuned.predict(fresh.drop(columns="mass"))
    assert kinfold.tune(people(), "member", **QUICK).predict(fresh).dtype == bool


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass": lambda f: f["mass"] / 1000}, "'mass' is far outside the training range"),
        ({"city": "Quito"}, "60 of 60 rows, 'city' has a category .* 'Quito' at row 0"),
        ({"city": np.nan}, "'city' is missing in every row"),
    ],
)
def test_rows_unlike_the_training_rows_are_warned_of(tuned, change, message):
    with pytest.warns(UserWarning, match=message):
        assert len(tuned.predict(people().assign(**change))) == 60


@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian"])
def test_explanations_add_up_to_the_prediction(weights):
    frame = people()[["city", "member", "height"]]  # so that most neighbours tie
    model = kinfold.tune(frame, "height", k=14, weights=weights, **QUICK).model
    found = model.explain(frame[:9])
    assert_array_equal(found["target"], frame["height"][found["training_line"]])
    assert_allclose(
        np.bincount(found["row"], found["target"] * found["weight"]), model.predict(frame[:9])
    )


def test_explaining_among_many_ties_takes_bounded_memory():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (20_000, 2)), columns=["a", "b"])
    frame["y"] = rng.normal(size=20_000)
    model = kinfold.tune(frame, "y", k=3, weights="uniform", folds=2, repeats=1).model
    whole = model.explain(frame[:2])
    fresh = frame[:400].assign(a=rng.random(400) / 10)  # no two alike
    tracemalloc.start()
    listed = model.explain(fresh, limit=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(listed) == 2000
    assert peak < 40e6  # in full, the lists alone take 48 MB
    nearest = whole.groupby("row").head(5)
    assert model.explain(frame[:2], limit=5).equals(nearest)
