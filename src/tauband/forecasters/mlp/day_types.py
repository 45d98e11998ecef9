"""Which days are alike. A workday says little of a Sunday, and a holiday counts as a Sunday."""

import numpy as np
import torch
from torch import Tensor

from tauband.data.windows import Windows

# Monday to Thursday are alike. The list starts on a Thursday, as the count of days does.
WORKDAY, FRIDAY, SATURDAY, SUNDAY = range(4)
DAY_TYPES = np.array([WORKDAY, FRIDAY, SATURDAY, SUNDAY, WORKDAY, WORKDAY, WORKDAY], np.int8)
SOON, LATELY = 0.2, -0.3  # In days. An evening takes its mood from the day to come.


def compare_days(
    windows: Windows, ahead: np.ndarray, dates: np.ndarray, back: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Holidays and the clock at each bin ahead, and three ways a sequel's day can differ."""
    days = windows.step.days
    relevant = days <= 7 and windows.sum_over == 1
    nearby = max(round(1 / days), 1) * np.array([0, -1, 1, -2, 2])
    around = windows.holidays(ahead[..., None] + nearby) * relevant
    back = np.pad(back, [(0, 0), (0, 0), (1, 0)])  # The bin itself comes first.
    holiday = (windows.holidays(ahead[..., None] - back) > 0) & relevant
    time = _in_days(dates)
    types = DAY_TYPES[(time[..., None] - back * days).astype(np.int32) % 7] * (days <= 1)
    types[holiday] = SUNDAY
    unlike = [kind[..., 1:] != kind[..., :1] for kind in (holiday, types, types >= SATURDAY)]
    clock = [wave(2 * np.pi * time) * (days < 1) for wave in (np.sin, np.cos)]
    kinds = [types[..., 0] == kind for kind in (FRIDAY, SATURDAY, SUNDAY)]
    return [*np.moveaxis(around, -1, 0), *clock, *kinds], unlike


def freer(windows: Windows, lags: np.ndarray, when: float) -> np.ndarray:
    """Per moment, 1 if it was a weekend and today is not, and -1 for the reverse."""
    days = windows.step.days
    times = _in_days(windows.dates([0])) - np.r_[0, lags] * days
    free = DAY_TYPES[(times + when).astype(int) % 7] >= SATURDAY
    return (free[:, 1:] * 1.0 - free[:, :1]) * (days <= 1)


def holiday_hunch(
    windows: Windows, lags: np.ndarray, freer_soon: np.ndarray, misfit: Tensor, dates: np.ndarray
) -> tuple[Tensor, np.ndarray]:
    """How much better some weekend matches the latest hours than any weekday does.

    A weekday that starts like a weekend may be a holiday. The first result is by each measure of
    `misfit`, and the second is for each bin ahead: 0 unless it falls on that day.
    """
    days = windows.step.days
    was_freer = torch.from_numpy(freer_soon[..., None])
    usable = torch.from_numpy(lags[:, None] * days > 0.99) & ~misfit.isnan() & (days < 1)
    weekday, weekend = (
        misfit.where(usable & chosen, torch.inf).amin(1)
        for chosen in (was_freer == 0, was_freer > 0)
    )
    hunch = (weekday - weekend).nan_to_num(0, 0, 0)
    same_day = _in_days(dates) // 1 == (_in_days(windows.dates([0])) + SOON) // 1
    return hunch, hunch[:, :3].mean(1, True).clamp(0).numpy() * same_day


def _in_days(dates: np.ndarray) -> np.ndarray:
    """Days since a Thursday so long ago that no lag reaches back before it."""
    return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D") + 7_000_000.0001
