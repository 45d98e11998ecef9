"""Did a series change, from one season to the next, when its covariates did?"""

import numpy as np

from tauband.forecasters.profile import fill, mean

# An effect multiplies the value plus an offset, which is given here in the series' own size.
# With a small offset it is a percentage, and with a large one a fixed amount.
OFFSETS = np.array([0.01, 0.2, 1000])
RIDGE = 0.1  # It holds back the slope of a column that is small, or that seldom varies.


@np.errstate(invalid="ignore", divide="ignore")
def regress(
    values: np.ndarray, columns: np.ndarray, season: int, within_day: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Per window, the offset that fits best, and with it the slope of each column."""
    offsets = fill(mean(np.abs(values)), 1).clip(1e-300)[:, None] * OFFSETS
    shifted = values[..., None] + offsets[:, None]  # [window, bin, offset]
    y, x, present = _changes(np.log(shifted), columns, season, within_day)
    errors = np.abs(y - x @ _least_squares(x, y))
    losses = np.einsum("wbo,wbo->wo", errors, fill(shifted[:, season:], 0))
    losses[(values < 0).any(axis=1), :-1] = np.inf  # A percentage needs a positive value.
    rows, best = np.arange(len(values)), losses.argmin(axis=1)
    y, errors = y[rows, :, best, None], errors[rows, :, best, None]

    # A storm or a strike must not set the slopes, so fit again with less heed to large errors.
    usual = errors.sum(axis=1, keepdims=True) / present[:, None, None]
    heed = np.sqrt(np.fmin(usual / errors, 1))
    slopes = _least_squares(heed * x, heed * y)
    trust = _trust(x, y[..., 0], (x @ slopes)[..., 0], present)
    return offsets[rows, best], trust[:, None] * slopes[..., 0]


def _least_squares(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.solve(x.mT @ x + RIDGE * np.eye(x.shape[-1]), x.mT @ y)


def _trust(x: np.ndarray, y: np.ndarray, fitted: np.ndarray, present: np.ndarray) -> np.ndarray:
    """How far a fit beats luck, which explains a little with each column, and more in a drift."""
    left = y - fitted
    echo = fill((left[:, 1:] * left[:, :-1]).sum(axis=1) / np.square(left).sum(axis=1), 0)
    sizes = np.linalg.eigvalsh(x.mT @ x)
    varying = (sizes / (sizes + RIDGE)).sum(axis=1)  # The columns that are free to fit.
    by_luck = 1.5 * varying * np.square(left).sum(axis=1) / (present - varying).clip(0)
    by_luck /= 1 - echo.clip(0, 0.9)
    return fill(1 - by_luck / np.square(fitted).sum(axis=1), 0).clip(0)


def _changes(
    logs: np.ndarray, columns: np.ndarray, season: int, within_day: bool
) -> tuple[np.ndarray, ...]:
    """The changes in both, with 0 where a value is missing, and how many are present."""
    # Compare with a season ago if that is about as close a likeness, and else with the last bin.
    # Within a day the last bin is too close to show a slow effect, so the bar is half a day ago.
    lags = season, max(season // 14 * within_day, 1)
    far, near = (np.abs(logs[:, lag:, -1] - logs[:, :-lag, -1]) for lag in lags)
    close = mean(far) < 1.5 * mean(near)
    seasonal = ((np.isfinite(far).sum(axis=1) > season) & close)[:, None, None]
    y, x = (
        part[:, season:] - np.where(seasonal, part[:, :-season], part[:, season - 1 : -1])
        for part in (logs, columns)
    )
    present = np.isfinite(y[..., -1:])
    y, x = np.where(np.isfinite(y), y, 0), x * present.astype(float)
    # The level drifts for reasons of its own, so most of the recent mean change is set aside.
    span = max(season // 4, 7)
    for part in (y, x):
        totals = part.cumsum(axis=1)
        totals[:, span:] -= totals[:, :-span].copy()
        part -= totals * (0.8 / span * present * seasonal)
    return y, x, present.sum(axis=(1, 2))
