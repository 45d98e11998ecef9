"""The default model on several simulated series, which may or may not share their weather."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import tauband as tb
from tauband.data.panel import make_panel
from tauband.data.windows import windows_at
from tauband.forecasters.mlp import tuning
from tauband.forecasters.mlp.peers import news

pytestmark = pytest.mark.filterwarnings("ignore::tauband.CalibrationWarning")
HOURS = 24 * 70


def counters(count, shared=True):
    """Noisy values, `[series, hour]`, that each follow spells of good and bad weather."""
    rng = np.random.default_rng(0)
    spells = lfilter([1], [1, -0.9], rng.normal(size=(1 if shared else count, HOURS)))
    day = 40 * np.sin(2 * np.pi * np.arange(HOURS) / 24)
    return 200 + day + 4 * spells + rng.normal(0, 12, (count, HOURS))


def history(values):
    times = [datetime(2023, 1, 2) + timedelta(hours=hour) for hour in range(values.shape[1])]
    return pl.concat(
        pl.DataFrame({"series": f"s{number:02}", "timestamp": times, "value": row})
        for number, row in enumerate(values)
    ).drop_nans()


def news_at(values, issues):
    return news(windows_at(make_panel(history(values)), np.array(issues), 1))


def test_series_that_share_their_weather_help_each_other(monkeypatch):
    def loss():
        found = tb.backtest(history(counters(12)), 2, "7d", 2, calibrate=False)
        return tb.mean_pinball(*tb.to_arrays(found))

    together = loss()
    monkeypatch.setattr(tuning, "news", lambda windows: 0 * news(windows))
    assert together < 0.98 * loss()


def test_a_shock_in_one_series_hardly_moves_an_unrelated_one():
    calm, shocked = counters(2, shared=False), counters(2, shared=False)
    shocked[0, -30:] += 400
    before, after = (
        tb.forecast(history(values), 6).filter(series="s01")["0.5"].to_numpy()
        for values in (calm, shocked)
    )
    assert after == pytest.approx(before, abs=2)  # The noise is 12.


def test_news_depends_neither_on_the_future_nor_on_the_other_windows_asked_about():
    values = counters(40)
    values[30:, :1200] = np.nan  # These series begin later.
    changed = values[:30].copy()
    changed[:, 1000:] = 7
    assert np.array_equal(news_at(values, [1000, 1500])[:30], news_at(changed, [1000]))


def test_news_has_no_unit_and_survives_constant_and_silent_series():
    values = counters(4)
    values[2], values[3, 900:1010] = 5, np.nan
    found = news_at(values, [1, 1000])
    assert np.isfinite(found).all() and found.any()
    assert found == pytest.approx(news_at(values * [[1e6], [0.25], [1], [1]] - 64, [1, 1000]))


@pytest.mark.parametrize(("count", "expected"), [(3, [0, 1, 2]), (4, [0, 1, 2, 3]), (9, [2, 5, 8])])
def test_peers_are_spread_over_the_current_series(count, expected):
    windows = windows_at(make_panel(history(counters(count))), np.array([50, 90]), 1)
    peers = windows.take(np.array([-1, 0, 0])).peers(4)
    assert peers.series.tolist() == 2 * expected
    assert peers.issue.tolist() == np.repeat([50, 90], len(expected)).tolist()
