"""Stage 3. Look up days that are akin to each day ahead, and see how unusual they were."""

from collections.abc import Callable

import numpy as np
from dateutil.easter import easter

from tauband.data.windows import Windows
from tauband.forecasters.profile import mean

GUESSES = 14
# What two past years agree on, by the date and by Easter. The rules of weekdays are less sure: a
# festival of several fixed dates can pass for "the last Thursday" three years running.
ANNIVERSARIES = [2, 5]
NEVER = -(10**6)  # "So many days ago" for a day that does not exist.
PEAK = 3  # In units of noise.
YEARS = np.array([1, 2, 3])


def special_days(
    windows: Windows, ahead: np.ndarray, dates: np.ndarray, look: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Guesses at how unusual each bin ahead will be: `[window, ahead, guess]`, NaN without one."""
    days = windows.step.days
    if days > 7 or windows.sum_over > 1:
        return np.full((*ahead.shape, GUESSES), np.nan, dtype=np.float32)
    day = dates.astype("datetime64[D]")[..., None]
    weekday = (day.astype(int) + 3) % 7  # Day 0 was a Thursday.
    elapsed = (day - windows.dates([0]).astype("datetime64[D]")[..., None]).astype(int)

    def on(ago: np.ndarray) -> np.ndarray:
        return look(ahead[..., None] - (ago / days).round().astype(int))

    def unusual(ago: np.ndarray) -> np.ndarray:
        """So many days ago, the value minus the median of that weekday in the weeks around."""
        values = on(ago)
        if np.isnan(values).all():
            return values
        a, b, c, d = (on(ago + shift) for shift in (-14, -7, 7, 14))
        low, high = np.fmax(np.fmin(a, b), np.fmin(c, d)), np.fmin(np.fmax(a, b), np.fmax(c, d))
        values = values - (low + high) / 2
        if days <= 1:  # A holiday can hide on a weekend, so a usual one says nothing of a weekday.
            values[((weekday - ago) % 7 >= 5) & (weekday < 5) & (np.abs(values) < PEAK)] = np.nan
        return values

    pay_days = _same_date(day, months=YEARS)  # Here months stand in for years.
    rules = [_same_date(day, months=12 * YEARS), *_same_weekday(day), _same_easter(day), pay_days]
    years = np.stack([unusual(ago) for ago in rules], axis=-2)  # [.., rule, year]
    latest = np.where(np.isnan(years[..., 0]), years[..., 1], years[..., 0])
    agreed = _middle(np.nan_to_num(years))[..., 0]  # Far from 0 only if two years agree.
    agreed[np.isnan(years).sum(axis=-1) > 1] = np.nan
    weeks = 7 * (elapsed // 7 + np.array([1, 2, 3]))
    guesses = [
        *(_strongest(agreed), _strongest(latest), agreed, latest),
        _middle(on(weeks + (weekday + 1) % 7)) - _middle(on(weeks)),  # If it were a Sunday.
        mean(unusual(elapsed + _latest_holidays(windows, ahead)))[..., None],
    ]
    return np.concatenate(guesses, axis=-1, dtype=np.float32)


def _same_date(day: np.ndarray, months: np.ndarray) -> np.ndarray:
    """How many days ago the same date was, so many months back."""
    month = day.astype("datetime64[M]")
    return (month.astype(day.dtype) - (month - months).astype(day.dtype)).astype(int)


def _same_weekday(day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Likewise in past years for, say, the third Monday of the month, and for the last."""
    date = (day - day.astype("datetime64[M]")).astype(int)
    left = -_same_date(day, np.array([-1])) - date  # Days to the end of the month.
    later = _same_date(day, 12 * YEARS) - 364 * YEARS  # Whole weeks back, the date is later.
    counted = 364 * YEARS + 7 * (date % 7 + later >= 7)
    return counted, np.where(left <= 7, 364 * YEARS + 7 * (later >= left), NEVER)


def _same_easter(day: np.ndarray) -> np.ndarray:
    """Likewise for the days from Carnival to Corpus Christi, which move with Easter."""
    year = day.astype("datetime64[Y]").astype(int) + 1970
    first = year.min() - len(YEARS)
    easters = np.array([easter(y) for y in range(first, year.max() + 1)], dtype=day.dtype)
    own = easters[year - first]
    near = np.abs((day - own).astype(int) - 5) < 60
    return np.where(near, (own - easters[year - first - YEARS]).astype(int), NEVER)


def _latest_holidays(windows: Windows, ahead: np.ndarray) -> np.ndarray:
    """For a holiday, the days since the last five. For an eve, since their eves, and so on."""
    bins_a_day, days_a_bin = (max(round(windows.step.days**power), 1) for power in (-1, 1))
    shifts = np.array([0, 1, -1])
    around = windows.holidays(ahead[..., None] + bins_a_day * shifts) > 0
    if not around.any():
        return np.array([NEVER])
    ages = np.arange(1, 400 // days_a_bin)
    were = windows.holidays(-bins_a_day * ages) > 0
    latest = np.argsort(~were, axis=1, kind="stable")[:, :5]
    ago = np.where(np.take_along_axis(were, latest, axis=1), ages[latest], NEVER)
    ago = days_a_bin * (ago[:, None] + shifts[around.argmax(axis=-1, keepdims=True)])
    return np.where(around.any(axis=-1, keepdims=True), ago, NEVER)


def _middle(three: np.ndarray) -> np.ndarray:
    """The median of three values on the last axis, several times faster than by sorting."""
    a, b, c = np.split(three, 3, axis=-1)
    return np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))


def _strongest(guesses: np.ndarray) -> np.ndarray:
    place = np.nan_to_num(np.abs(guesses), nan=-1).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(guesses, place, axis=-1)
