"""Stage 5. Teach a copy of the network the habits of one history, and of its covariates."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from tauband.data.windows import Examples, Windows
from tauband.forecasters.covariates import Encoder
from tauband.forecasters.mlp.effects import Effects
from tauband.forecasters.mlp.moments import Inputs, chunks, describe, rhythm
from tauband.forecasters.mlp.network import HIDDEN, Network, loss
from tauband.forecasters.mlp.peers import news
from tauband.forecasters.profile import fill, mean

BINS_AHEAD = 8  # Neighbouring horizons teach much the same, so a window lends only a few.
LONGEST_DELAY = 48


class TunedCopy(nn.Module):
    """A copy of the network that also reads clues: covariates, and news of the other series."""

    def __init__(self, network: Network, training: Windows) -> None:
        super().__init__()
        self.network = deepcopy(network)
        self.encoders = [Encoder(name, training) for name in training.covariates]
        # With bins of a day or more, the other series' news is too old to help.
        self.has_peers = training.step.days < 1 and np.ptp(training.series) > 0
        sample = training.take(slice(64))
        self.delays = {
            one.name: _delay(one, sample) for one in self.encoders if one.role != "static"
        }
        count = self.clues(sample, np.zeros((len(sample), 1), dtype=int)).shape[-1]
        # These start at 0, so the copy starts by giving the same answers as the original.
        self.hint = nn.Parameter(torch.zeros(count, HIDDEN))
        self.nudge = nn.Parameter(torch.zeros(count, 3))

    def clues(self, windows: Windows, ahead: np.ndarray) -> Tensor:
        """Each covariate at the bins ahead, as far back as it leads, just now, and of late.

        Each is a departure from its recent mean. The series' level already holds the slow part,
        and what winter taught about the temperature must not be stretched to summer.
        """
        season, memory, _ = rhythm(windows.step.days)
        views, lately = [np.zeros((*ahead.shape, 0))], np.arange(-max(season, memory), 0)
        for encoder in self.encoders:
            at = partial(encoder.at, windows, missing=np.nan)
            seen = [at(ahead)] if encoder.role != "past" else []
            if encoder.role != "static":
                past = at(lately)
                recent, usual = (mean(part.mT)[:, None] for part in (past[:, -8:], past))
                seen += [at(ahead - self.delays[encoder.name]), past[:, -1:], recent]
                seen = [view - usual for view in seen]
            views += seen
        views += [news(windows)] if self.has_peers else []
        views = [np.broadcast_to(fill(view, 0), (*ahead.shape, view.shape[-1])) for view in views]
        return torch.from_numpy(np.concatenate(views, axis=-1, dtype=np.float32))

    def forward(self, x: Inputs, clues: Tensor) -> Tensor:
        nearness = x.about_bins[..., :1] ** clues.new_tensor([0, 0.3, 1])
        return self.network(x, clues @ self.hint, (clues @ self.nudge * nearness).sum(-1, True))

    def lessons(self, examples: Examples, rng: np.random.Generator) -> list[Tensor]:
        """The network's inputs for some bins of each example, then their clues and outcomes."""
        # In order, neighbouring windows can share the work on their covariates.
        examples = examples.take(np.lexsort([examples.windows.issue, examples.windows.series]))
        pieces = []
        for rows in chunks(examples.windows, BINS_AHEAD):
            windows, observed = examples.take(rows)
            ahead = rng.integers(windows.horizon, size=(len(windows), BINS_AHEAD))
            effects = Effects(windows)
            inputs, units = describe(windows, ahead, effects.look, root=True)
            # A whole number is smeared over the unit around it. Rounding undoes that.
            observed = observed + windows.whole[:, None] * rng.uniform(-0.5, 0.5, observed.shape)
            labels = units.of(np.take_along_axis(effects.take_out(observed), ahead, axis=1))
            labels[units.noise == 0] = torch.nan
            pieces.append([*inputs, self.clues(windows, ahead), labels])
        return [torch.cat(parts) for parts in zip(*pieces, strict=True)]

    def learn(
        self, lessons: list[Tensor], steps: int, batch_size: int, rate: float, freedom: float
    ) -> Iterator[int]:
        """Yield each step once taken. Adam is written out, as torch's optimisers load slowly."""
        parameters = [self.hint, self.nudge, *self.network.parameters()]
        weights = parameters_to_vector(parameters).detach()
        vector_to_parameters(weights, parameters)  # From here on they are views of `weights`.
        # The network's weights move at `freedom` times the rate. The clues' start from nothing.
        haste, (pull, power) = torch.full_like(weights, freedom), torch.zeros(2, len(weights))
        haste[: self.hint.numel() + self.nudge.numel()] = 20
        haste[: self.hint.numel()] = 3
        for step in range(1, steps + 1):
            rows = torch.randint(len(lessons[0]), (batch_size,))
            *tensors, clues, labels = (tensor.index_select(0, rows) for tensor in lessons)
            error = loss(self(Inputs(*tensors), clues), labels, Inputs(*tensors))
            slope = torch.cat([part.flatten() for part in torch.autograd.grad(error, parameters)])
            slope /= (slope.norm() / 0.1).clamp(min=1)
            pull.lerp_(slope, 0.1 / (1 - 0.9**step))
            power.lerp_(slope.square(), 0.001 / (1 - 0.999**step))
            pace = rate * min(step / 10, 1 - (step - 1) / steps)
            weights.addcdiv_(haste * pull, power.sqrt() + 1e-8, value=-pace)
            yield step


def _delay(encoder: Encoder, windows: Windows) -> int:
    """By how many bins a covariate's changes come before those of the series."""
    season = rhythm(windows.step.days)[0]
    past = np.arange(-season - 8 * LONGEST_DELAY, 0)
    values, columns = windows.bins(past)[..., None], encoder.at(windows, past, missing=np.nan)
    lag = season if np.isfinite(values).sum(axis=1).mean() > 3 * season else 1
    y, x = (np.nan_to_num(part[:, lag:] - part[:, :-lag]) for part in (values, columns))
    signs = np.sign(y)
    links = [(x[:, :-d] * signs[:, d:]).sum(axis=(0, 1)) for d in range(1, LONGEST_DELAY + 1)]
    return 1 + int(np.abs(links).sum(axis=1).argmax())
