"""Stage 4. A network decides which guesses to trust, and how wide a range to put around them.

Each earlier moment offers a guess: what came next then, corrected by how today differs from then.
Four *rules* each correct and weigh those guesses in their own way.
"""

from importlib.resources import files

import numpy as np
import torch
from torch import Tensor, nn

from tauband.forecasters.mlp.moments import EDGES, MOMENTS, Inputs
from tauband.forecasters.mlp.moves import corrections, habits
from tauband.forecasters.mlp.special_days import ANNIVERSARIES, GUESSES
from tauband.nn.heads import MedianHead
from tauband.scores import pinball_of_error

LEVELS = np.array([0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])
WEIGHTS = [files("tauband.forecasters.mlp") / f"weights{seed}.npz" for seed in (0, 1)]
BLOCKS, RULES, CURVES, CODE, HIDDEN, LAST = len(EDGES) - 1, 4, 4, 16, 128, 96
WINDOW_FACTS, MOMENT_FACTS, BIN_FACTS, SEQUEL_FACTS = 47, 14, 14, 4


def squash(values: Tensor) -> Tensor:
    """Small values as they are, and large ones by their logarithm."""
    return values.abs().log1p() * values.sign()


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class Network(nn.Module):
    """From `Inputs` to quantiles at `LEVELS`, `[window, ahead, level]`, in units of noise."""

    def __init__(self) -> None:
        super().__init__()
        self.read_moment = perceptron(BLOCKS + 5 + MOMENT_FACTS, 32, 2 + CODE)
        self.read_window = perceptron(7 * BLOCKS + 2 * CODE + WINDOW_FACTS, 2 * HIDDEN, HIDDEN)
        self.curves = perceptron(3, 16, CURVES)  # How a rule may change along the horizon.
        self.rules = nn.Linear(HIDDEN, CURVES * RULES * (BLOCKS + 1))
        self.bends = nn.Linear(HIDDEN, RULES * 8)
        self.wishes = nn.Linear(HIDDEN, RULES * (SEQUEL_FACTS + CODE))
        moves = 19 + 9 * RULES + MOMENTS + GUESSES
        self.per_window = nn.Linear(HIDDEN, HIDDEN)
        self.per_bin = nn.Linear(moves + 5 * RULES + 9 + BIN_FACTS, HIDDEN)
        self.read_bin = nn.Sequential(nn.SiLU(), nn.Linear(HIDDEN, LAST), nn.SiLU())
        self.trust = nn.Linear(LAST, 1 + moves)
        self.head = MedianHead(LAST, 1, LEVELS)

    @classmethod
    def pretrained(cls, twin: int) -> "Network":
        """Twin 0 or 1. `make pretrain` taught each from simulated series of its own."""
        network = cls()
        with WEIGHTS[twin].open("rb") as file:
            network.load_state_dict({k: torch.from_numpy(v) for k, v in np.load(file).items()})
        return network.eval()

    def forward(self, x: Inputs, hint: Tensor | float = 0, nudge: Tensor | float = 0) -> Tensor:
        """A tuned copy adds a `hint` to the hidden layer, and a `nudge` to the median."""
        window, codes, scores = self._compare(x)
        guesses, level = self._correct(x, window)
        attention = self._weigh(x, window, codes, scores)
        mean, middle, scatter = _averages(guesses, attention)
        middle = middle.where(~x.sequels.isnan().all(-1, keepdim=True), level)
        base = middle.mean(-1, keepdim=True)

        # The median is the base plus a share of each of these moves. The scatter sets the width.
        others, about_trusted = corrections(x, attention, mean, base)
        habit, newer, about_habit = habits(x, guesses, base)
        moves = [middle - base, mean - middle, level - base, *others, *newer]
        spread, specials = scatter.log().mean(-1, keepdim=True), x.specials.nan_to_num()
        unit = spread.exp().detach() + 0.3
        # A day that stood far out of the noise in past years will again. So will a holiday.
        clear = specials[..., :2] ** 3 / (specials[..., :2] ** 2 + (4 * unit) ** 2)
        day_off = specials[..., -2:-1] * x.about_bins[..., 3:4]
        unannounced = specials[..., -2:-1] * (2 * x.about_bins[..., -1:]).tanh()
        move = torch.cat([clear, day_off, unannounced, *moves, specials], dim=-1)
        facts = [
            squash(move / unit),
            *(scatter.log() / 1.5, *about_trusted, *about_habit, 2 * attention.square().sum(-1)),
            *(~x.specials[..., [0, 1, 7, -1]].isnan(), x.about_bins),
            (base - x.floor[:, None, None]).clamp(0).log1p() / 2 - 1,
        ]
        hidden = self.per_bin(torch.cat(facts, dim=-1)) + self.per_window(window)[:, None]
        hidden = self.read_bin(hidden + hint)
        stretch, trust = self.trust(hidden).tensor_split([1], dim=-1)
        median = base + 0.3 * (trust * move).sum(-1, keepdim=True) + nudge
        shape = self.head(hidden).squeeze(-2)
        shape = shape - shape[..., self.head.start, None]  # The moves alone set the median.
        spreads = (stretch + spread / 2).clamp(-7, 7).exp() * shape
        if self.training:
            return median + spreads
        # Three things are too rare in training to be learnt in full, and are finished by rule.
        median = median.lerp(base + habit.move, 0.9 * habit.sure**3)
        return _hedge(_insist(median, base, specials[..., ANNIVERSARIES], unit) + spreads, x)

    def _compare(self, x: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """A summary of the window, and for each moment a code and a score for its likeness."""
        near, present = x.overlap[..., :12], x.overlap.sum(-1, keepdim=True)
        shift = (x.gaps[..., :12] * near).sum(-1, keepdim=True) / (near.sum(-1, True) + 1e-3)
        shape = squash((x.gaps - shift) * x.overlap)  # How the lead-ins differ, level aside.
        unlike = shape[..., :4].abs().mean(-1, True), shape.abs().sum(-1, True) / (present + 1e-3)
        facts = [shape, squash(shift), squash(shift).abs(), *unlike, present / 8, x.about_moments]
        scores, codes = self.read_moment(torch.cat(facts, dim=-1)).tensor_split([2], dim=-1)
        in_season = x.about_moments[..., 1:2]
        scores = scores + in_season * scores.new_tensor([3, 0]) - 20.0 * (present == 0)

        blends = scores.mT.softmax(-1)
        mass = blends @ x.overlap + 1e-3
        summary = [
            *(squash(x.today.nan_to_num()), ~x.today.isnan(), x.about_window),
            *(squash(blends @ (x.gaps * x.overlap) / mass), blends @ shape.abs() / mass),
            *((blends @ shape / mass)[:, 0], blends @ codes),
        ]
        window = self.read_window(torch.cat([part.flatten(1) for part in summary], dim=-1))
        return window, codes, scores[..., 0]

    def _correct(self, x: Inputs, window: Tensor) -> tuple[Tensor, Tensor]:
        """The guesses, `[window, ahead, rule, moment]`, and each rule's own idea of the level."""
        count, ahead, _ = x.sequels.shape
        curves = self.curves(x.about_bins[..., :3]) + 0.5
        rules = curves @ self.rules(window).view(count, CURVES, -1)
        # A rule is a weighted mean of the blocks' gaps. Its last weight is on no correction.
        weights = rules.view(count, ahead * RULES, -1).clamp(-12, 12).exp()
        weights, none = weights.tensor_split([BLOCKS], dim=-1)
        gaps = weights @ (x.gaps * x.overlap).mT / (weights @ x.overlap.mT + none)
        seen = (~x.today.isnan()).float()
        level = weights @ x.today.nan_to_num()[..., None] / (weights @ seen[..., None] + 1e-9)
        # A mean cannot carry on a gap that is still widening, so its latest changes count too.
        changes = x.gaps[..., :9].diff() * x.overlap[..., 1:9] * x.overlap[..., :8]
        bends = 0.3 * self.bends(window).view(count, RULES, -1) @ changes.mT
        guesses = x.sequels.nan_to_num()[:, :, None] + gaps.view(count, ahead, RULES, -1)
        guesses = guesses.addcmul(bends[:, None], curves[..., :1, None])
        return guesses, level.view(count, ahead, RULES)

    def _weigh(self, x: Inputs, window: Tensor, codes: Tensor, scores: Tensor) -> Tensor:
        """How far each rule trusts each guess. The weights add up to 1 over the moments."""
        count, ahead, _ = x.sequels.shape
        wishes = self.wishes(window).view(count, RULES, -1)
        fears, likes = wishes.tensor_split([SEQUEL_FACTS], dim=-1)
        distrust = ((1 - 3 * fears) @ x.about_sequels.flatten(1, 2).mT).unflatten(-1, (ahead, -1))
        scores = (likes @ codes.mT + scores[:, None])[:, None] - distrust.transpose(1, 2)
        return (scores - 60.0 * x.sequels.isnan()[:, :, None]).softmax(-1)


def _insist(median: Tensor, base: Tensor, anniversaries: Tensor, unit: Tensor) -> Tensor:
    """The median, moved most of the way where past years agree on a day far out of the noise.

    Such days are too rare in training for the network to learn to trust them in full.
    """
    agreed = anniversaries.gather(-1, anniversaries.abs().argmax(-1, keepdim=True))
    short = ((base + agreed - median) * agreed.sign()).clamp(0) * agreed.sign()
    return median + 0.75 * short * agreed**4 / (agreed**4 + (4 * unit) ** 4)


def _hedge(quantiles: Tensor, x: Inputs) -> Tensor:
    """The quantiles, whose upper tail still reaches a usual workday if a holiday is only a hunch.

    A late concert leaves the same trace as the eve of a holiday, and the rush comes all the same.
    """
    doubt = (12 * x.about_bins[..., -1:]).tanh() * (x.about_bins[..., 3:4] == 0)
    if not doubt.any():
        return quantiles
    alike = (x.about_sequels[..., 2] == 0) & (x.cycles[:, None] > 0)
    usual = x.sequels.where(alike & (alike.cumsum(-1) <= 5), torch.nan).nanmedian(-1, True).values
    short = (usual.nan_to_num(-torch.inf) - quantiles).clamp(0)
    return quantiles + doubt * short * torch.from_numpy(LEVELS >= 0.9)


def _averages(guesses: Tensor, attention: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each rule's plain mean, one that pays little heed to stray guesses, and their scatter."""
    mean = (attention * guesses).sum(-1)
    with torch.no_grad():
        distance = (guesses - mean[..., None]).abs()
        usual = (attention * distance).sum(-1, keepdim=True) + 0.05
        heed = (1 + distance / usual) ** -2
    middle = (attention * heed * guesses).sum(-1) / (attention * heed).sum(-1)
    return mean, middle, (attention * (guesses - middle[..., None]).abs().detach()).sum(-1) + 0.03


def loss(quantiles: Tensor, observed: Tensor, x: Inputs, judge: Tensor | None = None) -> Tensor:
    """The pinball loss, eased so that no one series or outcome drowns the rest.

    Outcomes and quantiles go through the same rising curve, which leaves the best quantile where it
    was. A quantile below the floor is as good as one on it, since it will be raised to it. The
    curve follows the forecast itself, or `judge` where two forecasts are to be compared.
    """
    floor, present = x.floor[:, None, None], ~observed.isnan()
    observed = observed.nan_to_num()[..., None].maximum(floor)
    with torch.no_grad():
        low, median, high = (quantiles if judge is None else judge)[..., [2, 6, 10]].split(
            1, dim=-1
        )
        width = (high.maximum(floor) - low.maximum(floor)) / 2.5 + 0.25
        # Special days are few, but much of a year's loss falls on them.
        special = x.specials[..., :2].nan_to_num().abs().amax(-1, keepdim=True)
        weight = width**0.6 * (special / width / 2).clamp(1, 3)
    error = squash((observed - median) / (8 * width)) - squash((quantiles - median) / (8 * width))
    error = error.where((observed > floor + 1e-4) | (quantiles > floor), 0)
    losses = 8 * weight * pinball_of_error(error, error.new_tensor(LEVELS))
    return (losses.mean(-1) * present).sum() / present.sum().clamp(1)
