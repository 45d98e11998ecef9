"""Take out what the known covariates explain, so that it can be put back into the forecast.

Each window has a small regression of its own, on its own past.
"""

from statistics import NormalDist

import numpy as np

from tauband.data.windows import Windows
from tauband.forecasters.mlp.moments import rhythm
from tauband.forecasters.mlp.regression import regress
from tauband.forecasters.profile import fill, mean
from tauband.forecasters.seasonal import empirical_quantiles

MOST_BINS, MOST_CATEGORIES, LARGEST_SCORE = 9000, 40, 6


class Effects:
    """The effects of the known covariates on some windows. With none, it changes nothing."""

    def __init__(self, windows: Windows) -> None:
        self.windows = windows
        self.known = {
            name: one
            for name, one in windows.covariates.items()
            if one.role == "known" and name != windows.holiday_covariate
        }
        if not self.known:
            return
        self.season = season = rhythm(windows.step.days)[0]
        within_day = windows.step.days < 1
        # A few more hours hardly change a regression, so neighbouring windows share one.
        stride = 2 ** np.log2((windows.issue / 32).clip(1, season)).astype(int)
        earlier = windows.earlier(windows.issue % stride * within_day)
        keys = np.c_[earlier.series, earlier.issue]
        _, first, self.shared = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        earlier = earlier.take(first)

        past = np.arange(-min(max(8 * season, MOST_BINS), earlier.issue.max() + season), 0)
        self.usual_values = {
            name: (_scale if one.categories is None else _mode)(earlier.covariate(name, past))
            for name, one in self.known.items()
        }
        batches = np.array_split(np.arange(len(first)), len(first) * len(past) // 40_000 + 1)
        fits = [self._fit(earlier.take(rows), past, rows) for rows in batches if len(rows)]
        self.offset, self.slopes, self.doubt, self.usual = (
            np.concatenate(parts)[self.shared] for parts in zip(*fits, strict=True)
        )

    def look(self, offsets: np.ndarray) -> np.ndarray:
        """Past bins by the local clock, as they would have been without the effects."""
        windows = self.windows
        offsets = windows.on_local_clock(offsets)
        values = windows.bins(offsets)
        if windows.sum_over > 1:  # A closed time adds nothing to a total.
            values[windows.closed(offsets) & (offsets < 0)] = 0
        if not self.known:
            return values
        factors = self._factors(offsets)  # A day on which the shop was shut says nothing of demand.
        return np.where(factors < 0.15, np.nan, self._times(values, 1 / factors))

    def take_out(self, targets: np.ndarray) -> np.ndarray:
        """Targets, `[window, horizon]`, as the mean of their bins without the effects."""
        means = targets / self.windows.sum_over
        return self._times(means, 1 / self._factors_ahead()) if self.known else means

    def put_back(self, quantiles: np.ndarray, median: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The inverse of `take_out`, for quantiles: `[window, horizon, level]`.

        One shower empties the streets and the next does not, so a large effect widens the range.
        """
        if self.known:
            factors = self._factors_ahead()[..., None]
            lately = np.log(self._factors(np.arange(-self.season, 0))).mean(axis=1)
            unsure = np.abs(np.log(factors) - lately[:, None, None]) * self.doubt[:, None, None]
            scores = np.array([NormalDist().inv_cdf(level) for level in levels])
            extra = self._times(median, np.exp(unsure * scores)) - median
            quantiles = median + np.sign(scores) * np.hypot(quantiles - median, extra)
            quantiles = self._times(quantiles, factors)
        return quantiles * self.windows.sum_over

    def _fit(self, windows: Windows, past: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The regressions of a few windows, as many would fill the memory, and the usual effect."""
        values, columns = windows.bins(past), self._columns(windows, past, rows)
        fit = regress(values, np.moveaxis(columns, 0, -1), self.season, windows.step.days < 1)
        return *fit, fill(mean(np.where(np.isnan(values), np.nan, _dot(columns, fit.slopes))), 0)

    def _columns(self, windows: Windows, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The covariates as numbers, `[column, window, ...]`, by these `rows` of `usual_values`."""
        now, hour = self._numbers(windows, offsets, rows), max(windows.step.count("1h"), 1)
        if windows.step.days >= 1:
            return now
        # Within a day an effect lingers: the streets stay empty for a while after rain.
        lately = np.add(*(self._numbers(windows, offsets - lag * hour, rows) for lag in (1, 2))) / 2
        # Rain puts off an outing more than the way to work, so the hour and the day matter too.
        time, weekday = windows.clock(offsets)
        when = [np.sin(2 * np.pi * time), np.cos(2 * np.pi * time), (weekday >= 5) - 2 / 7]
        # These columns are small, so that it takes a long history to give them a say.
        varying = [now * (0.05 * one).astype(now.dtype) for one in when]
        return np.concatenate([now, lately, *varying])

    def _numbers(self, windows: Windows, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        columns = []
        for name, covariate in self.known.items():
            values = windows.covariate(name, offsets)
            usual = [_shaped(part[rows], values) for part in self.usual_values[name]]
            if covariate.categories is not None:
                # Effects are measured from the commonest category, so a new one counts as that.
                codes = range(min(len(covariate.categories), MOST_CATEGORIES))
                columns += [(values != usual[0]) & (values == code) for code in codes]
            else:  # Two more columns let the effect bend, where it is low and where it is high.
                score = fill((values - usual[0]) / usual[1], 0).clip(-LARGEST_SCORE, LARGEST_SCORE)
                columns += [score, np.abs(score + 0.7), np.abs(score - 0.7)]
            columns.append(np.isnan(values))
        return np.stack(columns, dtype=np.float32)

    def _factors(self, offsets: np.ndarray) -> np.ndarray:
        effect = _dot(self._columns(self.windows, offsets, self.shared), self.slopes).astype(float)
        return np.exp((effect - _shaped(self.usual, effect)).clip(-6, 6))

    def _factors_ahead(self) -> np.ndarray:
        horizon, span = self.windows.horizon, self.windows.sum_over
        factors = self._factors(np.arange(horizon + span - 1))
        return np.lib.stride_tricks.sliding_window_view(factors, span, axis=1).mean(axis=-1)

    def _times(self, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return values + (values + _shaped(self.offset, values)) * (factors - 1)


def _scale(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Per window, a centre and a spread that one typo cannot set."""
    low, high = np.split(empirical_quantiles(values, [0.02, 0.98]), 2, axis=-1)
    usual = np.where(low < high, values.clip(low, high), values)  # A rare event is all extremes.
    centre = mean(usual)
    spread = np.sqrt(mean((usual - centre[:, None]) ** 2))
    return centre, np.where(spread > 1e-9 * np.abs(centre), spread, np.inf)


def _mode(codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Per window, the commonest code."""
    counts = (np.bincount(row[row >= 0].astype(int), minlength=1) for row in codes)
    return (np.array([row.argmax() for row in counts]),)


def _dot(columns: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return np.einsum("cw...,wc->w...", columns, slopes.astype(columns.dtype))


def _shaped(per_window: np.ndarray, like: np.ndarray) -> np.ndarray:
    return per_window.reshape(-1, *[1] * (like.ndim - 1))
