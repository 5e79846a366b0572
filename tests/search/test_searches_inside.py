"""A search is tuned, reported and given its groups wherever it lies, and a subclass is obeyed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import kinfold

MAE, GRID = "neg_mean_absolute_error", {"n_neighbors": [1, 3, 9, 20]}
# Rows of a group are near copies, so a search that splits groups chooses k = 1.
GROUPS = np.arange(120) // 6
_rng = np.random.default_rng(0)
X = _rng.normal(size=(20, 2))[GROUPS] + _rng.normal(size=(120, 2)) / 100
y = X[:, 0] + _rng.normal(size=20)[GROUPS]
SHUFFLED = _rng.permutation(120)
X, y, GROUPS = X[SHUFFLED], y[SHUFFLED], GROUPS[SHUFFLED]


def search(kind=kinfold.GridSearchCV, **settings):
    return kind(KNeighborsRegressor(), GRID, **{"cv": 3, "scoring": MAE} | settings)


def codes(result):
    return [caveat.code for caveat in result.warnings]


@pytest.mark.parametrize("base", [kinfold.GridSearchCV, ms.GridSearchCV])
def test_a_subclass_is_obeyed(base):
    class Shifted(base):
        def predict(self, X):
            return super().predict(X) + 100

    class Scaled(base):
        def fit(self, X, y):
            return super().fit(X, 2 * y)

    class Generous(base):
        def score(self, X, y):
            return 7.0

    for kind, scoring in ((Shifted, MAE), (Scaled, MAE), (Generous, None)):
        ours, theirs = (
            m.cross_val_score(search(kind), X, y, scoring=scoring) for m in (kinfold, ms)
        )
        assert_allclose(ours, theirs)
        assert not np.allclose(ours, kinfold.cross_val_score(search(), X, y, scoring=scoring))
    assert kinfold.cross_val_predict(search(Shifted), X, y).min() > 90


def test_a_subclass_that_changes_nothing_still_nests():
    class Named(kinfold.GridSearchCV):
        def describe(self):
            return self.best_params_

    assert kinfold.evaluate(search(Named), X, y, cv=3).route == "shared graph"


class OurSubclass(kinfold.GridSearchCV):
    def predict(self, X):
        return super().predict(X)


class TheirSubclass(ms.GridSearchCV):
    pass


def plain_scorer(model, X, y):
    return get_scorer(MAE)(model, X, y)


def in_pipeline(model):
    return Pipeline([("same", FunctionTransformer()), ("model", model)])


FITTED = {
    "plain scorer": (search, plain_scorer),
    "our subclass": (lambda **s: search(OurSubclass, **s), MAE),
    "their subclass": (lambda **s: search(TheirSubclass, **s), MAE),
    "last step": (lambda **s: in_pipeline(search(**s)), None),
    "theirs as last step": (lambda **s: in_pipeline(search(ms.GridSearchCV, **s)), None),
    "nested pipelines": (lambda **s: make_pipeline(in_pipeline(search(**s))), MAE),
    "wrapper": (lambda **s: TransformedTargetRegressor(in_pipeline(search(**s))), MAE),
}


@pytest.fixture(params=[False, True], ids=["", "routing"])
def either_routing(request):
    if request.param:
        request.getfixturevalue("routing")


@pytest.mark.sweep(12)
@pytest.mark.parametrize(
    "given", [{}, {"groups": GROUPS}, {"time": GROUPS}], ids=lambda given: "".join(given)
)
@pytest.mark.parametrize("name", FITTED)
def test_a_search_that_must_be_fitted_gives_what_the_bare_one_does(name, given, either_routing):
    make, scoring = FITTED[name]
    bare = kinfold.evaluate(search(), X, y, cv=3, **given)
    result = kinfold.evaluate(make(), X, y, cv=3, scoring=scoring, **given)
    assert_allclose(result.split_scores, bare.split_scores)
    assert result.chosen_params == bare.chosen_params
    assert result.protocol == bare.protocol
    assert "inner_splits_differ" not in codes(result)
    if name not in ("plain scorer", "wrapper"):  # whose scores may be on another scale
        assert result.metric == bare.metric
        assert result.optimism == pytest.approx(bare.optimism)


@pytest.mark.parametrize("given", ["groups", "time"])
@pytest.mark.parametrize("name", FITTED)
def test_inner_splits_that_ignore_groups_or_time_are_warned_of(name, given):
    make, scoring = FITTED[name]
    result = kinfold.evaluate(make(cv=ms.KFold(3)), X, y, cv=3, scoring=scoring, **{given: GROUPS})
    assert "inner_splits_differ" in codes(result)


def test_a_search_that_the_groups_cannot_reach_is_warned_of():
    model = VotingRegressor([("a", search()), ("b", search())])
    result = kinfold.evaluate(model, X, y, cv=3, groups=GROUPS)
    assert "inner_splits_differ" in codes(result)
    assert (result.protocol.split()[0], result.chosen_params) == ("nested", [])


def test_a_fitted_searchs_choices_come_back_from_a_checkpoint(tmp_path, monkeypatch):
    model = in_pipeline(ms.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": np.arange(1, 9)}))
    first = kinfold.evaluate(model, X, y, cv=3, checkpoint=tmp_path)
    monkeypatch.setattr(KNeighborsRegressor, "fit", lambda *_: pytest.fail("fitted again"))
    resumed = kinfold.evaluate(model, X, y, cv=3, checkpoint=tmp_path)
    assert len(first.chosen_params) == 3
    assert (resumed.chosen_params, resumed.optimism) == (first.chosen_params, first.optimism)


def test_a_frozen_search_is_not_tuned():
    result = kinfold.evaluate(FrozenEstimator(search().fit(X, y)), X, y, cv=3, groups=GROUPS)
    assert "nested" not in result.protocol
    assert "inner_splits_differ" not in codes(result)


def test_groups_reach_a_last_step_in_cross_val_score(either_routing):
    cv = ms.GroupKFold(3)
    bare, piped = (
        kinfold.cross_val_score(model, X, y, groups=GROUPS, cv=cv)
        for model in (search(cv=cv), in_pipeline(search(cv=cv)))
    )
    assert_allclose(piped, bare)


class Learner(RegressorMixin, BaseEstimator):
    """Its one feature is the row's group, so it can tell whether it was handed the right rows'."""

    _learns_from_groups_and_time = True

    def __init__(self, expects="groups", unused=0):
        self.expects, self.unused = expects, unused

    def fit(self, X, y, sample_weight=None, groups=None, time=None):
        given = {"groups": groups, "time": time}
        assert np.array_equal(given.pop(self.expects), X[:, 0])
        assert all(value is None for value in given.values())
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def tuned(model, name="unused", kind=kinfold.GridSearchCV):
    return kind(model, {name: [0, 1]}, cv=2, error_score="raise")


HOLDERS = {
    "bare": lambda model: model,
    "last step": lambda model: make_pipeline(in_pipeline(model)),
    "search": tuned,
    "their search": lambda model: tuned(model, kind=ms.GridSearchCV),
    "search of a pipeline": lambda model: tuned(in_pipeline(model), "model__unused"),
    "pipeline of a search": lambda model: in_pipeline(tuned(model)),
    "pipeline of their search": lambda model: in_pipeline(tuned(model, kind=ms.GridSearchCV)),
    "search of a search": lambda model: tuned(tuned(model), "estimator__unused"),
    "wrapper": TransformedTargetRegressor,
}
LABELS = 10.5 * GROUPS


@pytest.mark.sweep(12)
@pytest.mark.parametrize("given", ["groups", "time"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_evaluate_hands_groups_or_time_to_a_learner(holder, given, either_routing):
    model = HOLDERS[holder](Learner(given))
    result = kinfold.evaluate(model, LABELS[:, None], y, cv=2, scoring=MAE, **{given: LABELS})
    assert result.estimate < 0
    with pytest.raises(AssertionError):
        kinfold.evaluate(model, LABELS[:, None], y, cv=2, scoring=MAE)


@pytest.mark.sweep(8)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_function_hands_groups_to_a_learner(holder, either_routing):
    model, data = HOLDERS[holder](Learner()), (LABELS[:, None], y)
    given = {"groups": LABELS, "cv": ms.GroupKFold(2)}
    strict = given | {"error_score": "raise"}
    outputs = [
        kinfold.cross_validate(model, *data, **strict, return_estimator=True)["test_score"],
        kinfold.cross_val_predict(model, *data, **given),
        kinfold.learning_curve(model, *data, **strict, train_sizes=[1.0])[2],
    ]
    assert all(np.isfinite(output).all() for output in outputs)


def test_a_search_and_a_validation_curve_hand_groups_to_a_learner(either_routing):
    data, cv = (LABELS[:, None], y), ms.GroupKFold(2)
    for model, name in ((Learner(), "unused"), (in_pipeline(Learner()), "model__unused")):
        fitted = tuned(model, name).set_params(cv=cv).fit(*data, groups=LABELS)
        _, scores = kinfold.validation_curve(
            model, *data, param_name=name, param_range=[0], groups=LABELS, cv=cv
        )
        assert scores.mean() == pytest.approx(fitted.best_score_)


def test_a_learner_out_of_reach_is_warned_of():
    model = VotingRegressor([("a", Learner())])
    with (
        pytest.warns(UserWarning, match="cannot hand it the groups"),
        pytest.raises(AssertionError),
    ):
        kinfold.evaluate(model, LABELS[:, None], y, cv=2, groups=LABELS)


def test_a_learner_that_only_a_grid_names_is_warned_of():
    grid = {"model": [Learner(), KNeighborsRegressor()]}
    tuning = kinfold.GridSearchCV(in_pipeline(KNeighborsRegressor()), grid, cv=ms.GroupKFold(2))
    with pytest.warns(UserWarning, match="as a value in a grid"), pytest.warns(FitFailedWarning):
        tuning.fit(LABELS[:, None], y, groups=LABELS)
