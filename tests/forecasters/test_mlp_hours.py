"""The default model on simulated hours, in which a day's shape matters as much as its level."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tauband as tb
from tauband.data.panel import make_panel
from tauband.data.windows import windows_at
from tauband.forecasters.mlp import MLPForecaster
from tauband.forecasters.mlp.effects import Effects

MONDAY, HOURS = datetime(2023, 1, 2), np.arange(24)


def peak(hour, width):
    return np.exp(-0.5 * (((HOURS - hour + 12) % 24 - 12) / width) ** 2)


WORKDAY = 8 + 250 * peak(14, 4) + 500 * peak(8, 0.9) + 300 * peak(17, 1.2)
DAY_OFF = 8 + 220 * peak(14.5, 3) + 80 * peak(2, 1.5) * (HOURS < 12)


def street(days, off=()):
    """Expected counts, `[day, hour]`. The eve of a day off has a late night."""
    free = (np.arange(days) % 7 > 4) | np.isin(np.arange(days), off)
    eves = np.roll(free, -1)[:, None] * 100 * peak(23, 1.5) * (HOURS > 12)
    return np.where(free[:, None], DAY_OFF, WORKDAY) + eves


def history(expected, **columns):
    counts = np.random.default_rng(0).poisson(expected.ravel())
    times = [MONDAY + timedelta(hours=hour) for hour in range(len(counts))]
    columns = {name: np.ravel(values) for name, values in columns.items()}
    return pl.DataFrame({"series": "a", "timestamp": times, "value": counts, **columns})


def medians(table, day, hour=0, **options):
    """For the rest of a day, from the untuned network."""
    issue_time, model = MONDAY + timedelta(day, hours=hour), MLPForecaster(steps=0)
    found = tb.forecast(
        table, 24 - hour, issue_time=issue_time, model=model, calibrate=False, **options
    )
    return found["0.5"].to_numpy()


def test_a_holiday_that_nobody_announced_is_recognised_before_the_rush_hour():
    assert medians(history(street(60, off=[59])), 59, 6)[2] < 0.35 * WORKDAY[8]
    assert medians(history(street(60)), 59, 6)[2] == pytest.approx(WORKDAY[8], rel=0.1)


@pytest.mark.parametrize(
    ("name", "yes", "no"), [("holiday", 1, 0), ("IsHoliday", True, False), ("holiday", "Eid", "-")]
)
def test_a_covariate_that_marks_holidays_gives_them_the_shape_of_a_day_off(name, yes, no):
    off = [16, 38, 59]
    marks = np.where(np.isin(np.arange(60), off), yes, no).repeat(24)
    found = medians(history(street(60, off), **{name: marks}), 59, known=[name])
    assert np.abs(found - DAY_OFF).mean() < 0.2 * DAY_OFF.mean()


def test_a_shop_that_shuts_on_marked_holidays_is_forecast_to_sell_little():
    off = np.isin(np.arange(60), [16, 38, 59])
    table = history(street(60) * ~off[:, None], holiday=off.repeat(24))
    assert medians(table, 59, known=["holiday"]).sum() < 0.1 * WORKDAY.sum()


@pytest.mark.parametrize("marks", [np.arange(60) % 21 < 7, np.arange(60) % 20])
def test_school_breaks_and_other_columns_of_that_name_are_no_calendar(marks):
    panel = make_panel(history(street(60), holiday=marks.repeat(24)), known=["holiday"])
    windows = windows_at(panel, np.array([1000]), 10)
    assert windows.holiday_covariate is None and not windows.holidays(np.arange(-1000, 10)).any()


@pytest.mark.parametrize("hour", [3, 4, 5, 6])
def test_after_a_late_concert_the_interval_still_reaches_the_rush_hour(hour):
    expected = street(60)
    expected[59, :4] += [60, 70, 60, 30]
    issue_time, model = MONDAY + timedelta(59, hours=hour), MLPForecaster(steps=0)
    found = tb.forecast(history(expected), 9, issue_time=issue_time, model=model, calibrate=False)
    assert found["0.9"][8 - hour] > 0.9 * WORKDAY[8]


def rainy(days):
    rain = (np.random.default_rng(1).random((days, 8)) < 0.25).repeat(3, axis=1)
    rain[-1] = True
    return rain


def test_rain_may_matter_more_in_the_afternoon_than_in_the_morning():
    rain, share = rainy(120), 0.65 - 0.3 * np.cos(2 * np.pi * (HOURS - 18) / 24)
    table = history(street(120) * np.where(rain, share, 1), rain=rain)
    found = medians(table, 119, known=["rain"]) / WORKDAY
    assert found[[8, 17]] == pytest.approx(share[[8, 17]], abs=0.12)


def test_a_strike_on_a_rainy_day_is_not_blamed_on_the_rain():
    rain = rainy(36)
    rain[[9, 23]] = True
    expected = street(36) * np.where(rain, 0.8, 1)
    expected[[9, 23]] *= 0.05
    found = medians(history(expected, rain=rain), 35, known=["rain"])
    assert found.sum() / WORKDAY.sum() == pytest.approx(0.8, abs=0.08)


def test_windows_that_share_a_regression_get_what_each_would_get_alone():
    rain = rainy(60)
    panel = make_panel(history(street(60) * (1 - rain / 2), rain=rain), known=["rain"])
    windows = windows_at(panel, np.arange(1200, 1300, 7), 10)
    together = Effects(windows)
    assert 1 < len(set(together.shared)) < len(windows)
    for row in range(len(windows)):
        alone = Effects(windows.take(slice(row, row + 1)))
        np.testing.assert_allclose(alone.slopes[0], together.slopes[row], atol=1e-3)


def test_windows_can_be_moved_back_but_never_forward():
    windows = windows_at(make_panel(history(street(7))), np.array([50, 50, 50]), 3)
    assert windows.earlier([20, -20, 200]).issue.tolist() == [30, 50, 1]


@pytest.mark.parametrize("days", [4, 20, 45])
def test_a_covariate_is_found_in_hours_that_wander_and_have_no_season(days):
    steps, push = np.random.default_rng(0).normal(size=(2, 24 * days))
    push[-24:] = [2, -2] * 12
    table = history(np.ones(24 * days), push=push)
    table = table.with_columns(value=500 + steps.cumsum() + 3 * push)
    found = medians(table, days - 1, known=["push"])
    assert np.abs(np.diff(found)).mean() == pytest.approx(12, rel=0.15)


def test_an_effect_that_varies_widens_its_interval_and_a_steady_one_does_not():
    def width(variety):
        rain, showers = rainy(120), np.random.default_rng(2).normal(size=(120, 8)).repeat(3, axis=1)
        rain[-1] = HOURS >= 12
        table = history(street(120) * np.exp(rain * (variety * showers - 0.7)), rain=rain)
        options = {"issue_time": MONDAY + timedelta(119), "known": ["rain"], "calibrate": False}
        found = tb.forecast(table, 24, model=MLPForecaster(steps=0), **options)
        return np.log(found["0.9"] / found["0.1"]).to_numpy()[13:18].mean()

    assert width(0) < 0.35 and width(0.3) == pytest.approx(2 * 1.28 * 0.3, rel=0.35)
