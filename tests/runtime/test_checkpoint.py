"""A stopped job continues where it stopped, and ends with the same result."""

import json
import runpy
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import randint
from sklearn import model_selection as ms
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import StandardScaler
from support import knn_grid, people, pipeline, table

import kinfold
from kinfold import _source
from kinfold.engine.routes._split_fits import SplitFitter
from kinfold.runtime import _signature, current_executor, detached, running, source_digest
from kinfold.runtime._checkpoint import Checkpoint
from kinfold.runtime._signature import signature
from kinfold.scoring import METRICS, MetricScorer, ScoreReducer

TESTS = Path(__file__).parents[1]
FIXTURES = TESTS / "fixtures"
NOTICE = "begun by another version of Kinfold"
pytestmark = pytest.mark.filterwarnings(f"error:.*{NOTICE}")
KS = knn_grid(n_neighbors=[3, 9], p=[1, 2])
JOBS = {
    "shared graph": (pipeline(StandardScaler(), kinfold.KNeighborsClassifier()), KS),
    "search per split": (pipeline(PCA(2), kinfold.KNeighborsClassifier()), KS),
    "fit per candidate": (pipeline(StandardScaler(), LogisticRegression()), knn_grid(C=[0.01, 1])),
}


def nested(route, checkpoint, n=2000):
    X, _, labels = table(n=n)
    search = kinfold.GridSearchCV(*JOBS[route], cv=3, scoring="neg_brier_score")
    labels = np.array(["low", "middle", "high"], object)[labels]
    result = kinfold.evaluate(search, X, labels, cv=4, checkpoint=checkpoint)
    return [*result.split_scores, result.low, result.optimism]


@pytest.fixture
def work(monkeypatch):
    """Gains an entry for each block of neighbours, and each fit, that is computed."""
    done, reduce, run = [], ScoreReducer.reduce, SplitFitter.__call__
    monkeypatch.setattr(ScoreReducer, "reduce", lambda *given: done.append(1) or reduce(*given))
    monkeypatch.setattr(
        SplitFitter, "__call__", lambda own, task: done.extend(task.fits) or run(own, task)
    )
    return done


def counted(work, job, *arguments):
    work.clear()
    return job(*arguments), len(work)


KILLED_AFTER_FIVE_PARTS = """
import itertools, os, sys
from kinfold.runtime._checkpoint import Checkpoint
from runtime.test_checkpoint import nested

save, saved = Checkpoint.save, itertools.count()
Checkpoint.save = lambda *a: os.kill(os.getpid(), 9) if next(saved) == 5 else save(*a)
nested(*sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.parametrize("route", JOBS)
def test_a_killed_run_resumes_to_identical_scores(route, tmp_path, work):
    expected, whole = counted(work, nested, route, None)
    command = [sys.executable, "-c", KILLED_AFTER_FIVE_PARTS, route, tmp_path]
    assert subprocess.run(command, cwd=TESTS, check=False).returncode in (-9, 9)
    assert len(list(tmp_path.glob("parts/*.npz"))) == 5

    resumed, rest = counted(work, nested, route, tmp_path)
    assert_array_equal(resumed, expected)
    assert 0 < rest <= whole - 5
    assert counted(work, nested, route, tmp_path) == (expected, 0)


@pytest.mark.parametrize("route", JOBS)
def test_half_written_and_damaged_files_are_computed_again(route, tmp_path):
    expected = nested(route, tmp_path, 200)
    for i, path in enumerate([tmp_path / "checkpoint.json", *sorted(tmp_path.glob("parts/*"))]):
        content = bytearray(path.read_bytes())
        if i % 3 == 1:
            content[len(content) // 2] ^= 1
        path.write_bytes([content[: len(content) // 2], content, b""][i % 3])
    assert nested(route, tmp_path, 200) == expected
    assert json.loads((tmp_path / "checkpoint.json").read_text())["kinfold_checkpoint"] == 2


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (kinfold.GridSearchCV, {}),
        (kinfold.RandomizedSearchCV, {"random_state": 0}),
        (kinfold.GuidedSearchCV, {"random_state": 0}),
        (kinfold.RefinedSearchCV, {"random_state": 0}),
        (kinfold.HalvingGridSearchCV, {"random_state": 0}),
        (kinfold.HalvingRandomSearchCV, {"random_state": 0}),
    ],
)
def test_every_search_resumes(kind, settings, tmp_path, work):
    X, y, _ = table(n=300)
    space = {"n_neighbors": range(1, 9) if "Grid" in kind.__name__ else randint(1, 9)}
    space["p"] = [1, 2] if kind is not kinfold.GuidedSearchCV else [1, 1.5, 2, 3, 4]

    def scores():
        search = kind(kinfold.KNeighborsRegressor(), space, checkpoint=tmp_path, **settings)
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    expected = scores()
    assert counted(work, scores) == (expected, 0)


def test_tune_and_compare_resume(tmp_path, work):
    def result():
        settings = {"folds": 3, "repeats": 1, "compare": True, "checkpoint": tmp_path}
        return kinfold.tune(people(), target="size", **settings).to_json()

    expected = result()
    assert counted(work, result) == (expected, 0)


def test_other_data_or_settings_are_refused(tmp_path):
    X, y, _ = table()
    job = {"estimator": Ridge(), "X": X, "y": y, "cv": 3, "checkpoint": tmp_path}
    expected = kinfold.cross_val_score(**job)
    for change, cause in (
        ({"X": np.where(X[5, 1] == X, np.nextafter(X, 0), X)}, "other data"),
        ({"y": y[::-1]}, "other data"),
        ({"estimator": Ridge(2.0)}, "other settings"),
        ({"cv": 4}, "other settings"),
        ({"scoring": "neg_mean_absolute_error"}, "other settings"),
    ):
        with pytest.raises(ValueError, match=cause):
            kinfold.cross_val_score(**job | change)
    assert_array_equal(kinfold.cross_val_score(**job, n_jobs=1), expected)


def test_an_edited_scorer_is_another_setting(tmp_path):
    X, y, _ = table()
    kinfold.cross_val_score(Ridge(), X, y, scoring=lambda *_: 1.0, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="other settings"):
        kinfold.cross_val_score(Ridge(), X, y, scoring=lambda *_: 2.0, checkpoint=tmp_path)


USERS_CODE = """
from sklearn.base import BaseEstimator
COLUMNS, FACTOR, COSTS = [0, 1], 3.0, {"miss": 4}
def helper(v): return v + 5
def scorer(model, X, y): return sum(FACTOR * helper(v) for v in X[0, COLUMNS]) * COSTS["miss"]
class Model(BaseEstimator):
    def __init__(self, memory=1): self.memory = memory
    def predict(self, X): return X[:, 6]
job = scorer, Model(memory=7)
"""


@pytest.mark.parametrize("number", "034567")
def test_any_edit_to_the_users_code_changes_the_signature(number):
    def signed(code):
        exec(code, names := {"__name__": "script"})
        return signature(names["job"])

    assert signed(USERS_CODE) == signed("\n" + USERS_CODE)
    assert signed(USERS_CODE) != signed(USERS_CODE.replace(number, "9", 1))


def test_categories_and_a_frozen_fit_are_part_of_the_signature():
    frame = pd.DataFrame({"z": [1, 2, 1]})
    assert signature(frame) != signature(frame.astype("category"))
    X, y, _ = table()
    first, same, other = (signature(FrozenEstimator(Ridge().fit(X, t))) for t in (y, y, -y))
    assert first == same != other


def test_no_flipped_bit_gives_an_error_or_another_record(tmp_path):
    checkpoint = Checkpoint(tmp_path, None, None)
    checkpoint.save("key", {"score": 0.25})
    [path] = tmp_path.glob("parts/*")
    whole = path.read_bytes()
    for i, byte in enumerate(whole):
        path.write_bytes(whole[:i] + bytes([byte ^ 1]) + whole[i + 1 :])
        assert checkpoint.load("key") in (None, {"score": 0.25})


def test_a_job_that_finished_nothing_leaves_the_folder_free(tmp_path):
    X, y, _ = table()
    search = kinfold.GridSearchCV(Ridge(), {"alhpa": [1.0]}, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="alhpa"):
        search.fit(X, y)
    assert search.set_params(param_grid={"alpha": [1.0]}).fit(X, y).best_params_ == {"alpha": 1}
    with pytest.raises(ValueError, match="other settings"):
        search.set_params(param_grid={"alpha": [2.0]}).fit(X, y)


def test_a_nested_search_cannot_have_its_own_folder(tmp_path):
    X, y, _ = table()
    search = kinfold.GridSearchCV(Ridge(), {"alpha": [1.0]}, checkpoint=tmp_path)
    for model in (search, pipeline(StandardScaler(), search)):
        for outer in (kinfold.evaluate, kinfold.cross_val_score):
            with pytest.raises(ValueError, match="give the folder to the outer call"):
                outer(model, X, y)


def test_what_could_not_resume_is_refused(tmp_path):
    X, y, _ = table()
    with pytest.raises(ValueError, match="give it a random_state"):
        kinfold.cross_val_score(Ridge(), X, y, cv=ms.KFold(shuffle=True), checkpoint=tmp_path)
    with pytest.raises(ValueError, match="give it a random_state"):
        kinfold.evaluate(Ridge(), X, y, random_state=None, checkpoint=tmp_path)
    manifest = tmp_path / "checkpoint.json"
    manifest.write_text('{"kinfold_checkpoint": 3}')
    with pytest.raises(ValueError, match="newer Kinfold"):
        kinfold.cross_val_score(Ridge(), X, y, checkpoint=tmp_path)
    for path in (manifest, ""):
        with pytest.raises(ValueError, match="not a folder"):
            kinfold.cross_val_score(Ridge(), X, y, checkpoint=path)


@pytest.mark.parametrize("route", JOBS)
def test_version_1_opens_whole(route, tmp_path, work):
    saved = FIXTURES / "checkpoints-v1" / route.replace(" ", "-")
    resumed, rest = counted(work, nested, route, shutil.copytree(saved, tmp_path / "copy"), 60)
    assert rest == 0
    assert_allclose(resumed, nested(route, None, 60), atol=1e-9)


def test_version_2_opens_whole(tmp_path, work):
    saved = shutil.copytree(FIXTURES / "checkpoint-v2", tmp_path / "copy")
    scores = runpy.run_path(saved / "make.py")["scores"]
    expected = json.loads((saved / "results.json").read_text("utf-8"))
    assert counted(work, scores, saved / "checkpoint") == (expected, 0)
    assert_allclose(scores(None), expected)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("parts/*")}


def test_a_version_1_folder_serves_another_job_and_loses_nothing(tmp_path, work):
    """Its digests cannot tell another job from the same one, signed by other code."""
    folder = shutil.copytree(FIXTURES / "checkpoints-v1" / "shared-graph", tmp_path / "copy")
    before, expected = contents(folder), nested("shared graph", None, 70)
    with pytest.warns(UserWarning, match=NOTICE) as told:
        assert nested("shared graph", folder, 70) == expected
    assert len(told) == 1
    assert contents(folder).items() > before.items()
    assert counted(work, nested, "shared graph", folder, 70) == (expected, 0)
    assert counted(work, nested, "shared graph", folder, 60)[1] == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("command", ["train", "tune"])
def test_a_released_commands_folder_opens_and_gives_todays_result(command, tmp_path):
    release = FIXTURES / "release-2bfa043"
    folder = shutil.copytree(release / f"{command}-checkpoint", tmp_path / "copy")
    options = {"model": "linear"} if command == "train" else {"k": [3, 9], "repeats": 1}
    options |= {"drop": ["sold", "tier"], "folds": 2}
    options["types"] = {"rooms": "category"}  # as that release read "4+"
    job = partial(getattr(kinfold, command), release / "training.csv", "price", **options)
    before = contents(folder)
    with warnings.catch_warnings(record=True, action="always") as told:
        resumed = job(checkpoint=folder)
    assert_allclose(resumed.estimate, job().estimate, rtol=1e-9)
    if command == "tune":
        stored = json.loads((release / "results.json").read_text("utf-8"))
        assert resumed.estimate == pytest.approx(stored["tune-checkpoint"]["estimate"])
    assert contents(folder).items() >= before.items()
    recomputed = len(contents(folder)) > len(before)
    assert recomputed == (command == "train")
    assert sum(NOTICE in str(warning.message) for warning in told) == recomputed


@pytest.fixture
def upgrade(monkeypatch):
    """Call it, and Kinfold's source has been edited."""

    def edit():
        monkeypatch.setitem(_source._FILES, "estimators/learned/_tuning.py", "edited")
        _signature._kinfolds_code.cache_clear()

    yield edit
    _signature._kinfolds_code.cache_clear()


class Subclass(kinfold.LearnedKNeighborsRegressor):
    pass


@pytest.mark.parametrize("kind", [kinfold.LearnedKNeighborsRegressor, Subclass])
def test_a_changed_procedure_reuses_no_part(kind, tmp_path, upgrade, monkeypatch):
    X, y, _ = table(n=24)
    scores = partial(kinfold.cross_val_score, pipeline(StandardScaler(), kind()), X, y, cv=2)
    stale = scores(checkpoint=tmp_path)
    upgrade()
    monkeypatch.setattr("kinfold.estimators.learned._tuning._WIDTHS", (50.0,))
    with pytest.warns(UserWarning, match=NOTICE):
        resumed = scores(checkpoint=tmp_path)
    assert resumed.tolist() == scores().tolist() != stale.tolist()


def test_only_what_has_defined_results_keeps_its_signature_in_a_release(upgrade):
    knn = kinfold.KNeighborsClassifier()
    defined = [knn, kinfold.GridSearchCV(knn, KS), MetricScorer("recall", "yes"), Ridge()]
    tuned = [kinfold.AutoRegressor(), kinfold.RefinedSearchCV(knn, KS), kinfold.train]
    tuned.append(kinfold.GridSearchCV(knn, {"model": [kinfold.LearnedKNeighborsClassifier()]}))
    before = [signature(value) for value in defined + tuned]
    upgrade()
    kept = [signature(value) in before for value in defined + tuned]
    assert kept == [True] * len(defined) + [False] * len(tuned)


def test_a_packages_digest_follows_its_own_source(upgrade):
    before = source_digest(), source_digest("search", "estimators"), source_digest("search")
    upgrade()
    after = source_digest(), source_digest("search", "estimators"), source_digest("search")
    assert [a == b for a, b in zip(before, after, strict=True)] == [False, False, True]
    with pytest.raises(LookupError, match="serach"):
        source_digest("serach")


@pytest.mark.parametrize(
    "search",
    [
        kinfold.GridSearchCV(*JOBS["shared graph"]),
        kinfold.GridSearchCV(*JOBS["search per split"]),
        kinfold.GridSearchCV(RidgeClassifier(), {"alpha": [0.1, 100]}),
    ],
)
def test_parts_from_before_a_metric_had_a_tally_are_computed_again(
    search, tmp_path, upgrade, monkeypatch
):
    X, _, labels = table()

    def scores(checkpoint):
        search.set_params(scoring="recall", checkpoint=checkpoint).fit(X, labels == 1)
        return search.cv_results_["mean_test_score"]

    with monkeypatch.context() as earlier:
        earlier.setitem(METRICS, "recall", replace(METRICS["recall"], sweep=None))
        expected = scores(tmp_path)
    upgrade()
    with pytest.warns(UserWarning, match=NOTICE):
        assert_allclose(scores(tmp_path), expected)


def test_detached_work_keeps_no_parts(tmp_path):
    X, y, _ = table()
    with running("Job", tmp_path):
        with detached():
            kinfold.cross_val_score(Ridge(), X, y)
        assert current_executor(1).checkpoint is not None
    assert contents(tmp_path) == {}
