"""Inputs that once gave a wrong number, a hidden warning or an untrue message."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold
from kinfold import GridSearchCV, KNeighborsClassifier, KNeighborsRegressor, evaluate
from kinfold._errors import called_from_command
from kinfold.inference import OneClassError

MSE = "neg_mean_squared_error"
X, Y, LABELS = table(n=100)
X, BINARY = StandardScaler().fit_transform(X), np.sign(LABELS)
GROUPS = np.arange(100) // 5
BY_GROUP = (GROUPS >= 4).astype(int)
KS = {"n_neighbors": [1, 3, 9, 27]}


def messages(result, code):
    return [warning.message for warning in result.warnings if warning.code == code]


def f1_percent(model, X, y):
    return 100 * metrics.f1_score(y, model.predict(X))


def recall_cost(model, X, y):
    return -float(np.sum((y == 1) & (model.predict(X) == 0)))


def accuracy(model, X, y):
    return 100 * model.score(X, y)


@pytest.mark.parametrize(
    "scoring",
    [
        f1_percent,
        recall_cost,
        accuracy,
        metrics.make_scorer(metrics.accuracy_score, normalize=False),
    ],
)
def test_an_unknown_scorer_gets_no_range(monkeypatch, scoring):
    monkeypatch.setattr("kinfold.inference.intervals._scores.DRAWS", 40)
    cv, learners = ms.KFold(5), {"ridge": RidgeClassifier(), "coin": KNeighborsClassifier(1)}
    scores = ms.cross_val_score(RidgeClassifier(), X, BINARY, cv=cv, scoring=scoring)
    result = evaluate(RidgeClassifier(), X, BINARY, cv=cv, scoring=scoring)
    assert result.estimate == pytest.approx(scores.mean())
    assert result.high - result.estimate == pytest.approx(result.estimate - result.low)
    [gap] = kinfold.compare(learners, X, BINARY, cv=cv, scoring=scoring).differences
    assert gap.high - gap.estimate == pytest.approx(gap.estimate - gap.low)
    model = RidgeClassifier().fit(X[:50], BINARY[:50])
    held_out = kinfold.evaluate_model(model, X[50:], BINARY[50:], scoring=scoring)
    assert held_out.low < held_out.estimate == scoring(model, X[50:], BINARY[50:]) < held_out.high


def test_a_made_scorer_that_is_known_keeps_its_range():
    made = metrics.make_scorer(metrics.f1_score, average="macro")
    named, found = (
        evaluate(RidgeClassifier(), X, BINARY, cv=4, scoring=s) for s in ("f1_macro", made)
    )
    assert_allclose([found.low, found.high], [named.low, named.high])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [DummyClassifier(), KNeighborsClassifier(3)])
@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        (metrics.make_scorer(metrics.balanced_accuracy_score), metrics.balanced_accuracy_score),
        ("f1_macro", lambda *pair: metrics.f1_score(*pair, average="macro")),
        ("precision_weighted", lambda *pair: metrics.precision_score(*pair, average="weighted")),
        ("matthews_corrcoef", metrics.matthews_corrcoef),
        ("precision", metrics.precision_score),
        ("specificity", lambda *pair: metrics.recall_score(*pair, pos_label=0)),
    ],
)
def test_folds_that_lack_a_class_are_pooled(monkeypatch, model, scoring, function):
    monkeypatch.setattr("kinfold.inference.intervals._scores.DRAWS", 40)
    result = evaluate(model, X, BY_GROUP, cv=10, groups=GROUPS, scoring=scoring)
    assert result.pooled
    assert result.estimate == pytest.approx(
        function(result.actual, result.predictions["prediction"])
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unpooled_folds_that_lack_a_class_are_warned_of_and_drop_ins_are_unchanged():
    given = {"groups": GROUPS, "scoring": "balanced_accuracy"}
    assert evaluate(DummyClassifier(), X, BY_GROUP, **given).estimate == 0.5
    for settings in ({"pool": False}, {"interval": "corrected_t"}, {"scoring": accuracy}):
        result = evaluate(DummyClassifier(), X, BY_GROUP, cv=10, **given | settings)
        assert messages(result, "one_sided_folds")
    ours, theirs = (
        module.cross_val_score(DummyClassifier(), X, BY_GROUP, cv=ms.GroupKFold(10), **given)
        for module in (kinfold, ms)
    )
    assert_allclose(ours, theirs)


def test_r2_on_folds_with_a_constant_target_is_pooled():
    y = Y[GROUPS]
    result = evaluate(Ridge(), X, y, groups=GROUPS, cv=ms.LeaveOneGroupOut())
    assert result.protocol == "leave-one-group-out cross-validation"
    assert result.estimate == pytest.approx(metrics.r2_score(y, result.predictions["prediction"]))


def test_a_search_tuned_on_another_metric_is_named_in_every_protocol():
    search, given = GridSearchCV(KNeighborsClassifier(), KS, cv=3), {"scoring": "neg_log_loss"}
    for result in (
        evaluate(search, X, BINARY, cv=3, **given),
        evaluate(make_pipeline(StandardScaler(), search), X, BINARY, cv=3, **given),
        evaluate(search, X, BINARY, cv=3, scoring=["accuracy", "neg_log_loss"]),
        kinfold.compare({"a": search, "b": DummyClassifier()}, X, BINARY, cv=3, **given),
        kinfold.train_validate_test(search, X, BINARY, **given),
        kinfold.evaluate_model(search.fit(X[:50], BINARY[:50]), X[50:], BINARY[50:], **given),
    ):
        [message] = messages(result, "tuned_on_another_metric")
        assert "by accuracy, and is judged here by neg_log_loss" in message
        assert message in str(result)
    told = GridSearchCV(KNeighborsClassifier(), KS, cv=3, **given)
    for result in (
        evaluate(search, X, BINARY, cv=3, scoring="accuracy"),
        evaluate(told, X, BINARY, cv=3),
        evaluate(told, X, BINARY, cv=3, scoring=["accuracy", "neg_log_loss"]),
        evaluate(GridSearchCV(KNeighborsRegressor(), KS), X, Y, cv=3, scoring=MSE),
    ):
        assert not messages(result, "tuned_on_another_metric")


def test_three_parts_refuse_groups_with_time():
    with pytest.raises(ValueError, match="Give only one"):
        kinfold.train_validate_test(
            GridSearchCV(KNeighborsRegressor(), KS), X, Y, groups=GROUPS, time=Y
        )


def test_a_comparison_shows_its_warnings_and_claims_no_new_groups():
    learners = {"a": KNeighborsRegressor(), "b": Ridge()}
    cv = ms.KFold(shuffle=True, random_state=0)
    result = kinfold.compare(learners, X, Y, groups=GROUPS, cv=cv)
    for text in (str(result), result._repr_html_()):
        assert text.count("[groups_across_splits]") == 1
        assert "by group" not in text
    assert result.to_dict()["warnings"][0]["code"] == "groups_across_splits"
    assert "on new rows of the same groups" in result.evaluations["a"].estimates


def test_a_fitted_search_with_several_metrics_and_a_rule():
    rule = kinfold.OneStandardError("n_neighbors", simpler="larger", metric="mse")
    search = GridSearchCV(KNeighborsRegressor(), KS, scoring={"mse": MSE, "r2": "r2"}, refit=rule)
    result = kinfold.evaluate_model(search.fit(X[:50], Y[:50]), X[50:], Y[50:])
    assert result.estimate == pytest.approx(-np.mean((search.predict(X[50:]) - Y[50:]) ** 2))
    search.set_params(refit=lambda results: 0).fit(X[:50], Y[:50])
    with pytest.raises(ValueError, match="Pass scoring"):
        kinfold.evaluate_model(search, X[50:], Y[50:])


def test_three_parts_take_a_precomputed_matrix():
    on_rows, on_matrix = (
        kinfold.train_validate_test(GridSearchCV(KNeighborsRegressor(metric=metric), KS), data, Y)
        for metric, data in (("euclidean", X), ("precomputed", metrics.pairwise_distances(X)))
    )
    assert_allclose([on_matrix.estimate, on_matrix.low], [on_rows.estimate, on_rows.low])


def test_a_winner_on_the_edge_is_named_only_where_a_wider_grid_could_matter():
    def found(search, y=Y):
        return messages(evaluate(search, X, y, cv=6), "winner_on_edge")

    [message] = found(GridSearchCV(Ridge(), {"alpha": [300.0, 1e3, 1e4]}))
    assert message.startswith("In 6 of 6 splits the search chose alpha=300, the smallest tried")
    assert not found(GridSearchCV(Ridge(), {"alpha": [1e5, 1e6, 1e7]}), y=Y[::-1])  # level by then
    assert not found(GridSearchCV(ElasticNet(1e-3), {"l1_ratio": [0.01, 0.5, 1.0]}))
    halving = kinfold.HalvingGridSearchCV(
        RandomForestRegressor(random_state=0),
        {"criterion": ["squared_error", "absolute_error"], "min_samples_leaf": [1, 2]},
        resource="n_estimators",
        min_resources=1,
        max_resources=4,
        factor=2,
        cv=2,
    )
    assert not found(halving)
    assert not messages(kinfold.train_validate_test(halving, X, Y), "winner_on_edge")


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    ("name", "flag", "first_other"),
    [("time", "--time", 70), ("groups", "--group", 95)],
)
def test_a_training_set_of_one_class_is_the_cause_given(name, flag, first_other):
    y = np.where(np.arange(100) < first_other, "well", "ill")
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2)
    for model in (LogisticRegression(), search):
        with pytest.raises(OneClassError, match=f"have the class 'well'.*{name}="):
            evaluate(model, X, y, cv=2, **{name: GROUPS})
    with called_from_command(), pytest.raises(OneClassError, match=flag):
        evaluate(LogisticRegression(), X, y, cv=2, **{name: GROUPS})
    with pytest.raises(OneClassError, match="earliest 60 rows"):
        kinfold.train_validate_test(search, X, y, time=np.arange(100) + 0.0)
