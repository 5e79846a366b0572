"""The commands' side of grouped studies and permutation tests."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import kinfold

_rng = np.random.default_rng(0)
SUBJECT = np.repeat(np.arange(12), 5)
TABLE = pd.DataFrame(_rng.normal(size=(60, 2)).round(3), columns=["a", "b"]).assign(
    a=lambda table: table["a"] + 3 * (SUBJECT % 2),
    subject=[f"s{number:02}" for number in SUBJECT],
    status=np.where(SUBJECT % 2, "ill", "well"),
)
QUICK = {"k": [3, 7], "weights": ["uniform"], "distance": ["euclidean"], "group": "subject"}


def test_one_group_is_left_out_scored_once_and_permuted():
    given = {"folds": "loo", "score_by": "group", "permutations": 39, "scoring": "matthews"}
    result = kinfold.tune(TABLE, "status", **QUICK, **given)
    found, summary = result.evaluation, result.to_dict()
    assert found.protocol.startswith("nested leave-one-group-out")
    assert found.actual.tolist() == [1, 0] * 6
    expected = metrics.matthews_corrcoef(found.actual, found.predictions["prediction"])
    assert result.estimate == pytest.approx(expected)
    assert (summary["permutation"]["p_value"], summary["permutation"]["scheme"]) == (
        0.025,
        "whole groups",
    )
    assert "p = 0.025, from 39 permutations of whole groups" in str(result)
    assert "--score-by group --permutations 39" in summary["command"]
    counts = [
        text.get_text() for text in kinfold.plot_predictions(result, Figure().subplots()).texts
    ]
    assert counts == ["6", "0", "0", "6"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score_by": "group"}, "needs group="),
        ({"permutations": 9, "time": "a"}, "close in time are alike"),
        ({"permutations": 0}, "permutations=0"),
    ],
)
def test_refusals_come_before_any_work(options, message):
    with pytest.raises(ValueError, match=message):
        kinfold.tune("absent.csv", "status", **options)


def test_a_rare_class_is_approximate_and_claims_nothing_about_time():
    table = TABLE.assign(status=np.where(TABLE["a"] > 3.4, "ill", "well"))
    found = kinfold.tune(table, "status", folds=2, repeats=1, scoring="f1", **QUICK).evaluation
    assert (found.approximate, found.unit) == (True, "group")
