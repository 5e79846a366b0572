import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics, neighbors
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_same_scores, knn_grid, pipeline, table

import kinfold

pytestmark = pytest.mark.usefixtures("plain_and_kernels")

REGRESSION = [
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "r2",
]
LABELS = ["accuracy", "balanced_accuracy", "f1_macro", "f1_micro", "f1_weighted"]
PROBABILITIES = ["neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovr_weighted"]
GRID = {"n_neighbors": [1, 4, 15], "weights": ["uniform", "distance"]}


def problems():
    _, y, labels = table()
    two_outputs = np.column_stack([y, np.arange(len(y)) > 70])  # constant in some folds
    return [
        (kinfold.KNeighborsRegressor(), y, REGRESSION),
        (kinfold.KNeighborsRegressor(), two_outputs, REGRESSION),
        (kinfold.KNeighborsClassifier(), np.array(list("cab"))[labels], LABELS + PROBABILITIES),
        (kinfold.KNeighborsClassifier(), labels % 2, [*LABELS, *PROBABILITIES, "f1", "roc_auc"]),
        (kinfold.KNeighborsClassifier(), labels % 2 + 1, ["f1", "roc_auc", "neg_brier_score"]),
    ]


@pytest.mark.sweep(6)
@pytest.mark.parametrize(("model", "y", "scoring"), problems())
@pytest.mark.parametrize("weighted", [False, True])
def test_swept_metrics_equal_the_scorers_and_call_none(monkeypatch, model, y, scoring, weighted):
    X = table()[0]
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.1, 2, len(X))} if weighted else {}
    settings = {"scoring": scoring, "refit": False, "cv": 3, "error_score": "raise"}
    theirs = ms.GridSearchCV(model, GRID, **settings).fit(X, y, **fit)
    monkeypatch.setattr(type(metrics.get_scorer("r2")), "__call__", lambda *_, **__: 1 / 0)
    assert_same_scores(kinfold.GridSearchCV(model, GRID, **settings).fit(X, y, **fit), theirs)


def test_custom_scorers_reuse_the_neighbours(monkeypatch):
    X, _, labels = table()
    scoring = {
        "kappa": metrics.make_scorer(metrics.cohen_kappa_score),
        "named": "roc_auc_ovo",
        "function": lambda model, X, y: model.predict_proba(X)[:, 1].mean() + len(model.classes_),
    }
    model = pipeline(StandardScaler(), neighbors.KNeighborsClassifier())
    settings = {"scoring": scoring, "refit": False, "return_train_score": True, "cv": 3}
    theirs = ms.GridSearchCV(model, knn_grid(n_neighbors=[1, 6]), **settings).fit(X, labels)
    monkeypatch.setattr(neighbors.KNeighborsClassifier, "predict_proba", lambda *_: 1 / 0)
    ours = kinfold.GridSearchCV(model, knn_grid(n_neighbors=[1, 6]), **settings).fit(X, labels)
    assert_same_scores(ours, theirs)
    assert ours.route_ == "shared graph"


def test_a_scorer_that_looks_inside_gets_the_real_model():
    def nosy(model, X, y):
        inside = model[-1].n_neighbors + model.named_steps["prep"].mean_[0]
        return {
            "a": inside + isinstance(model, Pipeline),
            "b": model.predict(X + 1).sum() + model.score(X, y),
        }

    X, y, _ = table()
    model = pipeline(StandardScaler(), neighbors.KNeighborsRegressor())
    ours, theirs = (
        module.GridSearchCV(model, knn_grid(n_neighbors=[2, 3]), scoring=nosy, refit="b").fit(X, y)
        for module in (kinfold, ms)
    )
    assert_same_scores(ours, theirs)
    assert ours.multimetric_
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.sweep(6)
@pytest.mark.parametrize("model", [kinfold.KNeighborsClassifier(), LogisticRegression()])
@pytest.mark.parametrize(
    ("name", "function", "method"),
    [
        ("roc_auc", metrics.roc_auc_score, "predict_proba"),
        ("average_precision", metrics.average_precision_score, "predict_proba"),
        ("f1", metrics.f1_score, "predict"),
        ("balanced_accuracy", metrics.balanced_accuracy_score, "predict"),
        ("matthews_corrcoef", metrics.matthews_corrcoef, "predict"),
    ],
)
def test_metrics_undefined_on_one_row_are_pooled(model, name, function, method):
    X, _, labels = table(n=24)
    X, y, cv = StandardScaler().fit_transform(X), np.sign(labels), ms.LeaveOneOut()
    predictions = ms.cross_val_predict(model, X, y, cv=cv, method=method)
    search = kinfold.GridSearchCV(model, {}, cv=cv, scoring=name).fit(X, y)
    assert_allclose(search.best_score_, function(y, predictions.reshape(24, -1)[:, -1]))
    assert np.isnan(search.cv_results_["std_test_score"]).all()


@pytest.mark.parametrize("model", [kinfold.KNeighborsRegressor(), Ridge()])
def test_pooling_on_request_and_on_refusal(model):
    X, y, _ = table(n=30)
    expected = metrics.r2_score(y, ms.cross_val_predict(model, X, y))
    assert_allclose(kinfold.cross_val_score(model, X, y, pool=True), [expected] * 5)
    with pytest.raises(ValueError, match="NaN on these rows"):
        kinfold.GridSearchCV(model, {}, cv=ms.LeaveOneOut(), pool=False).fit(X, y)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("model", [kinfold.KNeighborsClassifier(), LogisticRegression()])
def test_a_class_absent_from_a_fold_breaks_no_metric(model):
    X, _, labels = table(n=45)
    X, labels[0], cv = StandardScaler().fit_transform(X), 3, ms.KFold(3)
    proba = ms.cross_val_predict(model, X, labels, cv=cv, method="predict_proba")
    scoring = ["neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo"]
    with pytest.warns(UserWarning, match="roc_auc_ovo, roc_auc_ovr"):
        scores = kinfold.cross_validate(model, X, labels, cv=cv, scoring=scoring)
    for name, loss in (
        ("neg_log_loss", metrics.log_loss),
        ("neg_brier_score", metrics.brier_score_loss),
    ):
        expected = [-loss(labels[test], proba[test], labels=range(4)) for _, test in cv.split(X)]
        assert_allclose(scores[f"test_{name}"], expected)
    for kind in ("ovr", "ovo"):
        assert_allclose(
            scores[f"test_roc_auc_{kind}"], metrics.roc_auc_score(labels, proba, multi_class=kind)
        )
