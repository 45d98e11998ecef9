"""The same contest on four other kinds of history, each made from the three busiest series: the
busiest alone; Poisson counts with a mean of 1; zeros on Sundays and outside 08:00 to 20:00; and
logarithms less their mean. The default model has three seeds, and each peer one.
"""

from argparse import Namespace
from functools import partial

import forecasts
import numpy as np
import polars as pl

VALUE, TIME = pl.col("value"), pl.col("timestamp")


def busiest(history, count):
    sizes = history.group_by("series").agg(size=VALUE.abs().sum()).sort("size", "series")
    return history.join(sizes.tail(count), on="series", how="semi", maintain_order="left")


def small_counts(history):
    rates = history.select(VALUE.abs().fill_null(0) / VALUE.abs().mean()).to_series()
    counts = pl.Series(np.random.default_rng(0).poisson(rates))
    return history.with_columns(value=pl.when(VALUE.is_not_null()).then(counts))


def closed_hours(history):
    is_open = TIME.dt.hour().is_between(8, 19) & (TIME.dt.weekday() < 7)
    return history.with_columns(value=pl.when(is_open).then(VALUE).otherwise(0))


def not_counts(history):
    return history.with_columns(value=VALUE.abs().log1p() - VALUE.abs().log1p().mean())


KINDS = {
    "one-series": partial(busiest, count=1),
    "small-counts": small_counts,
    "closed-hours": closed_hours,
    "not-counts": not_counts,
}


def jobs(options):
    return {kind: partial(contest, options, kind) for kind in KINDS}


def contest(options, kind):
    folder = options.folder / kind
    folder.mkdir(exist_ok=True)
    own = Namespace(folder=folder, history=folder / "history.parquet", tiny=options.tiny)
    KINDS[kind](busiest(pl.read_parquet(options.history), 3)).write_parquet(own.history)
    rows = forecasts.ours(own, "mlp", 1 if options.tiny else 3)
    for name in ("lightgbm", "chronos") if options.peers else ():
        rows += forecasts.peer(own, name, 1)
    return [{"History": kind} | row for row in forecasts.summarise(rows, own)]
