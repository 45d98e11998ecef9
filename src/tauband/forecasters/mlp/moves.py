"""Ways to improve on an average of the guesses. The network decides how much of each to take."""

from typing import NamedTuple

import torch
from torch import Tensor

from tauband.forecasters.mlp.moments import Inputs

LATEST = 14  # So many like days are searched for a change of habit.
CONVINCING = 30  # The squared t statistic at which a change of habit is half believed.


class Habit(NamedTuple):
    """The `move` to the latest habit, and how `sure` it is that one began, from 0 to 1."""

    move: Tensor
    sure: Tensor


def corrections(
    x: Inputs, attention: Tensor, mean: Tensor, base: Tensor
) -> tuple[list[Tensor], list[Tensor]]:
    """Other ways to allow for the gap between then and now, and facts about the trusted moments."""
    sequels, floor = x.sequels.nan_to_num(), x.floor[:, None, None]
    lags = 1 / x.about_moments[:, None, :, 0].expand_as(sequels)
    repeated, _, _, unlike = x.about_sequels.unbind(-1)
    about = [sequels, lags, sequels <= floor + 1e-4, repeated, unlike, *x.neighbours.unbind(-1)]
    trusted = attention @ torch.stack(about, dim=-2).mT
    uncorrected, lag, zeros, repeated, unlike, after, before = trusted.unbind(-1)

    # The gap may go on growing. If it is a percentage, it is also larger in a busier hour.
    gap, now = mean - uncorrected, x.today[:, None, :4].nanmean(-1, True).nan_to_num()
    trend = (gap / lag / x.about_bins[..., :1]).clamp(-100, 100)

    def scaled(later: Tensor, earlier: Tensor) -> Tensor:
        busier = ((later - floor).clamp(0) + 3) / ((earlier - floor).clamp(0) + 3)
        return gap * (busier.detach() - 1).clamp(max=4)

    moves = [uncorrected - base, trend, scaled(base, now), scaled(uncorrected, now - gap)]
    return [*moves, after, before], [2 * zeros, repeated, 3 * unlike]


def habits(x: Inputs, guesses: Tensor, base: Tensor) -> tuple[Habit, list[Tensor], list[Tensor]]:
    """Any new habit, such as a rush that began with the term, then moves and facts about it."""
    # A change of level throws out a guess or its plain sequel. A change of habit shows in both.
    departures = _lesser(guesses.mean(2) - base, x.sequels.nan_to_num() - base)
    repeated, holiday, _, unlike = x.about_sequels.unbind(-1)
    ordinary = (1 - holiday) * ~x.sequels.isnan()
    alike, fresh = ordinary * (1 - unlike), ordinary * (1 - repeated) * x.cycles[:, None]

    # Line up the like days, newest first. The rest go to a first and a last place, which are cut.
    usable = alike * fresh
    rank = (usable.cumsum(-1) * usable).clamp(max=LATEST + 1).long()
    latest, seen = (
        torch.zeros_like(departures).scatter_add(-1, rank, part)[..., 1 : LATEST + 1]
        for part in (departures, fresh)
    )
    counts = seen.cumsum(-1)
    means = latest.cumsum(-1) / counts.clamp(1)
    chance, evidence, scatter = _change_of_habit(latest.detach(), seen)
    habit = (chance * means).sum(-1, keepdim=True)
    agreed = _lesser(latest[..., :1], latest[..., 1:2])

    # A habit shows on unlike days too, if each is set beside the same day a week before it.
    pairs = fresh[..., :6] * fresh[..., 7:13] * (1 - x.about_moments[:, None, :1, 1])
    changes = (departures[..., :6] - departures[..., 7:13]) * pairs
    weekly = (changes.cumsum(-1) / pairs.cumsum(-1).clamp(1))[..., 1::4]

    moves = [departures * alike / 2, latest[..., :8] / 2, means[..., 2:10:3], agreed, weekly]
    age = (chance * counts).sum(-1, keepdim=True)
    # Once is an accident, however far out of the noise. Four times running is a habit.
    sure = evidence**4 / (evidence**4 + CONVINCING**4) * ((age - 1.5) / 2).clamp(0, 1)
    facts = [scatter.log(), evidence.log1p() - 1, age.log1p() - 1, 2 * sure]
    return Habit(habit, sure), [*moves, habit], facts


def _lesser(one: Tensor, other: Tensor) -> Tensor:
    """Whichever is nearer to 0, or 0 if their signs differ."""
    return one.minimum(other).clamp(min=0) + one.maximum(other).clamp(max=0)


def _change_of_habit(latest: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split the days in two at each place. The more the halves differ, the likelier a change there.

    This gives each place's chance, the best place's squared t statistic, and the days' scatter.
    """
    newer, total = seen.cumsum(-1), latest.cumsum(-1)
    count = newer[..., -1:].clamp(1)
    # Scatter is judged from one day to the next, since the change itself would inflate a variance.
    steps = (latest.diff() * seen[..., 1:]).square().sum(-1, keepdim=True)
    variance = (steps / 2 + 0.5) / count
    surplus = total - newer * total[..., -1:] / count
    evidence = surplus**2 * count / (newer * (count - newer)).clamp(1) / variance
    return (evidence / 2 - 30 * (1 - seen)).softmax(-1), evidence.amax(-1, True), variance.sqrt()
