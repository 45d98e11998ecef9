"""Stage 2. Set the lead-in to now beside the lead-ins to earlier moments, whose sequels we know."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tauband.data.windows import Windows
from tauband.forecasters.mlp.day_types import LATELY, SOON, compare_days, freer, holiday_hunch
from tauband.forecasters.mlp.special_days import special_days
from tauband.forecasters.mlp.units import FURTHEST, Units, measure

MOMENTS = 32
# A lead-in is the means of blocks that widen with age: the last bin, the one before, and so on.
EDGES = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 21, 28, 48, 84, 168, 336])
SPANS = torch.tensor([2, 6, 16, 48])  # Over so many bins, lead-ins are also compared bin by bin.
YEAR = 365.25

Look = Callable[[np.ndarray], np.ndarray]


class Inputs(NamedTuple):
    """What the network sees, in units of noise. The first axis of each is the window."""

    today: Tensor  # [.., block]: the lead-in to the issue time; NaN where it is missing.
    gaps: Tensor  # [.., moment, block]: today's lead-in minus that of each earlier moment.
    overlap: Tensor  # [.., moment, block]: 1 if both are equally complete, 0 if one is empty.
    sequels: Tensor  # [.., ahead, moment]: what came next at each earlier moment, or NaN.
    neighbours: Tensor  # [.., ahead, moment, 2]: the bins after and before a sequel, minus it.
    specials: Tensor  # [.., ahead, guess]: see `special_days`.
    cycles: Tensor  # [.., moment]: 1 if it was whole days ago; weeks for days, and else years.
    floor: Tensor  # Where a value of 0 lies.
    about_window: Tensor  # [.., fact]
    about_moments: Tensor  # [.., moment, fact]
    about_bins: Tensor  # [.., ahead, fact]
    about_sequels: Tensor  # [.., ahead, moment, fact]: reasons to distrust a sequel.


def rhythm(days: float) -> tuple[int, int, np.ndarray]:
    """For bins of so many days: the season, the span for judging noise, and the moments' lags."""
    if days < 1:
        season, memory = 7 / days, max(2 / days, 48)
        lags = np.r_[1:22, 28:57:7] / days
    elif days == 1:
        season, memory = 7, 56
        lags = np.r_[7:99:7, 126, 154, 182, 357, 364, 371, 721, 728, 735, 1092, 1099]
    else:
        season = max(YEAR / days, 1)
        memory = np.clip(2 * season, 16, 52)
        lags = season * np.arange(1, np.clip(330 // season, 3, 12) + 1)
        lags = np.r_[lags, lags[:4] - 1, lags[:4] + 1] if season > 20 else lags
    out_of_season = np.maximum(np.arange(1, 60), 1.13 ** np.arange(1, 60))
    distinct = dict.fromkeys(np.r_[lags, out_of_season].round().astype(int).tolist())
    return round(season), round(memory), np.array([*distinct][:MOMENTS])


def chunks(windows: Windows, bins_ahead: int) -> list[slice]:
    """The rows of a few windows at a time, whose inputs fit in the processor's cache."""
    size = max(1, min(256, 4096 // bins_ahead, 10**6 // rhythm(windows.step.days)[2].max()))
    return [slice(start, start + size) for start in range(0, len(windows), size)]


def describe(windows: Windows, ahead: np.ndarray, look: Look, root: bool) -> tuple[Inputs, Units]:
    """The inputs for the offsets `ahead`, `[window, ahead]`. `look` reads past bins by offset.

    A total is treated as the mean of its bins. `root` asks for square roots, where they make sense.
    """
    days, span = windows.step.days, windows.sum_over
    season, memory, lags = rhythm(days)
    length = max(lags.max() + max(EDGES[-1], span), 4 * memory + season + 12)
    values = torch.from_numpy(look(-1 - np.arange(length)))  # Newest first.
    never_negative = torch.from_numpy(windows.never_negative)
    units, roughness = measure(windows, values, never_negative & root, season, memory)
    past = units.of(values)

    edges = np.r_[0, lags][:, None] + EDGES
    totals, counts = (
        pad(part.cumsum(1), (1, 0))[:, edges].diff()
        for part in (past.nan_to_num(), (~past.isnan()).float())
    )
    lead_ins = totals / counts
    overlap = counts[:, 1:].minimum(counts[:, :1]) / counts[:, 1:].maximum(counts[:, :1]).clamp(1)

    dates, on_the_clock = windows.dates(ahead), ahead
    if days < 1:  # Beyond a clock change, the bins ahead are an hour out.
        elapsed = (dates - windows.dates([0])) / np.timedelta64(1, "D")
        on_the_clock = (elapsed / days).round().astype(int)
    # Where a moment's sequel has not happened yet, go back by the same lag again.
    back = ((on_the_clock[..., None] + span - 1) // lags + 1) * lags
    ages = torch.from_numpy(back - on_the_clock[..., None] - 1).clamp_(0, length - 1)
    targets = past if span == 1 else units.of(_means_over(values, span))
    threes = pad(targets, (1, 1), value=torch.nan).unfold(1, 3, 1)
    threes = threes[torch.arange(len(past))[:, None, None], ages]

    floor = units.of(np.zeros(len(past))).where(never_negative, -FURTHEST)
    day, misfit = max(round(1 / days), 1), _misfit(past, lags)
    freer_soon = freer(windows, lags, SOON)
    hunch, hunch_ahead = holiday_hunch(windows, lags, freer_soon, misfit, dates)
    about_window = [
        *roughness.T,
        *hunch.T,
        *(units.rooted, np.log(span) / 2, np.log(days) / 3, np.log(season) / 2 - 1),
        *(days < 1, days == 1, days > 20),
        *windows.holidays(-np.r_[1:8, day, 2 * day]).T * (days <= 7),
    ]
    off_year = np.abs((lags * days + YEAR / 2) % YEAR - YEAR / 2)
    in_season = lags % season == 0 if days <= 1 else off_year <= days / 2
    cycles = np.abs(lags - (lags * days).round() / days) <= 0.5 if days < 1 else in_season
    about_moments = [
        1 / lags,
        in_season,
        lags * days > 0.99 if days < 1 else (lags * days > 300) & (off_year < 14),
        np.log(lags / season) / 2,
        *misfit.nan_to_num().unbind(-1),
        *(freer_soon, freer(windows, lags, LATELY)),
    ]
    steps = ahead + (span + 1) / 2
    calendar, unlike = compare_days(windows, ahead, dates, back)
    about_bins = [1 / steps, np.log(steps) / 2 - 1, np.log1p(steps / season), *calendar]
    inputs = Inputs(
        today=lead_ins[:, 0],
        gaps=(lead_ins[:, :1] - lead_ins[:, 1:]).nan_to_num_(),
        overlap=overlap,
        sequels=threes[..., 1].contiguous(),
        neighbours=(threes[..., ::2] - threes[..., 1:2]).nan_to_num_(),
        specials=torch.from_numpy(
            special_days(windows, on_the_clock, dates, lambda at: units.of(look(at)).numpy())
        ),
        cycles=torch.from_numpy(cycles).float().expand(len(past), -1),
        floor=floor,
        about_window=_stack(about_window),
        about_moments=_stack(about_moments),
        about_bins=_stack([*about_bins, hunch_ahead]),
        about_sequels=_stack([back > lags, *unlike]),
    )
    return inputs, units


def _misfit(past: Tensor, lags: np.ndarray) -> Tensor:
    """How badly each moment's latest bins match today's, in their values and in their changes."""
    stretches = past.unfold(1, int(SPANS[-1]) + 1, 1)
    gaps = stretches[:, :1] - stretches[:, lags]
    gaps = torch.stack([gaps[..., :-1], gaps.diff()], dim=2)
    within = (torch.arange(gaps.shape[-1])[:, None] < SPANS).float()
    counts = (~gaps.isnan()).float() @ within
    return (gaps.abs_().nan_to_num_() @ within / counts + 0.1).log().flatten(2)


def _means_over(values: Tensor, span: int) -> Tensor:
    """At each bin, the mean of the `span` bins from there, if nearly all of them are present."""
    padded = pad(values, (span, 0), value=torch.nan)
    totals, counts = (
        running[:, span:] - running[:, :-span]
        for running in (padded.nan_to_num().cumsum(1), (~padded.isnan()).cumsum(1))
    )
    return (totals / counts).where(counts >= 0.9 * span, torch.nan)


def _stack(facts: list[Any]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*(torch.as_tensor(x).float() for x in facts)), -1)
