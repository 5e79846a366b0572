"""Leave two folds out: half the fits, and the result of plain nested cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from support import knn_grid, pipeline, table

import kinfold

SCALED = pipeline(StandardScaler(), SVR())
GRID = kinfold.GridSearchCV(SCALED, knn_grid(C=[0.3, 1, 3, 10], gamma=[0.1, 1]))
SPACE = knn_grid(C=loguniform(0.1, 10))
X, Y, _ = table(n=60)


def plainly_nested(search, splits, n_folds):
    for number, (train, test) in enumerate(splits):
        first = number - number % n_folds
        others = [held for _, held in splits[first : first + n_folds] if held is not test]
        inner = [(np.flatnonzero(~np.isin(train, o)), np.searchsorted(train, o)) for o in others]
        fitted = clone(search).set_params(cv=inner).fit(X[train], Y[train])
        yield fitted.best_params_, fitted.best_score_, fitted.score(X[test], Y[test])


@pytest.mark.parametrize(
    "search",
    [
        ms.GridSearchCV(SCALED, GRID.param_grid),
        ms.GridSearchCV(ExtraTreesRegressor(random_state=0), {"n_estimators": [1, 2, 3]}),
        ms.GridSearchCV(Ridge(), {"alpha": [0.01, 1, 30]}),
        ms.GridSearchCV(kinfold.KNeighborsRegressor(), {"n_neighbors": [1, 5, 9]}),
        ms.RandomizedSearchCV(SCALED, SPACE, n_iter=3, random_state=0),
        kinfold.GuidedSearchCV(SCALED, SPACE, n_iter=4, random_state=0),
    ],
)
def test_it_equals_plain_nested_cross_validation_on_those_folds(search):
    splits = list(ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(X))
    result = kinfold.evaluate(search, X, Y, cv=splits, share_folds=True)
    chosen, best_scores, scores = zip(*plainly_nested(search, splits, 3), strict=True)
    assert result.chosen_params == list(chosen)
    assert_allclose(result.split_scores, scores, atol=1e-9)
    assert_allclose(result.estimate + result.optimism, np.mean(best_scores), atol=1e-9)


def test_five_folds_take_ten_fits_for_each_candidate_and_resume(monkeypatch, tmp_path):
    fits, fit = [], SVR.fit
    monkeypatch.setattr(SVR, "fit", lambda *given: fits.append(1) or fit(*given))
    result = kinfold.evaluate(GRID, X, Y, cv=5, share_folds=True, checkpoint=tmp_path)
    assert len(fits) == 10 * 8 + 5
    assert "using the other outer folds" in kinfold.methods_paragraph(result)
    for part in sorted(tmp_path.glob("parts/*"))[::9]:
        part.unlink()
    resumed = kinfold.evaluate(GRID, X, Y, cv=5, share_folds=True, checkpoint=tmp_path)
    assert (resumed.estimate, resumed.optimism) == (result.estimate, result.optimism)
    assert len(fits) <= 85 + 19


def test_a_folds_targets_change_nothing_that_is_chosen_for_its_split():
    splits = list(ms.KFold(4, shuffle=True, random_state=0).split(X))

    def inner_scores(y):
        seen = []
        search = clone(GRID).set_params(refit=lambda found: seen.append(found) or 0)
        kinfold.evaluate(search, X, y, cv=splits, share_folds=True)
        return [found["mean_test_score"].tolist() for found in seen]

    before = inner_scores(Y)
    for i, (_, test) in enumerate(splits):
        changed = np.where(np.isin(np.arange(len(Y)), test), 5 - 3 * Y, Y)
        same = [a == b for a, b in zip(before, inner_scores(changed), strict=True)]
        assert same == [split == i for split in range(4)]


@pytest.mark.parametrize("routed", [False, True])
def test_groups_stay_whole_at_both_levels(routed, request):
    if routed:
        request.getfixturevalue("routing")
    result = kinfold.evaluate(GRID, X, Y, cv=3, groups=np.arange(60) // 4, share_folds=True)
    assert "inner_splits_differ" not in [warning.code for warning in result.warnings]


@pytest.mark.parametrize(
    ("estimator", "settings", "cause"),
    [
        (GRID, {"cv": 2}, "three folds"),
        (GRID, {"time": np.arange(60)}, "forward splits"),
        (GRID, {"cv": ms.ShuffleSplit(random_state=0)}, "resampled"),
        (GRID, {"interval": "bates"}, "splits of its own"),
        (make_pipeline(StandardScaler(), GRID), {}, "inside the search"),
    ],
)
def test_what_cannot_share_is_refused(estimator, settings, cause):
    with pytest.raises(ValueError, match=cause):
        kinfold.evaluate(estimator, X, Y, share_folds=True, **settings)
