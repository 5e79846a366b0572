import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn import neighbors
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from support import knn_grid, pipeline, table

import kinfold
from kinfold import GridSearchCV, KNeighborsClassifier, KNeighborsRegressor, permutation_test
from kinfold.neighbors import NeighbourIndex

X, Y, LABELS = table(n=60)
X = StandardScaler().fit_transform(X)
GROUPS = np.random.default_rng(0).permutation(np.repeat(np.arange(15), [2, 4, 6] * 5))
WORDS = np.where(LABELS == 0, "ill", "well")
GRID = knn_grid(n_neighbors=[1, 3, 8], p=[1, 2], weights=["uniform", "distance"])
FOLDS, STRATIFIED = ms.KFold(3, shuffle=True, random_state=1), ms.StratifiedKFold(3)
MSE, ONCE = "neg_mean_squared_error", "The neighbours were found once"
THEIR_CLASSIFIER, THEIR_REGRESSOR = (
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsRegressor(),
)


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("step", "model", "y", "scoring", "inner", "once"),
    [
        (StandardScaler(), THEIR_REGRESSOR, Y, MSE, 2, True),
        (PCA(2), THEIR_REGRESSOR, np.column_stack([Y, Y**2]), "r2", FOLDS, True),
        (StandardScaler(), THEIR_CLASSIFIER, LABELS, "accuracy", FOLDS, True),
        (StandardScaler(), THEIR_CLASSIFIER, WORDS, "accuracy", FOLDS, True),
        (StandardScaler(), THEIR_CLASSIFIER, WORDS, "roc_auc", FOLDS, True),
        (StandardScaler(), THEIR_CLASSIFIER, LABELS, "f1_macro", STRATIFIED, False),
        (SelectKBest(f_regression, k=2), THEIR_REGRESSOR, Y, MSE, 2, False),
    ],
)
def test_each_permutation_is_scikit_learns_nested_score(step, model, y, scoring, inner, once):
    grid = knn_grid(n_neighbors=[4, 7], p=[1, 2])
    search = ms.GridSearchCV(pipeline(step, model), grid, scoring=scoring, cv=inner)
    result = permutation_test(search, X, y, cv=FOLDS, n_permutations=2)
    orders = [np.arange(60), *result.permutations()]
    expected = [ms.cross_val_score(search, X, y[rows], cv=FOLDS).mean() for rows in orders]
    assert_allclose([result.score, *result.permutation_scores], expected)
    assert result.route_reason.startswith(ONCE) == once


@pytest.mark.parametrize(
    ("data", "y", "settings"),
    [
        (X, pd.Series(WORDS, index=np.arange(60)[::-1]), {"scoring": "neg_log_loss"}),
        (X.round(), LABELS, {"scoring": "balanced_accuracy", "groups": GROUPS}),
        (X, WORDS[GROUPS], {"scoring": "sensitivity", "positive": "ill", "groups": GROUPS}),
        (X, WORDS[GROUPS], {"scoring": "roc_auc", "groups": GROUPS, "score_by": "group"}),
    ],
)
def test_stored_neighbours_equal_a_loop_of_evaluate(monkeypatch, data, y, settings):
    monkeypatch.setattr("kinfold.inference.intervals._scores.DRAWS", 8)
    model = pipeline(StandardScaler(), KNeighborsClassifier(class_weight="balanced"))
    search = GridSearchCV(model, GRID, scoring="roc_auc_ovr", cv=3)
    result = permutation_test(search, data, y, cv=4, n_permutations=4, **settings)
    expected = [
        kinfold.evaluate(
            result.estimator, data, np.array(y)[rows], cv=result.cv, **settings
        ).estimate
        for rows in result.permutations()
    ]
    assert result.route_reason.startswith(ONCE)
    assert_allclose(result.permutation_scores, expected)
    assert result.p_value == (1 + np.sum(np.array(expected) >= result.score - 1e-12)) / 5


@pytest.mark.parametrize("cv", [FOLDS, STRATIFIED])
def test_more_permutations_take_no_more_searching(monkeypatch, cv):
    asked, shortlist = [], NeighbourIndex.shortlist

    def counted(index, prepared, which, depth):
        asked.append(len(which))
        return shortlist(index, prepared, which, depth)

    monkeypatch.setattr(NeighbourIndex, "shortlist", counted)
    totals = []
    for count in (3, 12):
        asked.clear()
        permutation_test(
            pipeline(StandardScaler(), KNeighborsClassifier()),
            X,
            LABELS,
            cv=cv,
            n_permutations=count,
        )
        totals.append(sum(asked))
    assert 0 < totals[0] == totals[1]


def test_a_step_that_reads_the_target_is_fitted_again():
    model = make_pipeline(TargetEncoder(), KNeighborsRegressor())
    assert not permutation_test(
        model, X.round(), Y, cv=2, n_permutations=2
    ).route_reason.startswith(ONCE)


def test_labels_move_as_whole_groups_or_within_them():
    y = (GROUPS % 2 == 0).astype(int)
    result = permutation_test(
        KNeighborsClassifier(3), X + 9 * y[:, None], y, groups=GROUPS, n_permutations=39
    )
    assert (result.scheme, result.p_value) == ("whole groups", 1 / 40)
    for rows in result.permutations():
        each = pd.Series(y[rows]).groupby(GROUPS)
        assert (each.nunique().max(), each.first().sum()) == (1, 8)
    assert "39 permutations of whole groups" in str(result)
    assert json.loads(result.to_json())["p_value"] == 0.025

    result = permutation_test(KNeighborsRegressor(), X, Y, groups=GROUPS, n_permutations=5)
    assert result.scheme == "within groups"
    for rows in result.permutations():
        assert_array_equal(GROUPS[rows], GROUPS)
        assert sorted(rows) == list(range(60)) != rows.tolist()


@pytest.mark.parametrize("grouped", [False, True])
def test_p_is_not_small_without_signal(grouped):
    rng, p_values = np.random.default_rng(0), []
    for seed in range(40):
        units = GROUPS if grouped else np.arange(60)
        data = rng.normal(size=(60, 3))[units] + 0.1 * rng.normal(size=(60, 3))
        y, groups = rng.permutation(np.arange(60) % 2)[units], GROUPS if grouped else None
        given = {"groups": groups, "cv": 3, "n_permutations": 9, "random_state": seed}
        p_values.append(permutation_test(KNeighborsClassifier(3), data, y, **given).p_value)
    assert np.mean(np.array(p_values) <= 0.1) <= 0.2
    assert 0.45 < np.mean(p_values) < 0.7


def test_a_permutation_that_fails_counts_against_the_model():
    groups = np.arange(60) // 10
    y = np.isin(groups, [0, 5]).astype(int)
    result = permutation_test(
        LogisticRegression(), X, y, groups=groups, cv=ms.KFold(2), n_permutations=9
    )
    failed = np.isnan(result.permutation_scores).sum()
    assert 0 < failed <= 10 * result.p_value - 1 + 1e-9
    assert [warning.code for warning in result.warnings] == ["failed_permutations"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": np.arange(60)}, "close in time are alike"),
        ({"cv": ms.TimeSeriesSplit()}, "close in time are alike"),
        ({"n_permutations": 0}, "at least 1"),
        ({"scoring": ["r2", MSE]}, "of one metric"),
    ],
)
def test_refusals_give_a_reason(settings, message):
    with pytest.raises(ValueError, match=message):
        permutation_test(Ridge(), X, Y, **settings)


@pytest.mark.parametrize(
    ("model", "y", "settings"),
    [
        (THEIR_CLASSIFIER, WORDS, {"cv": 3}),
        (THEIR_CLASSIFIER, LABELS, {"cv": FOLDS, "scoring": "f1_macro", "random_state": 4}),
        (THEIR_REGRESSOR, pd.Series(Y), {"cv": ms.GroupKFold(3), "groups": GROUPS}),
        (ms.GridSearchCV(THEIR_REGRESSOR, {"n_neighbors": [2, 9]}, cv=2), Y, {"cv": 2}),
        (Ridge(), Y, {"cv": 2, "params": {"sample_weight": np.arange(60.0)}}),
    ],
)
def test_the_drop_in_gives_scikit_learns_numbers(model, y, settings):
    ours, theirs = (
        module.permutation_test_score(model, X, y, n_permutations=3, **settings)
        for module in (kinfold, ms)
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected)


def test_the_drop_in_warns_when_no_target_can_move():
    settings = {"groups": GROUPS, "cv": ms.GroupKFold(3), "n_permutations": 3}
    with pytest.warns(UserWarning, match="Use kinfold.permutation_test"):
        *_, p_value = kinfold.permutation_test_score(Ridge(), X, Y[GROUPS], **settings)
    assert p_value == 1
