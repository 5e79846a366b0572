import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold
from kinfold import GridSearchCV, KNeighborsClassifier, evaluate

X, Y, LABELS = table(n=96)
X, WORDS = StandardScaler().fit_transform(X), np.where(LABELS == 0, "ill", "well")
GROUPS = np.arange(96) // 4
FOLDS = ms.StratifiedKFold(4)
NAMES = ["roc_auc", "sensitivity", "specificity", "precision", "average_precision"]
NAMES += ["matthews_corrcoef", "neg_log_loss"]
SEARCH = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9]}, scoring="roc_auc", cv=3)


def numbers(result):
    return [result.estimate, result.low, result.high, result.baseline]


def alone(name):
    return {"scoring": name, "positive": "ill" if name in NAMES[1:5] else None}


def test_each_metric_is_as_if_it_were_alone():
    results = evaluate(SEARCH, X, WORDS, cv=FOLDS, scoring=NAMES, positive="ill")
    assert list(results) == list(json.loads(results.to_json())) == NAMES
    for name in NAMES:
        assert_allclose(
            numbers(results[name]), numbers(evaluate(SEARCH, X, WORDS, cv=FOLDS, **alone(name)))
        )
    recall = metrics.make_scorer(metrics.recall_score, pos_label="well")
    expected = ms.cross_val_score(SEARCH, X, WORDS, cv=FOLDS, scoring=recall)
    assert_allclose(results["specificity"].split_scores, expected)
    assert [name for name in NAMES if results[name].optimism is not None] == ["roc_auc"]
    assert results["specificity"].baseline == 1
    assert "no_better_than_constant" not in str(results["specificity"])
    assert "sensitivity for 'ill'" in str(results)
    assert_allclose(
        pickle.loads(pickle.dumps(results)).to_frame()["low"], results.to_frame()["low"]
    )
    with pytest.raises(ValueError, match=r"1 is not one of \['ill', 'well'\]"):
        evaluate(SEARCH, X, WORDS, scoring=NAMES, positive=1)


def test_several_metrics_take_one_fit_for_each_split():
    fits = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    scoring = {"auc": "roc_auc", "own": lambda model, X, y: model.coef_.sum(), "hits": "accuracy"}
    results = evaluate(Counted(), X, WORDS, cv=ms.KFold(12), scoring=scoring)
    assert len(fits) == 12
    assert not results["hits"].pooled


def test_held_out_rows_and_comparisons_take_several(monkeypatch):
    monkeypatch.setattr("kinfold.inference.intervals._scores.DRAWS", 40)
    models = {"a": KNeighborsClassifier(), "b": LogisticRegression()}
    compared = kinfold.compare(models, X, WORDS, cv=FOLDS, scoring=NAMES, positive="ill")
    assert len(compared.to_frame()) == len(NAMES)
    for model in models.values():
        model.fit(X[:48], WORDS[:48])
    test = X[48:], WORDS[48:]
    held_out = kinfold.compare_models(models, *test, scoring=NAMES, positive="ill")
    results = kinfold.evaluate_model(models["b"], *test, scoring=NAMES, positive="ill")
    for name in NAMES:
        single = evaluate(models["b"], X, WORDS, cv=FOLDS, **alone(name))
        assert_allclose(numbers(compared[name].evaluations["b"]), numbers(single))
        single = kinfold.evaluate_model(models["b"], *test, **alone(name))
        assert numbers(results[name]) == numbers(held_out[name].evaluations["b"]) == numbers(single)


@pytest.mark.parametrize("model", [SEARCH, LogisticRegression()])
def test_probabilities_are_kept_whatever_the_metric(model):
    result = evaluate(model, X, WORDS, cv=FOLDS, scoring="accuracy")
    rows = result.predictions["row"]
    expected = ms.cross_val_predict(model, X, WORDS, cv=FOLDS, method="predict_proba")
    assert_allclose(result.probabilities[["ill", "well"]], expected[rows])
    assert_array_equal(result.actual, WORDS[rows])


def test_scoring_by_group_is_of_one_prediction_for_each():
    names, y = np.array([f"s{99 - group}" for group in GROUPS]), WORDS[::4][GROUPS]
    given = {"groups": names, "cv": ms.LeaveOneGroupOut()}
    model = LogisticRegression()
    results = evaluate(model, X, y, scoring=["accuracy", "roc_auc"], score_by="group", **given)
    proba = ms.cross_val_predict(model, X, y, method="predict_proba", **given)[:, 1]
    rows = pd.DataFrame({"p": proba, "vote": proba > 0.5, "well": y == "well"})
    each = rows.groupby(names).mean()
    called = (each["vote"] > 0.5) | ((each["vote"] == 0.5) & (each["p"] > 0.5))
    assert results["accuracy"].estimate == pytest.approx((called == each["well"]).mean())
    assert results["roc_auc"].estimate == pytest.approx(
        metrics.roc_auc_score(each["well"], each["p"])
    )
    assert [result.method for result in results.values()] == ["doubled_wald", "doubled_bootstrap"]
    assert (len(results.first.predictions), results.first.n_rows) == (24, 96)

    given = {"groups": names, "scoring": "neg_mean_absolute_error", "score_by": "group"}
    predicted = ms.cross_val_predict(Ridge(), X, Y, groups=names, cv=ms.GroupKFold(4))
    errors = pd.Series(predicted - Y).groupby(names).mean().abs()
    assert evaluate(Ridge(), X, Y, cv=ms.GroupKFold(4), **given).estimate == pytest.approx(
        -errors.mean()
    )
    fitted = Ridge().fit(X[::-1], Y)
    errors = pd.Series(fitted.predict(X) - Y).groupby(names).mean().abs()
    assert kinfold.evaluate_model(fitted, X, Y, **given).estimate == pytest.approx(-errors.mean())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y": WORDS}, "needs one class for each group"),
        ({"cv": ms.KFold(5, shuffle=True, random_state=0)}, "keep each group whole"),
        ({"scoring": lambda *_: 1}, "metric that is named"),
        ({"interval": "conservative_z"}, "scored by group"),
    ],
)
def test_scoring_by_group_refuses_what_it_cannot_do(settings, message):
    given = {"y": WORDS[::4][GROUPS], "groups": GROUPS, "score_by": "group"}
    with pytest.raises(ValueError, match=message):
        evaluate(KNeighborsClassifier(), X, **given | settings)
