"""A history table laid out as arrays of series by time. Forecasters see it through `Windows`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from tauband.data.absence import closed_times, last_seen, may_omit_zeros, unexplained
from tauband.data.clock import Length, Step, check_steps
from tauband.data.columns import Column, lay_columns, lay_out, name_roles
from tauband.data.files.cells import ROW, Style, times
from tauband.data.grid import Grid, carry_forward, lay_grid, with_local_clock
from tauband.data.public_holidays import holidays_in
from tauband.table import as_names, as_table, check_unique, note, require_columns

MOST_FILLED = 0.1  # The share of a total's bins that may be stand-ins, as a forecaster reads it.
HOLIDAY_NAME = re.compile(r"(is|public|bank)?[ _]?holidays?", re.IGNORECASE)


class Screen(NamedTuple):
    """A panel's `bins` without wild values, whose `owners` are the series of each row.

    Each series has a row, with every value as it was first judged. Further rows hold revised
    judgements, and `rows[series, i]` is the one to read at issue times up to `times[i]`.
    """

    bins: np.ndarray
    owners: np.ndarray
    times: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Panel:
    """Arrays are `[series, bin]`, with NaN where there is no value.

    They run on past `end`, the bin after the last value, so that there is room for a forecast.
    The target at a bin is the total over the `span` bins from there.
    """

    series: pl.Series
    grid: Grid
    has_row: np.ndarray
    recorded: np.ndarray
    closures: dict[int, np.ndarray]  # As `closed_times` gives them.
    end: int
    span: int
    columns: dict[str, Column]
    holidays: str | None = None
    used: set[str] = field(default_factory=set)  # The inputs that a forecaster has asked for.
    screen: Screen | None = None

    def rows(self, series: np.ndarray, issue: np.ndarray) -> np.ndarray:
        """Which rows of `bins` and `values` to read for these series at these issue times."""
        if self.screen is None:
            return series
        return self.screen.rows[series, self.screen.times[:-1].searchsorted(issue)]

    @cached_property
    def closed(self) -> np.ndarray:
        """Which bins were closed times."""
        return np.any([np.zeros_like(self.has_row), *self.closures.values()], axis=0)

    @cached_property
    def own_holidays(self) -> tuple[str | None, float]:
        """A known covariate that is named for holidays and marks few days, and its usual value.

        Within a day, a day off has a shape of its own, which no covariate's effect can give it.
        Only the rows before the first issue time have a say.
        """
        before = np.s_[:, : self.end if self.screen is None else self.screen.times[0]]
        for name in filter(HOLIDAY_NAME.fullmatch, self.columns):
            if self.columns[name].role == "known" and self.grid.step.days < 1 and self.span == 1:
                seen = self.columns[name].values[before][self.has_row[before]]
                marks, counts = np.unique(seen, return_counts=True)
                if counts.max(initial=0) > 0.85 * len(seen):
                    return name, marks[counts.argmax()]
        return None, np.nan

    @cached_property
    def bins(self) -> np.ndarray:
        """Single bins as a forecaster may read them."""
        return self.recorded if self.screen is None else self.screen.bins

    @cached_property
    def values(self) -> np.ndarray:
        """The target as a forecaster may read it. A long total survives a few missing bins."""
        closed = self.closed if self.screen is None else self.closed[self.screen.owners]
        if self.span * MOST_FILLED < 1:
            return self._totals(self.bins, closed)
        excess = self._totals(np.isnan(self.bins) - MOST_FILLED, closed).round(6)
        return np.where(excess <= 0, self._totals(self._with_stand_ins(), closed), np.nan)

    @cached_property
    def observed(self) -> np.ndarray:
        """The target as it was recorded."""
        return self._totals(self.recorded, self.closed)

    @cached_property
    def present(self) -> np.ndarray:
        """Where the flattened `values` are not missing."""
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def first_known(self) -> np.ndarray:
        """Per series, the first issue time at which it has any history."""
        return _first(~np.isnan(self.values[: len(self.series)])) + self.span

    @cached_property
    def first_negative(self) -> np.ndarray:
        """Per row, the first bin with a value below 0."""
        return _first(self.bins < 0)

    @cached_property
    def first_above_one(self) -> np.ndarray:
        """Per row, the first bin with a value above 1."""
        return _first(self.bins > 1)

    @cached_property
    def first_fraction(self) -> np.ndarray:
        """Per row, the first bin with a value that is not a whole number."""
        return _first(self.bins % 1 > 0)

    @cached_property
    def ended(self) -> np.ndarray:
        """Whether, by the end of a bin, a series has long been silent while others went on."""
        step, seen = self.grid.step, last_seen(~np.isnan(self.recorded))
        patience = max(step.count("4w"), min(12, step.count("1y")), 2)
        return (seen >= 0) & (seen.max(axis=0) - seen > patience)

    def _with_stand_ins(self) -> np.ndarray:
        """A missing bin takes its slot's latest value: by the week, the day, or else any."""
        bins, step = self.bins.copy(), self.grid.step
        seasons = step.seasons[:2] if step.days < 1 else step.seasons[:1]
        for period in [*map(round, reversed(seasons)), 1]:
            for slot in range(min(period, bins.shape[1])):
                earlier = carry_forward(self.bins[:, slot::period])
                np.copyto(bins[:, slot::period], earlier, where=np.isnan(bins[:, slot::period]))
        return bins

    def _totals(self, bins: np.ndarray, closed: np.ndarray) -> np.ndarray:
        """A closed bin adds nothing to a total, and a total of closed bins alone is no outcome."""
        if self.span == 1:
            return bins

        def spans(values: np.ndarray, beyond: float) -> np.ndarray:
            padded = np.pad(values, [(0, 0), (0, self.span - 1)], constant_values=beyond)
            return sliding_window_view(padded, self.span, axis=1)

        totals = spans(np.where(closed, 0, bins), np.nan).sum(axis=2)
        return np.where(spans(closed, False).all(axis=2), np.nan, totals)


def _first(found: np.ndarray) -> np.ndarray:
    return np.where(found.any(axis=1), found.argmax(axis=1), found.shape[1])


def make_panel(
    history: Any,
    horizon: int = 10,
    known: Sequence[str] = (),
    static: Sequence[str] = (),
    sum_over: int = 1,
    *,
    step: Length | None = None,
    absent: str | None = None,
    holidays: str | None = None,
) -> Panel:
    """Check a history table and lay it out. The options are those of `backtest`."""
    if isinstance(history, Panel):  # Laid out already, to be run with several models.
        return history
    check_steps(horizon=horizon, sum_over=sum_over)
    if absent not in (None, "zero", "missing"):
        raise ValueError(f"An absent row is 'zero' or 'missing'; got {absent!r}. Choose one.")
    if holidays is not None:
        holidays_in(holidays, 2000)  # An unknown code is refused before any work.
    roles = name_roles(as_names(known), as_names(static))
    table = checked_history(history, list(roles))
    grid, bins = lay_grid(table, None if step is None else Step.of(step))
    if "recorded_at" in table.columns:
        _check_on_time(table, grid.step)
    end = int(bins[table["value"].is_not_null().to_numpy()].max()) + 1
    length = max(int(bins.max()) + 1, end + longest_wait(grid.step)) + horizon + sum_over
    grid = with_local_clock(grid, table, bins, length)

    names = table["series"].unique(maintain_order=True)
    cells, shape = (table["series"].rle_id().to_numpy(), bins), (len(names), length)
    values, has_row = lay_out(table["value"], cells, shape), np.zeros(shape, dtype=bool)
    has_row[cells] = True
    gaps = ~has_row & (last_seen(has_row) >= 0) & (np.arange(length) < end)
    if absent == "zero":
        values[gaps] = 0
    closed = closed_times(~np.isnan(values), grid)
    if absent is None:
        _check_gaps(names, values, unexplained(gaps, closed, grid), grid)
    columns = lay_columns(table, roles, cells, shape)
    return Panel(names, grid, has_row, values, closed, end, sum_over, columns, holidays)


def _check_gaps(names: pl.Series, values: np.ndarray, gaps: np.ndarray, grid: Grid) -> None:
    """Refuse absent rows that may well be zeros, and name the series that lack many others."""
    present = ~np.isnan(values)
    breaks = (present[:, :-1] & gaps[:, 1:]).sum(axis=1)
    if (unclear := may_omit_zeros(values, breaks, grid)).any():
        raise ValueError(
            f"An absent row may mean zero or missing; got no row for {gaps[unclear][0].sum():,} "
            f"steps of {grid.step} in series {names.filter(unclear)[0]!r}, and hardly any zeros. "
            "Say which with --absent zero or --absent missing (absent= in Python). If each row is "
            "an event, add --events and --step instead."
        )
    note(
        "Many absent rows were taken as missing, and not as zero (see --absent), in",
        names.filter(breaks > np.maximum(0.1 * present.sum(axis=1), 3)),
    )


def longest_wait(step: Step) -> int:
    """How many bins may be missing between a history's last value and an issue time."""
    return min(max(step.count("1w"), 3), 2016)  # A week of five-minute bins.


def checked_history(history: Any, needed: Sequence[str] = ()) -> pl.DataFrame:
    """A history with times and numbers for its timestamps and values, by series and time."""
    table = as_table(history)
    if "series" not in table and "timestamp" in table and table["timestamp"].is_unique().all():
        table = table.with_columns(series=pl.lit("all"))  # As in a file.
    require_columns(table, ["series", "timestamp", "value", *needed], "A history")
    if table.schema["timestamp"] == pl.String:
        table = _with_times(table, "timestamp")
    for name in ("series", "timestamp"):
        if empty := table[name].null_count():
            raise ValueError(f"Every row needs a {name}; got {empty} without. Fill or drop them.")
    if not table.schema["value"].is_numeric() and table["value"].is_not_null().any():
        raise ValueError(
            f"Column 'value' must hold numbers; got {table.schema['value']}. Convert it first."
        )
    table = table.with_columns(pl.col("value").cast(pl.Float64).fill_nan(None))
    if table["value"].is_null().all():
        raise ValueError("A history needs values; got none. Check the column and your filters.")
    advice = (
        "If the clocks went back then, give the time zone. If each row is an event, add --events "
        "and --step. Otherwise remove or combine them."
    )
    check_unique(table, ["series", "timestamp"], "A history", advice)
    return table.sort("series", "timestamp")


def _with_times(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """The column read as a file's would be, which keeps any UTC offsets."""
    return times(table.with_row_index(ROW, 1), name, Style(), ["series"]).drop(ROW)


def _check_on_time(table: pl.DataFrame, step: Step) -> None:
    """A forecaster sees each bin as soon as it ends, so a row recorded later would leak."""
    rows = _with_times(table.drop_nulls(["value", "recorded_at"]), "recorded_at")
    ends = step.after(pl.col("timestamp")).dt.epoch("us")
    if late := rows.select((pl.col("recorded_at").dt.epoch("us") > ends).sum()).item():
        raise ValueError(
            f"A forecaster takes each value to be known once its bin ends; got {late:,} with a "
            "later 'recorded_at'. Drop that column if the delay is harmless, or build features "
            "with Target.features."
        )
