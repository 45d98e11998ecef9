"""Did a series change, from one season to the next, when its covariates did?"""

from typing import NamedTuple

import numpy as np

from tauband.forecasters.profile import fill, mean

# An effect multiplies the value plus an offset, which is given here in the series' own size.
# With a small offset it is a percentage, and with a large one a fixed amount.
OFFSETS = np.array([0.01, 0.2, 1000])
RIDGE = 0.1  # It holds back the slope of a column that is small, or that seldom varies.
MEMORY = 2000  # In bins. Effects change as the years pass, so a bin this old counts for 1/e.
MOST_DOUBT = 0.3  # Some of the doubt is already in the noise that the network sees.


class Fit(NamedTuple):
    """A regression for each window. `doubt` is how far an effect varies, as a share of its size."""

    offset: np.ndarray
    slopes: np.ndarray
    doubt: np.ndarray


@np.errstate(invalid="ignore", divide="ignore")
def regress(values: np.ndarray, columns: np.ndarray, season: int, within_day: bool) -> Fit:
    """Per window, the offset that fits best, and with it the slope of each column."""
    offsets = fill(mean(np.abs(values)), 1).clip(1e-300)[:, None] * OFFSETS
    shifted = values[..., None] + offsets[:, None]  # [window, bin, offset]
    y, x, present = _changes(np.log(shifted), columns, season, within_day)
    squares = x.mT @ x
    errors = np.abs(y - x @ _least_squares(squares, x.mT @ y))
    losses = np.einsum("wbo,wbo->wo", errors, fill(shifted[:, season:], 0))
    losses[(values < 0).any(axis=1), :-1] = np.inf  # A percentage needs a positive value.
    rows, best = np.arange(len(values)), losses.argmin(axis=1)
    y, errors = y[rows, :, best, None], errors[rows, :, best, None]

    # A storm or a strike must not set the slopes, so fit again with less heed to large errors.
    usual = errors.sum(axis=1, keepdims=True) / present[:, None, None]
    age = np.arange(x.shape[1])[::-1, None]
    heeded = (x * (np.fmin(usual / errors, 1) * np.exp(-age / MEMORY))).mT
    slopes = _least_squares(heeded @ x, heeded @ y)
    fitted = (x @ slopes)[..., 0]
    left = y[..., 0] - fitted
    trust = _trust(squares, fitted, left, present)
    return Fit(offsets[rows, best], trust[:, None] * slopes[..., 0], _doubt(fitted, left, present))


def _least_squares(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
    return np.linalg.solve(squares + RIDGE * np.eye(squares.shape[-1]), products)


def _doubt(fitted: np.ndarray, left: np.ndarray, present: np.ndarray) -> np.ndarray:
    """How much larger the errors are where the effect is large, per unit of effect."""
    size, error = np.abs(fitted), np.abs(left)
    large, usual = size / size.sum(axis=1, keepdims=True), 1 / present[:, None]
    extra_error, extra_size = (
        (large * part).sum(axis=1) ** 2 - (usual * part).sum(axis=1) ** 2 for part in (error, size)
    )
    return np.sqrt(fill(extra_error / extra_size, 0).clip(0)).clip(max=MOST_DOUBT)


def _trust(
    squares: np.ndarray, fitted: np.ndarray, left: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """How far a fit beats luck, which explains a little with each column, and more in a drift."""
    echo = fill((left[:, 1:] * left[:, :-1]).sum(axis=1) / np.square(left).sum(axis=1), 0)
    sizes = np.linalg.eigvalsh(squares)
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
