"""How a run calibrates its forecasts, and keeps them within their bounds (chapter 6)."""

import numpy as np

from tauband.calibration import calibrate_online, uncrossed
from tauband.data.windows import Windows
from tauband.levels import check_finite

CALIBRATION_STEP = 0.12  # In interval widths, for the outer levels. The groupings share it.
BLOCK_QUANTILES = 4_000_000


def bounds(windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the least and the most that a quantile may be, by its series' past."""
    floor = np.where(windows.never_negative, 0, -np.inf)
    ceiling = np.where(windows.zero_to_one, windows.sum_over, np.inf)
    return floor.repeat(windows.horizon), ceiling.repeat(windows.horizon)


def calibrated(
    windows: Windows, quantiles: np.ndarray, levels: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """Calibrated `quantiles`, written over the old. There is a row per window and horizon."""
    check_finite(quantiles, "The model's quantiles")
    quantiles = uncrossed(quantiles, levels)
    # No series learns from another, so a few at a time give the same result in little memory.
    block = windows.series % (quantiles.size // BLOCK_QUANTILES + 1)
    for number in np.unique(block):
        some, rows = windows.take(block == number), np.repeat(block == number, windows.horizon)
        issue, groups = some.issue[:, None] + np.zeros(some.horizon, dtype=int), _groups(some)
        floor, ceiling = bounds(some)
        quantiles[rows] = calibrate_online(
            observed[rows],
            quantiles[rows],
            levels,
            issued_at=issue.ravel(),
            known_at=(issue + np.arange(some.horizon) + some.sum_over).ravel(),
            groups=groups,
            step=np.broadcast_to(_steps(some, levels) / len(groups), (issue.size, len(levels))),
            whole=some.whole.repeat(some.horizon),
            floor=floor,
            ceiling=ceiling,
        )
    return quantiles


def _groups(windows: Windows) -> list[np.ndarray]:
    """Each series as a whole, and by horizon, by quarter of the day and by any known category."""
    ahead = np.arange(windows.horizon)
    doublings = np.ceil(np.log2(ahead + 1))  # The horizons 1, 2, 3 to 4, 5 to 8 and so on.
    splits = [0 * ahead, doublings, np.floor(4 * windows.clock(ahead)[0])]
    splits += [
        np.nan_to_num(windows.covariate(name, ahead) + 1)
        for name, covariate in windows.covariates.items()
        if covariate.role == "known" and covariate.categories is not None
    ]
    return [(windows.series[:, None] * (split.max() + 1) + split).ravel() for split in splits]


def _steps(windows: Windows, levels: np.ndarray) -> np.ndarray:
    """Each level's step, which is smaller wherever chasing noise would add more loss."""
    # A step is shared by the outcomes within a forecast's reach. Totals that overlap count as one.
    evidence = min((1 + (windows.horizon - 1) / windows.sum_over) / 10, 1)
    steadiness = np.minimum(0.1 * 0.9 / (levels * (1 - levels)), 1) ** 1.5  # Middle hits are noisy.
    return CALIBRATION_STEP * evidence * steadiness
