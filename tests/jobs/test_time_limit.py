"""The plan for a time limit. The clock is a stand-in, which runs as the test says."""

import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import kinfold
from kinfold.columns import Number, ParsedTable
from kinfold.families import FAMILIES
from kinfold.jobs import TrainOptions, _time_limit
from kinfold.jobs._time_limit import Economy, plan_within_limit


def data_of(n_rows):
    table = ParsedTable([Number(str(n), 0, 1) for n in range(20)], [np.empty(0)] * 20)
    return SimpleNamespace(y=range(n_rows), table=table, schema=SimpleNamespace(classes=[]))


seconds_of = _time_limit._timer(data_of(0), TrainOptions(n_jobs=2))


@pytest.fixture
def plan(monkeypatch):
    """Gives the plan, and the whole run's time on a machine `slowness` times as slow."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(_time_limit, "time", clock)

    def make(n_rows, limit, slowness=1.0, compiling=0.0, **given):
        for name, family in FAMILIES.items():
            seconds = compiling * (name not in ("linear", "boosting"))
            monkeypatch.setattr(family, "seconds_to_compile", lambda seconds=seconds: seconds)

        def run(options):
            clock.now += slowness * seconds_of(Economy.asked(options, data_of(n_rows)))

        clock.now, options = 2.0, TrainOptions(time_limit=limit, n_jobs=2, **given)
        economy = plan_within_limit(data_of(n_rows), options, 0.0, run)
        run(economy.applied_to(options))
        return economy, clock.now + 3

    return make


@pytest.mark.parametrize("slowness", [0.5, 1, 2.5])
@pytest.mark.parametrize("limit", [20, 60, 300])
@pytest.mark.parametrize("n_rows", [3000, 100_000, 1_000_000])
def test_a_plan_fits_its_limit_and_gives_up_rows_only_to_fill_it(plan, n_rows, limit, slowness):
    economy, seconds = plan(n_rows, limit, slowness)
    assert seconds <= limit
    assert economy.max_rows == n_rows or seconds > 0.8 * limit


def test_with_ample_time_nothing_is_given_up_and_what_was_set_never_is(plan):
    assert plan(3000, 3000)[0] == Economy.asked(TrainOptions(), data_of(3000))
    economy, _ = plan(500_000, 60, model="learned-knn", folds=5)
    assert (economy.model, economy.folds, economy.haste) == (["learned-knn"], 5, 1)


def test_families_that_there_is_no_time_to_compile_are_left_out(plan):
    assert set(plan(3000, 20, compiling=20)[0].model) == {"linear", "boosting"}


def test_a_limit_that_nothing_can_meet_is_refused_before_any_fit(plan):
    with pytest.raises(ValueError, match=r"time_limit=2 is too short.* about [67] s"):
        plan(3000, 2, slowness=np.nan)


@pytest.mark.parametrize(("n_rows", "told"), [(3000, False), (1_000_000, True)])
def test_a_long_run_says_so_at_once(n_rows, told, caplog):
    _time_limit.announce_if_long(data_of(n_rows), TrainOptions(n_jobs=2))
    assert ("minutes. time_limit= sets a limit" in caplog.text) == told


def test_a_plan_is_told_repeated_by_its_command_and_kept_by_a_checkpoint(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300)})
    table["y"] = table["x"] + rng.normal(size=300)
    plans = iter([Economy(["linear", "boosting"], folds=3, haste=4, max_rows=100)])
    monkeypatch.setattr(_time_limit, "_plan", lambda *_: next(plans))
    result, resumed = (kinfold.train(table, "y", time_limit=9, checkpoint=tmp_path) for _ in "12")
    assert result.n_rows == 100
    for words in ("9 s, with a sample of about 100 of the 300 rows", "3 folds in place of 6"):
        assert words in str(result)
    flags = "--model linear,boosting --haste 4 --max-rows 100"
    assert {"--folds", *flags.split()} <= set(shlex.split(result.to_dict()["command"]))
    again = kinfold.train(table, "y", **{key: result.plan[key] for key in Economy._fields})
    assert result.estimate == resumed.estimate == again.estimate


@pytest.mark.slow
def test_a_family_that_has_run_has_nothing_left_to_compile():
    X = np.random.default_rng(0).normal(size=(1500, 2))
    names = [name for name, family in FAMILIES.items() if family.needs_rows]
    kinfold.AutoRegressor(names, cv=2).fit(X, X[:, 0] ** 2).predict(X)
    assert not any(family.seconds_to_compile() for family in FAMILIES.values())
