"""The benchmark's scorer is right, its peers cannot see the future, and a tiny run works."""

import inspect
import json
import sys
from datetime import datetime, timedelta
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tauband as tb


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.delitem(sys.modules, "notebooks", raising=False)  # pytest's name for the chapters
    return import_module


@pytest.fixture
def history(tmp_path):
    tb.data.simulate_warehouses(days=49).history.write_parquet(tmp_path / "history.parquet")
    return tmp_path / "history.parquet"


def test_a_tiny_run_without_peers(bench, history, tmp_path, capsys):
    only = "seasonal,pinball,by-series,import,loss,network,tft-32,wis,conventions"
    common = ["--tiny", "--no-peers", "--history", str(history), "--out", str(tmp_path)]
    assert bench("run").main([*common, "--only", only]) == 0
    report = capsys.readouterr().out
    for expected in ["Hardware", "| tauband seasonal |", "TFT inference", "| wis |", "| 0.4 |"]:
        assert expected in report

    # The benchmark's own scorer and the package's agree.
    [saved], [forecasts] = (tmp_path.glob(f"*/{n}") for n in ("*seasonal.json", "seasonal-0.*"))
    wql = tb.summarise(pl.read_parquet(forecasts))["wql"].item()
    assert json.loads(saved.read_text())[0]["wql"] == pytest.approx(wql)

    assert bench("run").main([*common, "--show", "--part", "forecasts"]) == 0
    assert "From an earlier run: seasonal." in capsys.readouterr().out


def test_the_scorer_on_a_case_by_hand(bench, tmp_path):
    days = [datetime(2024, 1, 1) + timedelta(days=day) for day in range(40)]
    pl.DataFrame({"series": "a", "timestamp": days, "value": 5}).write_parquet(tmp_path / "a")
    contest = bench("protocol").Contest(tmp_path / "a")
    assert contest.issues.tolist() == [12, 17, 22, 27]

    quantiles = np.tile(np.arange(1.0, 10), (4, 1, 10, 1))
    quantiles[0] = quantiles[0, ..., ::-1]
    scores = contest.score(quantiles)
    loss = 2 * (0.1 * 4 + 0.2 * 3 + 0.3 * 2 + 0.4 * 1) / 9
    assert [scores[key] for key in ("wql", "gap", "crossed")] == pytest.approx(
        [2 * loss / 5, 0.2, 0.25]
    )
    assert contest.score(quantiles.clip(5))["gap"] == 0  # Ties on a bound count either way.
    with pytest.raises(ValueError, match="finite forecast"):
        contest.score(quantiles * np.nan)


def test_the_peers_profile_uses_nothing_from_the_issue_time_on(bench, history):
    contest = bench("protocol").Contest(history)
    before = np.array(bench("peer").weekly_profile(contest))
    contest.values[:, contest.start :] += 1000
    after = np.array(bench("peer").weekly_profile(contest))
    seen = contest.start + 10
    np.testing.assert_array_equal(after[..., :seen], before[..., :seen])
    assert (after != before).any()


def test_each_kind_of_history_is_what_its_name_says(bench, history):
    table = pl.read_parquet(history)
    one, small, closed, logs = (make(table) for make in bench("kinds").KINDS.values())
    assert one["series"].unique().to_list() == ["harbour"]
    assert small["value"].mean() == pytest.approx(1, abs=0.05)
    assert small["value"].null_count() == table["value"].null_count()
    open_at = closed.filter(pl.col("value") > 0)["timestamp"].dt
    assert (open_at.hour().min(), open_at.hour().max(), open_at.weekday().max()) == (8, 19, 6)
    assert logs["value"].min() < 0 < logs["value"].max()


def test_scaling_can_call_every_public_function(bench, tmp_path):
    scaling = bench("scaling")
    names = [*scaling.PLAIN.split(), *scaling.CALLS]
    listed = {name.split(",")[0] for name in names + scaling.FIXED_COST.split()}
    for prefix, module in {
        "": tb,
        "data.": tb.data,
        "nn.": tb.nn,
        "staffing.": tb.staffing,
    }.items():
        for name, value in vars(module).items():
            if inspect.isfunction(value) and name[0] != "_" and "tauband" in value.__module__:
                assert prefix + name in listed

    folder = scaling.save_inputs(tmp_path, 42, "1d", 2)
    for name in names:
        call = scaling.bind(name, folder)
        if not name.startswith(("plots", "report.page", "data.load", "backtest", "forecast")):
            call()


def test_a_failed_job_is_reported_and_the_rest_still_run(bench, history, tmp_path, monkeypatch):
    jobs = {"broken": lambda: bench("measure").agree([1, 2]), "sound": lambda: [{"Task": "done"}]}
    monkeypatch.setattr(bench("scores"), "jobs", lambda options: jobs)
    arguments = ["--part", "scores", "--history", str(history), "--out", str(tmp_path)]
    assert bench("run").main(arguments) == "Failed: broken"
    assert "| done |" in next(tmp_path.glob("*/report.md")).read_text(encoding="utf-8")
