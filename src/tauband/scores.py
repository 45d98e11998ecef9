"""Scores for quantile forecasts, as pure functions on arrays (chapters 2 and 4).

Arguments go `(observed, quantiles, levels)`, with levels on the last axis. NaN in `observed` is
a missing label: it scores NaN by itself and is left out of every average. A forecast that is not
finite is never left out, so it makes the average NaN. So does having no label at all.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tauband.levels import (
    check_levels,
    check_shapes,
    check_symmetric,
    interval,
    interval_levels,
    numbers,
    quantile_at,
    same_shape,
)

BLOCK_ROWS = 8192  # Few enough that a block's temporary arrays stay in the processor's cache.


def pinball_of_error(error: Any, levels: Any) -> Any:
    """The pinball formula, for NumPy and torch alike. `error` is outcome - quantile.

    A positive error costs `level` a unit, and a negative one `1 - level`.
    """
    loss = levels * error
    loss -= error.clip(None, 0)
    return loss


def check_forecast(
    observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike, dtype: type | None = float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arguments of a score, as arrays whose shapes fit together."""
    y, q = numbers(observed, "observed", dtype), numbers(quantiles, "quantiles", dtype)
    grid = check_levels(levels)
    check_shapes(y.shape, q.shape, len(grid))
    return y, q, grid


@np.errstate(invalid="ignore")
def pinball(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """The pinball loss of every quantile, in an array shaped like `quantiles`.

    >>> pinball(2.5, [1, 2, 3], [0.25, 0.5, 0.75]).tolist()
    [0.375, 0.25, 0.125]
    """
    y, q, grid = check_forecast(observed, quantiles, levels)
    return pinball_of_error(y[..., None] - q, grid)


def mean_pinball(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> float:
    """The pinball loss, averaged over levels and over the outcomes that are present.

    >>> mean_pinball([2.5, float("nan")], [[1, 2, 3], [7, 8, 9]], [0.25, 0.5, 0.75])
    0.25
    """
    return float(_pinball_by_level(observed, quantiles, levels).mean())


@np.errstate(invalid="ignore")
def _pinball_by_level(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """Each level's mean loss, added up block by block so that memory stays flat."""
    y, q, grid = check_forecast(observed, quantiles, levels, dtype=None)
    y, q = y.reshape(-1), q.reshape(-1, len(grid))
    total, missing = np.zeros(len(grid)), np.isnan(y)
    for start in range(0, len(y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        # The levels go first here, because NumPy is slow along a last axis as short as theirs.
        error = np.subtract(y[rows], q[rows].T, order="C", dtype=float)
        unlabelled = np.flatnonzero(missing[rows])
        error[:, unlabelled] = 0.0 * q[rows][unlabelled].T  # 0, unless a forecast is not finite
        # On either side of 0 the loss is a straight line, so each side can be added up first.
        net, gross = error.sum(axis=1), np.abs(error, out=error).sum(axis=1)
        total += pinball_of_error((net + [gross, -gross]) / 2, grid).sum(axis=0)
    return np.where(np.isfinite(total), total, np.nan) / np.count_nonzero(~missing)


def _labelled_mean(values: np.ndarray, observed: np.ndarray, *forecasts: np.ndarray) -> Any:
    """The mean of `values` over the outcomes that are present, by the rules at the top."""
    present = values[~np.isnan(observed)]
    if len(present) == 0 or not all(np.isfinite(forecast).all() for forecast in forecasts):
        return np.full(present.shape[1:], np.nan)
    return present.mean(axis=0)


@np.errstate(invalid="ignore", divide="ignore")
def q_risk(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """Per level, 2 * sum(pinball) / sum(|observed|). Its mean over levels is called WQL.

    It has no unit, and is not finite when every outcome is 0.

    >>> q_risk([10], [[6, 8, 13]], [0.1, 0.5, 0.9]).round(6).tolist()
    [0.08, 0.2, 0.06]
    """
    y = numbers(observed, "observed")
    return 2 * _pinball_by_level(y, quantiles, levels) / _labelled_mean(np.abs(y), y)


def median_mae(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> float:
    """The mean absolute error of the median. It is blind to every other level."""
    y, q, grid = check_forecast(observed, quantiles, levels)
    return float(_labelled_mean(np.abs(y - quantile_at(q, grid, 0.5)), y, q))


def interval_score(
    observed: ArrayLike, lower: ArrayLike, upper: ArrayLike, coverage: float
) -> np.ndarray:
    """The interval's width, plus 2 / (1 - coverage) for each unit by which the outcome misses.

    That is the pinball loss of the two bounds, added and divided by the share in one tail.

    >>> interval_score([10, 15], [6, 6], [13, 13], 0.8).round(6).tolist()
    [7.0, 27.0]
    """
    y, low, high = same_shape(observed=observed, lower=lower, upper=upper)
    levels = interval_levels(coverage)
    return pinball(y, np.stack([low, high], axis=-1), levels).sum(axis=-1) / levels[0]


def wis(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """The weighted interval score of each forecast: twice its mean pinball loss.

    The levels must hold the median and come in symmetric pairs.

    >>> wis([10], [[6, 8, 13]], [0.1, 0.5, 0.9]).round(6).tolist()
    [1.133333]
    """
    grid = check_levels(levels)
    check_symmetric(grid)
    return pinball(observed, quantiles, grid) @ np.full(len(grid), 2 / len(grid))


class WisParts(NamedTuple):
    """What WIS charges for: being wide, being too high and being too low."""

    dispersion: np.ndarray
    overprediction: np.ndarray
    underprediction: np.ndarray


@np.errstate(invalid="ignore")
def wis_parts(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> WisParts:
    """The three parts that add up to `wis`, each shaped like `observed`.

    >>> [round(float(part), 3) for part in wis_parts(10, [6, 8, 13], [0.1, 0.5, 0.9])]
    [0.467, 0.0, 0.667]
    """
    y, q, grid = check_forecast(observed, quantiles, levels)
    check_symmetric(grid)
    pairs, error = len(grid) // 2, y[..., None] - q
    widths = q[..., :pairs:-1] - q[..., :pairs]
    weights = np.append(np.ones(pairs), 0.5)  # From the outermost bound in to the median.
    parts = (
        widths @ grid[:pairs],
        np.maximum(-error[..., : pairs + 1], 0) @ weights,
        np.maximum(error[..., ::-1][..., : pairs + 1], 0) @ weights,
    )
    scored = np.isfinite(error).all(axis=-1)
    return WisParts(*(np.where(scored, 2 * part / len(grid), np.nan) for part in parts))


def coverage(observed: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of outcomes inside their interval. An outcome on a bound is inside.

    >>> coverage([0, 0, 1, 3], [0, 0, 0, 0], [0, 1, 1, 2])
    0.75
    """
    y, low, high = same_shape(observed=observed, lower=lower, upper=upper)
    return float(_labelled_mean((low <= y) & (y <= high), y, low, high))


@np.errstate(invalid="ignore")
def width(lower: ArrayLike, upper: ArrayLike) -> float:
    """The mean width of the intervals, in the outcome's unit. Read it beside `coverage`.

    A crossed interval counts the distance between its bounds, so it cannot cancel a wide one.
    """
    low, high = same_shape(lower=lower, upper=upper)
    return float(np.abs(high - low).sum() / low.size)


@np.errstate(invalid="ignore", divide="ignore")
def relative_sharpness(
    quantiles: ArrayLike, levels: ArrayLike, coverage: float = 0.8
) -> np.ndarray:
    """Each interval's width over the size of its median: NaN, undefined, where the median is 0.

    >>> relative_sharpness([[90, 100, 110], [0, 0, 1]], [0.1, 0.5, 0.9]).tolist()
    [0.2, nan]
    """
    lower, upper = interval(quantiles, levels, coverage)
    size = np.abs(quantile_at(quantiles, levels, 0.5))
    return np.where((size > 0) & np.isfinite(size), np.abs(upper - lower) / size, np.nan)


class HitRate(NamedTuple):
    """Per level, the share of outcomes under the quantile, without and with the ties."""

    below: np.ndarray
    at_or_below: np.ndarray


def hit_rate(observed: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> HitRate:
    """How often outcomes fall under each quantile. Right is `below <= level <= at_or_below`.

    >>> hit_rate([0, 1, 1, 3], [[1], [1], [1], [1]], [0.5])
    HitRate(below=array([0.25]), at_or_below=array([0.75]))
    """
    y, q, _ = check_forecast(observed, quantiles, levels)
    return HitRate(_labelled_mean(y[..., None] < q, y, q), _labelled_mean(y[..., None] <= q, y, q))
