import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold

X, Y, LABELS = table(n=120)
X, WORDS = StandardScaler().fit_transform(X), np.where(LABELS == 0, "_$ill$^", "well")
KNN, CV = kinfold.KNeighborsClassifier(9, weights="distance"), ms.KFold(4)


def drawn(plot, result, **settings):
    ax = plot(result, ax=Figure().subplots(), **settings)
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("model", [KNN, RidgeClassifier()])
def test_the_areas_under_the_curves_are_the_pooled_scores(model):
    scoring = ["roc_auc", "average_precision"]
    results = kinfold.evaluate(
        model, X, WORDS, cv=CV, scoring=scoring, positive="_$ill$^", pool=True
    )
    ax = drawn(kinfold.plot_roc, results)
    assert metrics.auc(*ax.lines[0].get_data()) == pytest.approx(results["roc_auc"].estimate)
    assert names(ax) == ["_$ill$^"]
    recall, precision = drawn(kinfold.plot_precision_recall, results).lines[0].get_data()
    area = -np.diff(recall) @ precision[:-1]
    assert area == pytest.approx(results["average_precision"].estimate)


def test_calibration_has_a_curve_for_each_class_or_learner():
    ax = drawn(kinfold.plot_calibration, kinfold.evaluate(KNN, X, LABELS, cv=CV))
    assert names(ax) == ["0", "1", "2"]
    learners = {"one": kinfold.KNeighborsClassifier(1), "nine": KNN}
    ax = drawn(kinfold.plot_calibration, kinfold.compare(learners, X, WORDS, cv=CV))
    assert names(ax) == ["one: _$ill$^", "nine: _$ill$^"]  # the rarer
    called = ms.cross_val_predict(learners["one"], X, WORDS, cv=CV) != "well"
    observed = [np.mean(WORDS[called == side] != "well") for side in (False, True)]
    assert_allclose(ax.lines[0].get_data(), [[0, 1], observed])


def test_residuals_show_each_row_once():
    ax = drawn(kinfold.plot_residuals, kinfold.evaluate(Ridge(), X, Y, cv=list(CV.split(X)) * 2))
    errors = Y - ms.cross_val_predict(Ridge(), X, Y, cv=CV)
    assert_allclose(np.sort(ax.collections[0].get_offsets()[:, 1]), np.sort(errors))


def test_what_cannot_be_drawn_is_refused():
    classes = kinfold.evaluate(RidgeClassifier(), X, WORDS, cv=CV)
    with pytest.raises(ValueError, match="holds no probabilities"):
        kinfold.plot_roc(classes)
    with pytest.raises(ValueError, match="need a regression"):
        kinfold.plot_residuals(classes)
    with pytest.raises(ValueError, match="not one of the classes"):
        kinfold.plot_roc(kinfold.evaluate(KNN, X, WORDS, cv=CV), positive=1)
