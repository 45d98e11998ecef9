"""The regular time axis under a history: its step, its instants and its local clock."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from tauband.data.steps import spell
from tauband.table import local_time

HOUR = 3_600_000_000  # Times are held as whole microseconds.
DAY = 24 * HOUR
MAX_CELLS = 50_000_000  # Series times steps: 500 series of half hours over five years fit.


@dataclass(frozen=True)
class Grid:
    """Evenly spaced bins. `instant` and `local` are `[series, bin]`, a UTC offset apart."""

    step: int
    instant: np.ndarray
    local: np.ndarray
    dtype: pl.DataType
    stated_offsets: bool  # Whether the history gave a `utc_offset` with each row.

    @property
    def bin(self) -> timedelta:
        """The length of one bin."""
        return timedelta(microseconds=self.step)

    def times(self, series: np.ndarray, bins: np.ndarray) -> pl.Series:
        """When these bins start, in the type that the history's timestamps had."""
        return pl.Series(self.instant[series, bins]).cast(pl.Datetime("us")).cast(self.dtype)


def lay_grid(history: pl.DataFrame, series: np.ndarray, spare: int) -> tuple[Grid, np.ndarray]:
    """The grid, with `spare` bins added at its end, and the bin of each row.

    The rows are ordered by series and time, and `series` numbers them from 0.
    """
    local = history.select(local_time(history).dt.epoch("us")).to_series().to_numpy()
    instant = history["timestamp"].dt.epoch("us").to_numpy()
    within = np.diff(series) == 0
    if not within.any():
        raise ValueError(
            "A history needs a series with several rows; got one each. Add more, or check which "
            "column names the series."
        )
    gaps, owners = np.diff(instant)[within], series[1:][within]
    step = int(pl.Series(gaps).mode().sort()[0])

    def lead(offsets: np.ndarray, on_local_clock: bool) -> np.ndarray:
        """How far the grid's clock is ahead of UTC. Hours take only an offset's odd minutes."""
        return on_local_clock * (offsets if step > HOUR else offsets % step)

    # Hours run evenly through a clock change, whereas days and shifts follow the local clock.
    choices = [step > HOUR, step <= HOUR]
    clocks = [instant + lead(local - instant, choice) for choice in choices]
    strays = [_off_grid(clock, step) for clock in clocks]
    if all(map(len, strays)):
        _refuse(history, min(strays, key=len)[0], f"lie on one regular step of {_spell(step)}")
    chosen = 1 if len(strays[0]) else 0
    clock, on_local_clock = clocks[chosen], choices[chosen]
    bins = (clock - clock.min()) // step
    count, length = int(series[-1]) + 1, int(bins.max()) + 1 + spare
    _check_spacing(history, np.diff(bins)[within], owners, series, step)
    _check_strays(history, bins, step)
    if count * length > MAX_CELLS:
        raise ValueError(
            f"A history may span {MAX_CELLS:,} cells; got {count:,} series over {length:,} steps "
            f"of {_spell(step)}. Look for a stray date, or use fewer series or a coarser step."
        )

    ticks, dtype = clock.min() + step * np.arange(length), history.schema["timestamp"]
    offsets = np.zeros(1, dtype=int)
    if "utc_offset" in history.columns:
        offsets = _stated_offsets(local - instant, series, bins, (count, length))
    elif zone := getattr(dtype, "time_zone", None):
        offsets = _zone_offsets(ticks, zone, ticks_are_local=on_local_clock and step > HOUR)
    starts = ticks - lead(offsets, on_local_clock)
    instants, locals_ = (np.broadcast_to(t, (count, length)) for t in (starts, starts + offsets))
    return Grid(step, instants, locals_, dtype, "utc_offset" in history.columns), bins


def _spell(step: int) -> str:
    return spell(timedelta(microseconds=int(step)))


def _refuse(history: pl.DataFrame, row: int, rule: str, remedy: str = "") -> None:
    name, time = history.select("series", local_time(history)).row(int(row))
    raise ValueError(
        f"Timestamps must {rule}; got {time} in series {name!r}. "
        + (remedy or "Correct that irregular row, or total the history into even bins.")
    )


def _off_grid(clock: np.ndarray, step: int) -> np.ndarray:
    """The rows that are out of step with most of the others."""
    phase = clock % step
    return np.flatnonzero(phase != pl.Series(phase).mode().min())


def _check_spacing(
    history: pl.DataFrame, gaps: np.ndarray, owners: np.ndarray, series: np.ndarray, step: int
) -> None:
    """Refuse two rows in one bin, and a series that is evidently on a coarser step."""
    names, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
    spacing = np.gcd.reduceat(gaps, starts)
    odd = names[((spacing > 1) & (sizes >= 20)) | (np.minimum.reduceat(gaps, starts) < 1)]
    if len(odd):
        rule = f"have the same regular step, {_spell(step)}, in every series"
        _refuse(history, series.searchsorted(odd[0]) + 1, rule, "Forecast that series apart.")


def _check_strays(history: pl.DataFrame, bins: np.ndarray, step: int) -> None:
    """Refuse a few times that a long emptiness parts from all the rest, as a mistyped year does."""
    used = pl.Series(bins).unique().sort().to_numpy()
    for gap in np.flatnonzero(np.diff(used) > max(100, 14 * DAY // step)):
        before, after = gap + 1, len(used) - gap - 1
        if min(before, after) <= max(1, len(used) // 200):
            row = np.argmax(bins == (used[gap] if before < after else used[gap + 1]))
            _refuse(history, int(row), "lie near the others", "Correct or remove that stray date.")


def carry_forward(values: np.ndarray) -> np.ndarray:
    """Each NaN replaced by the latest value before it on the last axis, if there is one."""
    latest = np.where(np.isnan(values), 0, np.arange(values.shape[-1], dtype=np.int32))
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=-1), axis=-1)


def _stated_offsets(
    offsets: np.ndarray, series: np.ndarray, bins: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Each bin's UTC offset: its row's, or else the last one stated."""
    shared = np.full(shape[1], np.nan)
    shared[bins] = offsets
    if (shared[bins] == offsets).all():  # One clock for every series.
        return carry_forward(shared).astype(int)
    own = np.full(shape, np.nan)
    own[:, 0] = offsets[series.searchsorted(np.arange(shape[0]))]
    own[series, bins] = offsets
    return carry_forward(own).astype(int)


def _zone_offsets(ticks: np.ndarray, zone: str, ticks_are_local: bool) -> np.ndarray:
    times = pl.Series(ticks).cast(pl.Datetime("us"))
    if ticks_are_local:
        placed = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    else:
        placed = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    offsets = placed.dt.base_utc_offset() + placed.dt.dst_offset()
    return offsets.dt.total_microseconds().forward_fill().to_numpy()
