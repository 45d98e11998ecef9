"""News from the other series. One quiet counter may be chance; if all are quiet, it is raining."""

import numpy as np

from tauband.data.windows import Windows
from tauband.forecasters.mlp.moments import rhythm
from tauband.forecasters.profile import fill, mean

MOST_PEERS, SEASONS = 16, 4
BLOCKS = np.array([0, 1, 2, 4, 8, 16])  # The latest bins are averaged between these ages.


def news(windows: Windows) -> np.ndarray:
    """How unusual the latest bins were, in this series and in all: `[window, 1, 2 * block]`."""
    peers = windows.peers(MOST_PEERS)
    issues, starts, counts = np.unique(peers.issue, return_index=True, return_counts=True)
    shared = np.add.reduceat(_surprises(peers), starts) / counts[:, None]
    return np.c_[_surprises(windows), shared[issues.searchsorted(windows.issue)]][:, None]


@np.errstate(invalid="ignore", divide="ignore")
def _surprises(windows: Windows) -> np.ndarray:
    """Each block's departure from earlier seasons, measured by how much those differ."""
    seasons_ago = rhythm(windows.step.days)[0] * np.arange(SEASONS + 1)
    values = windows.bins(-1 - np.arange(BLOCKS[-1])[None, :, None] - seasons_ago, local=True)
    now, earlier = values[..., 0], values[..., 1:]
    usual = mean(earlier)
    scatter = mean(mean(np.abs(earlier - usual[..., None])))
    surprises = fill(np.arcsinh((now - usual) / (2 * scatter[:, None])), 0).clip(-2, 2)
    return np.add.reduceat(surprises, BLOCKS[:-1], axis=1) / np.diff(BLOCKS)
