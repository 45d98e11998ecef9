"""The default model as a forecaster: pretrained, and tuned where the history can support it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tauband.data.clock import check_steps
from tauband.data.windows import Examples, Windows
from tauband.forecasters import Progress
from tauband.forecasters.mlp.effects import Effects
from tauband.forecasters.mlp.moments import Inputs, chunks, describe
from tauband.forecasters.mlp.network import LEVELS, Network, loss
from tauband.forecasters.mlp.tuning import TunedCopy
from tauband.nn import seeded

# Fewer windows than this teach the network nothing new, unless they come with covariates.
FEWEST_WINDOWS, FEWEST_WITH_COVARIATES = 1500, 100
WINDOWS_A_STEP = 150  # Any faster, and the network learns the accidents of one history.
COVARIATE_STEPS = 80  # Their weights start from nothing, so they need this many on any history.
# The tuned copy's possible shares of the forecast, and how much better each must be than a half.
# One short period says little of the next, so only a clear difference counts.
HANDICAPS = {0.5: 1.0, 0.0: 1.03, 1.0: 1.1}


@dataclass
class MLPForecaster:
    """The model behind `model="mlp"`: the mean of twin networks that learnt from simulated series.

    `fit` tunes a copy of the second on your history for at most `steps` steps, or none if it is
    short or `steps` is 0. The copy takes that twin's half of the forecast, unless the
    early-stopping period clearly favours a `share` of 0 or 1.
    """

    seed: int = 0
    progress: Progress | None = None
    steps: int = 250
    batch_size: int = 128
    learning_rate: float = 7e-4
    most_windows: int = 16_000
    keeps_issue_times_apart = True  # No window is forecast from a later one.

    def fit(self, training: Examples, stopping: Examples, levels: np.ndarray) -> None:
        check_steps(batch_size=self.batch_size, most_windows=self.most_windows)
        self.levels, self.share = levels, 0.0
        self.tuned: TunedCopy | None = None
        count, has_covariates = len(training.windows), bool(training.windows.covariates)
        fewest = FEWEST_WITH_COVARIATES if has_covariates else FEWEST_WINDOWS
        with seeded(self.seed), torch.enable_grad():
            self.network, self.twin = Network.pretrained(0), Network.pretrained(1)
            if self.steps > 0 and count >= fewest and len(stopping.windows):
                wanted = max(count // WINDOWS_A_STEP, COVARIATE_STEPS * has_covariates)
                self._tune(training, stopping, min(self.steps, wanted))

    @torch.no_grad()
    def predict(self, windows: Windows) -> np.ndarray:
        quantiles = np.empty((len(windows), windows.horizon, len(self.levels)))
        for rows in chunks(windows, windows.horizon):
            some = windows.take(rows)
            ahead, effects = np.tile(np.arange(some.horizon), (len(some), 1)), Effects(some)
            inputs, units = describe(some, ahead, effects.look, root=True)
            in_units = self.network(inputs)
            if self.tuned is None:
                in_units.lerp_(self.twin(inputs), 0.5)
            else:
                in_units.lerp_(self.tuned(inputs, self.tuned.clues(some, ahead)), self.share)
            found = units.back(_at_levels(in_units.double(), np.r_[0.5, self.levels]))
            found = effects.put_back(found[..., 1:], found[..., :1], self.levels)
            constant = (units.noise == 0).numpy()  # A root and its square would not be exact.
            quantiles[rows] = np.where(constant[:, None, None], some.latest(1)[..., None], found)
        return quantiles

    def _tune(self, training: Examples, stopping: Examples, steps: int) -> None:
        rng = np.random.default_rng(self.seed)
        # The recent past is more like the future, so its windows are the likelier to be chosen.
        lateness = training.windows.issue / training.windows.issue.max()
        order = np.argsort(rng.exponential(size=len(lateness)) / np.exp(3 * lateness))
        # Each is seen twice, or more often where it takes a regression to prepare it.
        known = any(one.role == "known" for one in training.windows.covariates.values())
        chosen = order[: min(self.most_windows, steps * self.batch_size // (6 if known else 2))]
        tuned = TunedCopy(self.twin, training.windows)
        lessons = tuned.lessons(training.take(chosen), rng)
        freedom = min(len(training.windows) / (WINDOWS_A_STEP * steps), 1)
        for step in tuned.learn(lessons, steps, self.batch_size, self.learning_rate, freedom):
            if self.progress is not None:
                self.progress(step, steps)

        with torch.no_grad():
            *tensors, clues, labels = tuned.lessons(stopping.take(slice(1024)), rng)
            x = Inputs(*tensors)
            first, second, after = self.network(x), self.twin(x), tuned(x, clues)
            mixes = {0.0: first.lerp(second, 0.5), 0.5: first.lerp(after, 0.5), 1.0: after}
            losses = {share: loss(mix, labels, x, judge=first) for share, mix in mixes.items()}
        self.share = min(HANDICAPS, key=lambda share: HANDICAPS[share] * losses[share].item())
        self.tuned = tuned if self.share else None


def _at_levels(quantiles: Tensor, levels: np.ndarray) -> Tensor:
    """Quantiles at any levels, on straight lines in the log odds through the network's own.

    Beyond the outermost, that makes a tail which thins exponentially.
    """
    own, wanted = (np.log(grid / (1 - grid)) for grid in (LEVELS, levels))
    above = np.searchsorted(own, wanted).clip(1, len(own) - 1)
    share = torch.from_numpy((wanted - own[above - 1]) / (own[above] - own[above - 1]))
    return quantiles[..., above - 1].lerp(quantiles[..., above], share)
