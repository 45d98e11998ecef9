"""Turn simulated series into the examples that the default model's network learns from."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from pretraining.seasons import YEAR
from pretraining.simulator import Simulator
from tauband.forecasters.mlp.moments import describe

WINDOWS, BINS_AHEAD = 256, 8


class Kind(NamedTuple):
    """A kind of history: its step, its length, the usual and the longest horizon, and its share."""

    days: float
    length: int
    horizon: int
    longest: int
    share: float


KINDS = [
    Kind(1 / 96, 96 * 42, 96, 700, 0.5),
    Kind(1 / 48, 48 * 70, 60, 400, 3),
    Kind(1 / 24, 24 * 84, 48, 400, 5.5),
    Kind(1 / 24, 24 * 400, 48, 200, 0.8),
    Kind(1 / 8, 8 * 500, 24, 120, 0.4),
    Kind(1 / 3, 3 * 500, 15, 90, 0.3),
    Kind(1, 1600, 28, 400, 9),
    Kind(7, 450, 16, 104, 4),
    Kind(14, 200, 10, 52, 0.2),
    Kind(YEAR / 12, 260, 24, 48, 4.5),
    Kind(YEAR / 4, 100, 8, 16, 2.2),
    Kind(YEAR, 50, 6, 12, 0.7),
]


class ArrayWindows:
    """As much of `Windows` as the network's inputs need, where each series has its own holidays."""

    def __init__(self, values, holidays, start, days, series, issue, sum_over=1):
        self.values, self.listed, self.start = values, holidays, start
        self.series, self.issue, self.sum_over = series, issue, sum_over
        self.step = SimpleNamespace(days=days)
        self.never_negative = np.cumsum(values < 0, axis=1)[series, issue - 1] == 0
        self.whole = np.cumsum(values % 1 > 0, axis=1)[series, issue - 1] == 0

    def bins(self, offsets):
        return self._read(self.values, offsets, np.nan, until=0)

    def holidays(self, offsets):
        return self._read(self.listed, offsets, 0, until=np.inf)

    def dates(self, offsets):
        seconds = (self.issue[:, None] + np.asarray(offsets)) * self.step.days * 86_400
        return self.start + seconds.round().astype("timedelta64[s]")

    def latest(self, count):
        places = np.where(np.isnan(self.values), 0, np.arange(self.values.shape[1]))
        last = np.maximum.accumulate(places, axis=1)[self.series, self.issue - 1]
        return self.sum_over * self.values[self.series, last, None]

    def _read(self, array, offsets, unknown, until):
        shape = (-1, *[1] * max(offsets.ndim - 1, 1))
        bins = self.issue.reshape(shape) + offsets
        found = array.take(self.series.reshape(shape) * array.shape[1] + bins, mode="clip")
        np.putmask(found, (bins < 0) | (bins >= array.shape[1]) | (offsets >= until), unknown)
        return found


def examples(rng, kind):
    """The inputs of some windows on fresh series of one kind, and their outcomes."""
    start = np.datetime64("1990-01-01") + rng.integers(10_000)
    simulator = Simulator(rng, kind.days, kind.length, start)
    count = WINDOWS // int(np.clip(kind.length / 40, 4, 32))
    drawn = [simulator.draw() for _ in range(count)]
    values, holidays, breaks = map(np.stack, zip(*drawn, strict=True))
    span = 1
    if simulator.chance(0.08):  # Totals, often of a whole day or week.
        span = int(simulator.between(2, min(kind.longest, kind.length / 6) + 1))
        if kind.days <= 1 and simulator.chance(0.4):
            span = round(rng.choice([1, 7] if kind.days < 1 else [7, 28]) / kind.days)

    reach = np.where(rng.random(WINDOWS) < 0.15, kind.longest, kind.horizon)
    ahead = (reach[:, None] * rng.random((WINDOWS, BINS_AHEAD)) ** 1.6).astype(int)
    room, place = kind.length - span - kind.horizon // 2, rng.random(WINDOWS)
    usual = 1 + (room - 1) * place ** (1 if kind.days <= 7 else 1.4)
    issue = np.where(rng.random(WINDOWS) < 0.1, room**place, usual).astype(int)  # Some are young.
    series = np.arange(WINDOWS) % count
    # The weeks after a break are few, and a forecast is never more wanted.
    soon = breaks[series] + ((2 * kind.horizon) ** rng.random(WINDOWS)).astype(int)
    issue = np.where((rng.random(WINDOWS) < 0.08) & (soon < room), soon, issue)
    windows = ArrayWindows(values, holidays, start, kind.days, series, issue, span)
    inputs, units = describe(windows, ahead, windows.bins, root=simulator.chance(0.7))

    padded = np.pad(values, [(0, 0), (0, span + kind.longest)], constant_values=np.nan)
    totals = sliding_window_view(padded, span, axis=1)[series[:, None], issue[:, None] + ahead]
    # A whole number is smeared over the unit around it, which rounding the quantiles undoes.
    smear = windows.whole[:, None] * rng.uniform(-0.5, 0.5, ahead.shape)
    observed = units.of((totals.sum(axis=-1) + smear) / span)
    observed[(units.noise == 0) | torch.from_numpy(np.isnan(windows.latest(1)[:, 0]))] = torch.nan
    return *inputs, observed


def mixed_examples(rng, groups):
    """Examples of many kinds, as one tensor for each input and one for the outcomes."""
    shares = np.array([kind.share for kind in KINDS])
    chosen = rng.choice(len(KINDS), groups, p=shares / shares.sum())
    parts = [examples(rng, KINDS[number]) for number in chosen]
    return [torch.cat(tensors) for tensors in zip(*parts, strict=True)]
