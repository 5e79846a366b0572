import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from support import assert_same_scores, table

import kinfold
from kinfold.scoring import METRICS, Criterion, MetricScorer, Problem, make_criteria, scoring_for

X, _, LABELS = table()
WORDS = np.where(LABELS == 0, "fraud", "legit")
RANKED = ("decision_function", "predict_proba")
REFERENCES = {
    "f1": make_scorer(metrics.f1_score, pos_label="fraud"),
    "precision": make_scorer(metrics.precision_score, pos_label="fraud", zero_division=0),
    "recall": make_scorer(metrics.recall_score, pos_label="fraud"),
    "sensitivity": make_scorer(metrics.recall_score, pos_label="fraud"),
    "specificity": make_scorer(metrics.recall_score, pos_label="legit"),
    "average_precision": make_scorer(
        metrics.average_precision_score, response_method=RANKED, pos_label="fraud"
    ),
    "matthews_corrcoef": get_scorer("matthews_corrcoef"),
}


def test_every_named_scorer_has_a_record_with_its_sign():
    assert set(get_scorer_names()) <= set(METRICS)
    for name, metric in METRICS.items():
        assert metric.is_loss == name.startswith("neg_")


@pytest.mark.parametrize("weighted", [False, True])
def test_a_chosen_positive_class_is_swept_and_equals_scikit_learn(monkeypatch, weighted):
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.1, 2, len(X))} if weighted else {}
    model, grid = kinfold.KNeighborsClassifier(), {"n_neighbors": [1, 4, 15, 70]}
    theirs = ms.GridSearchCV(model, grid, scoring=REFERENCES, refit=False).fit(X, WORDS, **fit)
    monkeypatch.setattr(MetricScorer, "__call__", lambda *_, **__: 1 / 0)
    scoring = {name: scoring_for(name, "fraud") for name in REFERENCES}
    ours = kinfold.GridSearchCV(model, grid, scoring=scoring, refit=False, error_score="raise")
    assert_same_scores(ours.fit(X, WORDS, **fit), theirs)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", REFERENCES)
def test_a_chosen_positive_class_serves_any_model(name):
    model = LogisticRegression().fit(X, WORDS)
    expected = REFERENCES[name](model, X, WORDS)
    assert_allclose(get_scorer(scoring_for(name, "fraud"))(model, X, WORDS), expected)
    scoring = scoring_for(name, "fraud")
    assert_allclose(kinfold.evaluate_model(model, X, WORDS, scoring=scoring).estimate, expected)


@pytest.mark.sweep(3)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pair", [(0, 1), (2, 1), (-1, 1), (False, True)])
@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (kinfold.KNeighborsClassifier(), {"n_neighbors": [1, 4, 50]}),
        (RidgeClassifier(), {"alpha": [0.1, 1e4]}),
    ],
)
def test_named_metrics_of_two_classes_are_swept(model, grid, pair, monkeypatch):
    """Among the splits are one that tests no positive row, and one that tests no other."""
    y, rows = np.where(LABELS == 0, pair[1], pair[0]), np.arange(len(X))
    splits = list(ms.KFold(3).split(X))
    splits += [
        (np.delete(rows, tested), tested) for label in pair for tested in [rows[y == label][:4]]
    ]
    names = ["precision", "recall", "matthews_corrcoef", "average_precision"]
    options = {"scoring": names, "cv": splits, "refit": False, "error_score": "raise"}
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.1, 2, len(X))} if 2 in pair else {}
    theirs = ms.GridSearchCV(model, grid, **options).fit(X, y, **fit)
    monkeypatch.setattr(Criterion, "call", lambda *_: 1 / 0)
    ours = kinfold.GridSearchCV(model, grid, pool=False, **options).fit(X, y, **fit)
    assert_same_scores(ours, theirs)


def test_matthews_of_several_classes():
    model = kinfold.KNeighborsClassifier()
    assert_allclose(
        kinfold.cross_val_score(model, X, LABELS, scoring=scoring_for("matthews_corrcoef")),
        ms.cross_val_score(model, X, LABELS, scoring="matthews_corrcoef"),
    )


def accuracy_score(y, predicted):
    return 100 * np.mean(y == predicted)


@pytest.mark.parametrize(
    ("scorer", "name"),
    [
        (make_scorer(metrics.accuracy_score), "accuracy"),
        (make_scorer(metrics.f1_score, average="macro"), "f1_macro"),
        (make_scorer(metrics.f1_score, pos_label="fraud"), "f1"),
        (get_scorer("neg_log_loss"), "neg_log_loss"),
        (make_scorer(metrics.accuracy_score, normalize=False), None),
        (make_scorer(metrics.accuracy_score, greater_is_better=False), None),
        (make_scorer(metrics.mean_squared_error), None),
        (make_scorer(metrics.f1_score, average=np.array(["macro", "micro"])), None),
        (make_scorer(accuracy_score), None),
    ],
)
def test_a_made_scorer_is_known_only_if_it_equals_a_known_one(scorer, name):
    [criterion] = make_criteria(LogisticRegression(), scorer)
    assert criterion.metric is None
    assert criterion.recognised(Problem(X, WORDS)).metric is METRICS.get(name)
