"""Callbacks see what they would see of scikit-learn's searches."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.callback import FitCallback
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from support import ESTIMATORS, frame, table

import kinfold


class Recorder(FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        parent = context.parent and context.parent.task_name
        self.events.append(("begin", context.task_name, parent, context.max_subtasks))

    def on_fit_task_end(self, estimator, context):
        self.events.append(("end", context.task_name))


def assert_same_events(act):
    ours, theirs = Recorder(), Recorder()
    act(kinfold, ours)
    act(ms, theirs)
    assert ours.events == theirs.events
    assert len(ours.events) > 10


@pytest.mark.parametrize("kind", ["k-NN", "linear"])
@pytest.mark.parametrize("name", ["GridSearchCV", "HalvingGridSearchCV"])
def test_the_tree_of_tasks(name, kind):
    def fit(module, recorder):
        getattr(module, name)(*ESTIMATORS[kind], cv=2).set_callbacks(recorder).fit(*frame(kind))

    assert_same_events(fit)


def test_a_refined_search_reports_its_rounds():
    recorder = Recorder()
    search = kinfold.RefinedSearchCV(Ridge(), {"alpha": range(99)}, n_iter=3, grid_size=3, cv=2)
    search.set_params(random_state=0).set_callbacks(recorder).fit(*table()[:2])
    assert recorder.events.count(("begin", "search", "fit", 3)) == 1
    assert recorder.events.count(("end", "refining-round")) == 3


@pytest.mark.parametrize("search", [kinfold.GridSearchCV, ms.GridSearchCV])
def test_callbacks_survive_cross_val_score(search):
    def score(module, recorder):
        tuning = search(*ESTIMATORS["k-NN"], cv=2).set_callbacks(recorder)
        module.cross_val_score(tuning, *frame("k-NN"), cv=2)

    assert_same_events(score)


@pytest.mark.parametrize("nested", [False, True])
def test_callbacks_on_the_estimator_survive(nested):
    X, _, labels = table()

    def fit(module, recorder):
        model = LogisticRegression(max_iter=500).set_callbacks(recorder)
        search, data = module.GridSearchCV(model, {"tol": [0.1, 0.1 + 1e-9]}, cv=2), X - X.mean(0)
        module.cross_val_score(search, data, labels, cv=2) if nested else search.fit(data, labels)
        recorder.events.sort(key=str)  # Kinfold goes split by split

    assert_same_events(fit)


def test_routed_weights_do_not_trouble_a_callback_that_wants_none(routing):
    model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)

    def fit(module, recorder):
        search = module.GridSearchCV(model, {"alpha": [1, 2]}, cv=2).set_callbacks(recorder)
        search.fit(*table()[:2], sample_weight=np.arange(90.0))

    assert_same_events(fit)
