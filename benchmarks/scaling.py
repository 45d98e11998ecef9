"""Each function and command runs on 20 weeks of four simulated warehouses (26,880 values, and
53,400 forecasts of the last four weeks), then on ten times the days, then on ten times the series.
Growth is the ratio to the first time: about 10 is linear, and less means that fixed costs still
count. Each measurement has a process of its own, whose peak memory includes Python and the inputs.
A function's time is the best of up to five calls; a command's is the whole process.
"""

import inspect
import json
import pickle
import sys
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl
from measure import TAUBAND, VERDICTS, peak_mb, script, seconds, timed
from protocol import LEVELS

import tauband as tb

# Days of history, the test period, and the number of simulations of four warehouses.
SIZES = [(140, "28d", 1), (1400, "280d", 1), (140, "28d", 10)]
TINY_SIZES = [(42, "1d", 1), (49, "10d", 1), (42, "1d", 2)]
# Each of these is called with the inputs that its required parameters name.
PLAIN = """
    pinball mean_pinball q_risk median_mae interval_score wis wis_parts coverage width
    relative_sharpness hit_rate quantile_at interval audit_crossing sort_quantiles
    scale_spread fit_temperature conformal_scores conformal_margin conformal_margins
    widen to_arrays with_quantiles with_median with_interval attach_labels summarise
    reliability compare plan_periods staffing.plan staffing.replay staffing.if_costs_are_wrong
    staffing.summarise report.text report.card report.page
"""
CALLS = {
    "iqr": lambda quantiles: tb.iqr(quantiles, LEVELS, interpolate=True),
    "with_iqr": lambda table: tb.with_iqr(table, interpolate=True),
    "pool_quantiles": lambda crossed: tb.pool_quantiles(crossed),
    "calibrate_online": lambda observed, quantiles, issued_at, known_at, groups: (
        tb.calibrate_online(observed, quantiles, LEVELS, issued_at, known_at, groups=[groups])
    ),
    "summarise by series and day": lambda table: tb.summarise(table, ["series", "day"]),
    "audit": lambda table, baseline: tb.audit(table, baseline=baseline, by="series"),
    "backtest, seasonal": lambda history, test: tb.backtest(history, test=test, model="seasonal"),
    "forecast, seasonal": lambda history: tb.forecast(history, model="seasonal"),
    "staffing.replay with limits and backlog": lambda table: tb.staffing.replay(
        table, tb.staffing.Workplace(3, 1, 12, max_change=2, max_staff=20, backlog=True)
    ),
    "data.simulate_warehouses": lambda days: tb.data.simulate_warehouses(days),
    "data.Simulation.true_forecasts": lambda world, test: world.true_forecasts(test=test),
    "data.Target.labels": lambda history: tb.data.Target("count", "30m").labels(history),
    "data.Target.features": lambda history, issue_times: tb.data.Target("count", "30m").features(
        history, issue_times, ["1d", "7d"]
    ),
    "data.load_auckland": lambda days: tb.data.load_auckland(
        "2019-01-01", str(np.datetime64("2019-01-01") + days)
    ),
    "data.files.read_history": lambda folder: tb.data.files.read_history(folder / "history.csv"),
    "data.files.read_forecasts": lambda folder: tb.data.files.read_forecasts(folder / "table.csv"),
    "data.files.write_table": lambda table, folder: tb.data.files.write_table(
        table, folder / "out.csv"
    ),
    "plots.fan_chart": lambda one_series: tb.plots.fan_chart(one_series).figure.canvas.draw(),
    "nn.train": lambda quantiles, observed: tb.nn.train(
        head(),
        (tensor(quantiles),),
        tensor(observed)[:, None],
        LEVELS,
        steps=len(observed) // 1000 + 1,
    ),
    "nn.predict": lambda quantiles: tb.nn.predict(head(), (tensor(quantiles),)),
}
COMMANDS = {
    "backtest": "backtest history.csv --test {test} --out out.parquet",
    "backtest, TFT": "backtest history.csv --model tft --test {test} --out out.parquet",
    "forecast": "forecast history.csv --out out.parquet",
    "audit": "audit table.csv --by series --html out.html",
    "validate": "validate",  # It runs check_loss and check_head, and has no input to grow.
}
# Their work does not depend on the amount of data.
FIXED_COST = """
    check_levels default_levels level_index level_columns staffing.buffer staffing.newsvendor
    nn.seeded plots.use_style plots.reliability plots.coverage_width plots.slider
"""


def head():
    return tb.nn.MedianHead(len(LEVELS), 1, LEVELS)


def tensor(array):
    import torch  # Here, so that the other functions' peak memory does not include it.

    return torch.tensor(array, dtype=torch.float32).nan_to_num()


def jobs(options):
    folders = []

    def sized():
        if not folders:
            for days, test, worlds in TINY_SIZES if options.tiny else SIZES:
                folder = options.folder / f"{days}-days-{4 * worlds}-series"
                folders.append(save_inputs(folder, days, test, worlds))
        return folders

    def function(name):
        return row(
            name, [json.loads(timed(script("scaling.py", name, f))["output"]) for f in sized()]
        )

    def command(name):
        lines = {f: COMMANDS[name].format(test=load(f, "test")).split() for f in sized()}
        costs = [timed([*TAUBAND, *line], VERDICTS, cwd=f) for f, line in lines.items()]
        return row(f"tauband {name}", costs)

    found = {name: partial(function, name) for name in [*PLAIN.split(), *CALLS]}
    found |= {f"tauband {name}": partial(command, name) for name in COMMANDS}
    return {name.replace(",", "").replace(" ", "-"): job for name, job in found.items()}


def row(name, costs):
    usual, *larger = costs
    line = {"Call": name, "ms": 1000 * usual["seconds"], "MB": usual["MB"]}
    for grown, cost in zip(("days", "series"), larger, strict=True):
        line[f"Growth, 10× {grown}"] = cost["seconds"] / usual["seconds"]
        line[f"MB, 10× {grown}"] = cost["MB"]
    return [line]


def side_by_side(tables):
    return pl.concat(
        table.with_columns(pl.col("series") + f" {number}") for number, table in enumerate(tables)
    )


def save_inputs(folder, days, test, worlds):
    runs = [tb.data.simulate_warehouses(days, seed) for seed in range(worlds)]
    history = side_by_side(run.history for run in runs)
    table = side_by_side(run.true_forecasts(test=test, every=1, unit="count") for run in runs)
    workplace = tb.staffing.Workplace(3, 1, 12)
    observed, quantiles, levels = tb.to_arrays(table)
    lower, upper = tb.interval(quantiles, levels, 0.8)
    issued_at = table["issue_time"].rank("dense").to_numpy().astype(int)
    inputs = {
        "folder": folder,
        "days": days,
        "test": test,
        "world": runs[0],
        "history": history,
        "labels": history,
        "table": table,
        "baseline": tb.with_quantiles(table, 1.1 * quantiles, levels),
        "one_series": table.filter(pl.col("series") == table["series"][0], horizon=1),
        "issue_times": table["issue_time"].unique().sort(),
        "observed": observed,
        "quantiles": quantiles,
        "crossed": quantiles + np.random.default_rng(0).normal(size=quantiles.shape),
        "levels": levels,
        "lower": lower,
        "upper": upper,
        "scores": tb.conformal_scores(observed, lower, upper),
        "groups": table["horizon"].to_numpy(),
        "issued_at": issued_at,
        "known_at": issued_at + table["horizon"].to_numpy(),
        "workplace": workplace,
        "ledger": tb.staffing.replay(table, workplace),
        "audit": tb.audit(table, by="series"),
    }
    inputs |= {"coverage": 0.8, "level": 0.9, "temperature": 1.2, "margin": 1, "ratios": [1, 9]}
    folder.mkdir(exist_ok=True)
    for name, value in inputs.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    history.write_csv(folder / "history.csv")
    table.write_csv(folder / "table.csv")
    return folder


def load(folder, name):
    with (folder / f"{name}.pickle").open("rb") as file:
        return pickle.load(file)


def bind(name, folder):
    function = CALLS.get(name) or attrgetter(name)(tb)
    parameters = inspect.signature(function).parameters.values()
    return partial(function, *(load(folder, p.name) for p in parameters if p.default is p.empty))


if __name__ == "__main__":
    call = bind(sys.argv[1], Path(sys.argv[2]))
    call()  # The first call pays for imports.
    peak, times = peak_mb(), [seconds(call)]
    while len(times) < 5 and sum(times) < 0.1:
        times.append(seconds(call))
    print(json.dumps({"seconds": min(times), "MB": peak}))
