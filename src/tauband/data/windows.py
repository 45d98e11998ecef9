"""What a forecaster may see. Every look at the past goes through here, and obeys the clock."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tauband.data.clock import Step
from tauband.data.columns import Role
from tauband.data.panel import Panel
from tauband.data.public_holidays import count_holidays


class Covariate(NamedTuple):
    """An input's `role`, and for text the `categories` seen so far, which its codes count."""

    role: Role
    categories: tuple[Any, ...] | None


class Windows:
    """A batch of forecasts to make: window `i` is series `series[i]`, issued at bin `issue[i]`.

    An offset counts bins from the issue time: 0 is horizon 1, and -1 the last bin that ended.
    `offsets` are 1-D, and then shared by all windows, or `[window, ...]`. Any offset may be asked
    for, and whatever was not known at the issue time comes back as NaN.
    """

    def __init__(self, panel: Panel, series: np.ndarray, issue: np.ndarray, horizon: int) -> None:
        self._panel, self._series, self._issue, self._horizon = panel, series, issue, horizon
        self._rows = panel.rows(series, issue)

    def __len__(self) -> int:
        return len(self._issue)

    def take(self, rows: np.ndarray | slice) -> "Windows":
        """Some of the windows."""
        return Windows(self._panel, self._series[rows], self._issue[rows], self._horizon)

    def earlier(self, bins: ArrayLike) -> "Windows":
        """The same windows, issued so many bins sooner, though never before the first bin ends."""
        issue = (self._issue - np.maximum(bins, 0)).clip(1)
        return Windows(self._panel, self._series, issue, self._horizon)

    def peers(self, most: int) -> "Windows":
        """For each issue time here, in order, windows on at most so many of the current series."""
        issues = np.unique(self._issue)
        current = _current(self._panel, issues)
        rank = current.cumsum(axis=1, dtype=np.int32)
        stride = (rank[:, -1:] - 1).clip(0) // most + 1
        turn, series = np.nonzero(current & (rank % stride == 0))
        return Windows(self._panel, series, issues[turn], self._horizon)

    @property
    def series(self) -> np.ndarray:
        """Per window, the number of its series."""
        return self._series.copy()

    @property
    def issue(self) -> np.ndarray:
        """Per window, its issue time, in bins since the history began."""
        return self._issue.copy()

    @property
    def horizon(self) -> int:
        """How many bins ahead are forecast."""
        return self._horizon

    @property
    def sum_over(self) -> int:
        """The target at a bin is the total of this many bins from there."""
        return self._panel.span

    @property
    def step(self) -> Step:
        """The length of a bin, which knows its `seasons`."""
        return self._panel.grid.step

    @property
    def never_negative(self) -> np.ndarray:
        """Per window, whether its series has had no negative value so far."""
        return self._issue <= self._panel.first_negative[self._rows]

    @property
    def zero_to_one(self) -> np.ndarray:
        """Per window, whether its series has stayed from 0 to 1 for too long to be chance."""
        within = self.never_negative & (self._issue <= self._panel.first_above_one[self._rows])
        if within.any():  # A small count needs longer than a rate: it may yet reach 2.
            some = self.take(within)
            within[within] = np.isfinite(some.latest(30)).sum(axis=1) >= np.where(some.whole, 30, 8)
        return within

    @property
    def whole(self) -> np.ndarray:
        """Per window, whether its series has held only whole numbers so far."""
        return self._issue <= self._panel.first_fraction[self._rows]

    @property
    def covariates(self) -> dict[str, Covariate]:
        """A description of each covariate, by name."""
        described = {}
        for name, column in self._panel.columns.items():
            seen = None
            if column.categories is not None and column.since is not None:
                until = self._issue.max(initial=0) + self._reach * (column.role == "known")
                seen = tuple(column.categories.filter(column.since < until))
            described[name] = Covariate(column.role, seen)
        return described

    @property
    def holiday_covariate(self) -> str | None:
        """The known covariate, if any, whose days off are counted in `holidays`."""
        return self._panel.own_holidays[0]

    def bins(self, offsets: ArrayLike, local: bool = False) -> np.ndarray:
        """The values of single bins, even when the target is a total.

        With `local`, offsets count on the local clock, so that 24 hours back is the same time
        yesterday even across a clock change.
        """
        return self._read(self._panel.bins, self.on_local_clock(offsets) if local else offsets)

    def targets(self, offsets: ArrayLike, local: bool = False) -> np.ndarray:
        """The target at these offsets. A total is known once its last bin has ended."""
        offsets = self.on_local_clock(offsets) if local else offsets
        return self._read(self._panel.values, offsets, until=1 - self.sum_over)

    def recent(self, steps: int) -> np.ndarray:
        """The target's last `steps` values, oldest first: `[window, steps]`."""
        return self.targets(np.arange(-steps, 0) + 1 - self.sum_over)

    def latest(self, count: int, apart: int = 1) -> np.ndarray:
        """The last `count` values that are present, however old: `[window, count]`.

        With `apart=sum_over`, they are totals that do not overlap.
        """
        values, present = self._panel.values, self._panel.present
        starts = self._rows * values.shape[1]
        ends = present.searchsorted(starts + self._issue - self.sum_over, side="right")
        places = ends[:, None] - 1 + apart * np.arange(1 - count, 1)
        own = places >= present.searchsorted(starts)[:, None]
        return np.where(own, values.take(present[np.maximum(places, 0)]), np.nan)

    def same_slot(self, days: float, count: int) -> np.ndarray:
        """For each horizon, the latest `count` values at that local time, `days` days apart.

        The shape is `[window, horizon, count]`, newest first. `same_slot(7, 8)` is eight weeks.
        Slots are never less than a bin apart, and `days=365` suits months.
        """
        period, ahead = self._period(days), np.arange(self._horizon)[:, None]
        cycles = np.ceil((ahead + self.sum_over) / period) + np.arange(count)
        return self.targets(self._earlier(ahead[None], np.round(cycles * period)))

    def past_days(self, days: ArrayLike, before: int) -> np.ndarray:
        """This stretch of the clock on earlier days: `[window, day, before + horizon]`.

        It runs from `before` bins ahead of the issue time to the end of the horizon, as it was
        so many `days` ago.
        """
        then = self._earlier(np.zeros((1, 1), int), np.round(self._period(1) * np.asarray(days)))
        stretch = np.r_[np.arange(-before, 0) + 1 - self.sum_over, np.arange(self._horizon)]
        return self.targets(then[..., None] + stretch)

    def covariate(self, name: str, offsets: ArrayLike) -> np.ndarray:
        """A covariate's numbers, or its codes into `covariates[name].categories`.

        A past-only one is NaN from offset 0 on, and a known one beyond the forecast's last bin.
        """
        if name not in self._panel.columns:
            raise ValueError(f"No covariate is {name!r}. Choose from {list(self._panel.columns)}.")
        column = self._panel.columns[name]
        self._panel.used.add(name)
        if column.role == "static":
            series, bins = self._cells(offsets)
            return column.values[series, np.zeros_like(bins)]
        return self._read(column.values, offsets, until=self._reach * (column.role == "known"))

    def dates(self, offsets: ArrayLike) -> np.ndarray:
        """When these bins start on the local clock, as `datetime64[us]`."""
        return self._panel.grid.start(*self._cells(offsets)).astype("datetime64[us]")

    def clock(self, offsets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """At these offsets, the local time of day from 0 to 1, and the weekday, Monday being 0."""
        times = self.dates(offsets)
        days = times.astype("datetime64[D]")  # Day 0, 1 January 1970, was a Thursday.
        return (times - days) / np.timedelta64(1, "D"), (days.astype(int) + 3) % 7

    def holidays(self, offsets: ArrayLike) -> np.ndarray:
        """How many public holidays fall in each bin; for bins under a day, 1 all through one."""
        (series, bins), grid = self._cells(offsets), self._panel.grid
        self._panel.used.add("holidays")
        own, (name, usual) = np.zeros(bins.shape, dtype=int), self._panel.own_holidays
        if name is not None:
            marks = self.covariate(name, offsets)
            own += ~np.isnan(marks) & (marks != usual)
        if self._panel.holidays is None or not bins.size:
            return own
        starts, ends = grid.start(series, bins), grid.start(series, bins + 1)
        return np.maximum(own, count_holidays(self._panel.holidays, starts, ends))

    def closed(self, offsets: ArrayLike) -> np.ndarray:
        """Which bins are closed times. Those ahead are as they were in the latest week."""
        offsets = np.asarray(offsets, dtype=int)
        closed = np.zeros(self._cells(offsets)[1].shape, dtype=bool)
        for period, shut in self._panel.closures.items():
            latest = offsets
            for _ in range(2):  # A clock change can leave the first try an hour short.
                latest = self._earlier(latest, (latest // period + 1).clip(0) * period)
            closed |= self._read(shut, latest, unknown=False)
        return closed

    @property
    def _reach(self) -> int:
        return self._horizon + self.sum_over - 1

    def _period(self, days: float) -> float:
        """So many days in bins."""
        bins = round(days / self.step.days, 0 if self.step.months else 6)
        return max(bins, 1)

    def _column(self, per_window: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """One number per window, shaped to go with `offsets`."""
        return per_window.reshape(-1, *[1] * max(offsets.ndim - 1, 1))

    def _cells(self, offsets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The series and the bins of these offsets."""
        offsets = np.asarray(offsets, dtype=int)
        return self._column(self._series, offsets), self._column(self._issue, offsets) + offsets

    def _earlier(self, offsets: np.ndarray, lags: ArrayLike) -> np.ndarray:
        """The offsets that lie `lags` bins before these by the local clock."""
        series, bins = self._cells(offsets)
        return self._panel.grid.shift(series, bins, np.negative(lags)) - (bins - offsets)

    def on_local_clock(self, offsets: ArrayLike) -> np.ndarray:
        """The offsets of the bins that lie so many steps away by the local clock."""
        offsets = np.asarray(offsets, dtype=int)
        if not self._panel.grid.has_clock_changes:
            return offsets
        return self._earlier(np.zeros([1] * max(offsets.ndim, 2), int), -offsets)

    def _read(
        self, values: np.ndarray, offsets: ArrayLike, until: int = 0, unknown: float = np.nan
    ) -> np.ndarray:
        """A `[series, bin]` array at these offsets, of which those below `until` are known."""
        offsets = np.asarray(offsets, dtype=int)
        rows = self._series if len(values) == len(self._panel.series) else self._rows
        rows, issue = (self._column(one, offsets) for one in (rows, self._issue))
        found = values.take(rows * values.shape[1] + issue + offsets, mode="clip")
        np.putmask(found, (offsets < -issue) | (offsets >= until), unknown)
        return found


class Examples(NamedTuple):
    """Windows with their outcomes, `[window, horizon]`, to learn from. There may be none."""

    windows: Windows
    observed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Examples":
        """Some of the examples. They come shuffled, so the first few are a fair sample."""
        return Examples(self.windows.take(rows), self.observed[rows])


def windows_at(panel: Panel, issues: np.ndarray, horizon: int) -> Windows:
    """One window per issue time and series, for each series that has begun and has not ended."""
    turn, series = np.nonzero(_current(panel, issues))
    return Windows(panel, series, issues[turn], horizon)


def _current(panel: Panel, issues: np.ndarray) -> np.ndarray:
    return (issues[:, None] >= panel.first_known) & ~panel.ended.T[issues - 1]


def outcomes(values: np.ndarray, windows: Windows) -> np.ndarray:
    """What happened in a panel's `values`, `[window, horizon]`: a label, and never an input."""
    return values[windows.series[:, None], windows.issue[:, None] + np.arange(windows.horizon)]
