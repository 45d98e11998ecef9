"""The default model's network, which decides how far to trust simple guesses (chapter 5)."""

import numpy as np
import torch
from torch import Tensor, nn

from tauband.forecasters.features import Features
from tauband.nn.heads import MedianHead

BLENDS = 4
SCORING_WIDTH = 12  # Narrow, since every past day of every window goes through it.


class BlendingNetwork(nn.Module):
    """Two perceptrons and a head.

    The first scores each past day by its likeness to today, and the scores weigh those days into
    a few more guesses. The second sets a weight on every guess. The weighted sum moves the
    median, and `MedianHead` puts the other quantiles at positive distances around it.
    """

    def __init__(self, example: Features, horizon: int, levels: np.ndarray, hidden: int) -> None:
        super().__init__()
        signs, sequel, guesses, setting, context = (tensor.shape[-1] for tensor in example)
        guesses, leads = guesses + BLENDS, (sequel - horizon) * BLENDS
        self.score = nn.Sequential(
            nn.Linear(signs, SCORING_WIDTH),
            nn.ReLU(True),
            nn.Linear(SCORING_WIDTH, BLENDS, bias=False),
        )
        self.per_bin = nn.Linear(guesses + setting, hidden)
        self.per_window = nn.Linear(context + leads, hidden)
        self.body = nn.Sequential(nn.ReLU(True), nn.Linear(hidden, hidden), nn.ReLU(True))
        self.trust = nn.Linear(hidden, guesses)
        self.trust_leads = nn.Linear(hidden, leads)
        self.head = MedianHead(hidden, 1, levels)
        # Training starts from the profile itself, with quantiles about a spread either side.
        for parameter in (*self.trust.parameters(), *self.trust_leads.parameters()):
            nn.init.zeros_(parameter)
        nn.init.constant_(self.head.linear.bias, np.log(np.expm1(2.8 / len(levels))))
        nn.init.zeros_(self.head.linear.bias[0])  # The head's first raw output is the median.

    def forward(
        self, likeness: Tensor, sequels: Tensor, guesses: Tensor, setting: Tensor, context: Tensor
    ) -> Tensor:
        blends = (3 * self.score(likeness)).mT.softmax(dim=-1) @ sequels
        horizon = guesses.shape[1]
        guesses = torch.cat([guesses, blends[..., :horizon].mT], dim=-1)
        leads = blends[..., horizon:].flatten(1)

        per_bin = self.per_bin(torch.cat([_squash(guesses), setting], dim=-1))
        per_window = self.per_window(torch.cat([_squash(leads), context], dim=-1))
        hidden = self.body(per_bin.add_(per_window[:, None]))
        move = (self.trust(hidden) * guesses).sum(dim=-1, keepdim=True)
        move = move + self.trust_leads(hidden) @ leads[..., None]
        # The small factor makes the weights change slowly, which curbs overfitting.
        return self.head(hidden).squeeze(-2) + 0.1 * move


def _squash(guesses: Tensor) -> Tensor:
    """Keep an unheard-of guess from driving the weights somewhere that training never went."""
    return (guesses / 4).clamp(-1, 1)
