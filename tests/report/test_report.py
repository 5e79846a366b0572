from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from support import people

import kinfold
from kinfold.report._style import labels

QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def tuned():
    return kinfold.tune(people(), "size", **QUICK)


def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path):
    nasty = "<script>$\\frac{$ 猫\x1b"
    frame = people().replace({"tall": nasty}).rename(columns={"size": "<img src=x>"})
    result = kinfold.tune(frame, "<img src=x>", out=tmp_path, **QUICK)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"&lt;img src=x&gt; correctly about {result.estimate:.1%} of the time" in page
    assert not any(text in page for text in ("<script", "<img src=x", "http:", "https:"))
    pictures = [part.partition('"')[0] for part in page.split("data:image/svg+xml;base64,")[1:]]
    assert len(pictures) == 7
    assert "<script>$\\frac{" in "".join(ElementTree.fromstring(b64decode(pictures[-1])).itertext())


def test_plots_draw_on_the_axes_given(tuned):
    ax = Figure().subplots()
    assert kinfold.plot_validation_curve(tuned, "euclidean", ax=ax) is ax
    uniform = tuned.curves.query("metric == 'euclidean' and weights == 'uniform'")
    assert_array_equal(
        [line.get_ydata() for line in ax.lines[:2]], uniform[["training", "validation"]].T
    )
    ax = kinfold.plot_predictions(tuned, ax=Figure().subplots())
    assert sum(int(text.get_text()) for text in ax.texts) == 60


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("target", "pictures"),
    [
        ("height", ["Importance", "Effect of", "Errors against", "Ranges and"]),
        ("size", ["Importance", "Effect of", "Confusion", "ROC", "Precision", "Calibration"]),
        ("city", ["Importance", "Effect of", "Confusion", "ROC", "Precision", "Calibration"]),
    ],
)
def test_trains_report_has_its_parts_and_keeps_text_as_text(target, pictures, tmp_path):
    nasty = "=<script>$\\frac{$ 猫\x1b"
    frame = people(300).replace({"tall": nasty, "Lima": nasty})
    frame = frame.rename(columns=lambda name: f"{name} <b>$\\x{{$")
    result = kinfold.train(frame, f"{target} <b>$\\x{{$", model="linear", out=tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not any(text in page for text in ("<script", "<b>", "\x1b", "http:", "https:"))
    assert [name for name in pictures if f'<img alt="{name}' not in page] == []
    assert page.count("<details>") == 2
    assert page.count('<tr class="note">') == len(result.metrics) + 1
    assert ",=" not in (tmp_path / "out-of-fold.csv").read_text("utf-8")


def test_the_report_opens_in_plain_words_and_its_labels_stay_apart(tmp_path):
    frame = people(300).drop(columns="size")
    long = "The northern district of the city, "
    frame["city"] = frame["city"].map({"Lima": "ward 1", "Zürich": "ward 2", "Oslo, NO": "ward 3"})
    frame["height"] += frame["city"].map({"ward 1": 0, "ward 2": 40, "ward 3": 20})
    frame = frame.assign(city=long + frame["city"], w=np.resize([1, 2.5], 300))
    options = {"model": "linear", "folds": 3, "by": "member", "row_weight": "w", "test_size": 0.2}
    result = kinfold.train(frame, "height", out=tmp_path, **options)
    opening, rest = (tmp_path / "report.html").read_text("utf-8").split("<h2>", 1)
    assert (
        f"half of the predictions of height are within {result.median_percent_error:.0%}" in opening
    )
    assert all(words in opening for words in ("For whom?", "Most of all city", "does it fail?"))
    assert not any(word in opening for word in ("RMSE", "linear", "cross-validation"))
    assert all(words in rest for words in ("RMSE", "by member?", "test rows, set aside"))
    ax = kinfold.plot_effect(result, "city", ax=Figure().subplots())
    assert [text.get_text()[-6:] for text in ax.get_yticklabels()] == ["ward 1", "ward 3", "ward 2"]
    assert len(set(labels([f"{long}{a}{long}{b}" for a in "ab" for b in "ab"], 16))) == 4
