"""The default model on simulated histories in which part of the week changes for good."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch

import tauband as tb
from tauband.forecasters.mlp import MLPForecaster
from tauband.forecasters.mlp.moves import _change_of_habit

MONDAY, HOURS = datetime(2022, 1, 3), np.arange(24)


def next_quantiles(expected, horizon, hours=24, start=MONDAY):
    counts = np.random.default_rng(0).poisson(np.ravel(expected))
    times = [start + timedelta(hours=hours * number) for number in range(len(counts))]
    table = pl.DataFrame({"series": "a", "timestamp": times, "value": counts})
    options = {"levels": [0.1, 0.5, 0.9], "model": MLPForecaster(steps=0), "calibrate": False}
    return tb.to_arrays(tb.forecast(table, horizon, **options))[1]


def shop(days):
    return np.tile(100.0 * (HOURS >= 9) * (HOURS < 18), (days, 1))


def test_longer_opening_hours_are_adopted_within_a_week():
    expected = shop(59)
    expected[-7:, 18:21] = 50
    assert next_quantiles(expected, 24, hours=1)[18:21, 1] == pytest.approx(50, abs=15)


def test_one_late_opening_is_not_taken_for_a_habit():
    expected = shop(59)
    expected[-1, 18:21] = 50
    assert (next_quantiles(expected, 24, hours=1)[18:21, 1] < 25).all()


def test_a_new_rush_hour_is_adopted_within_a_week():
    expected = shop(59) + 20
    expected[-7:, 7] = 220
    assert next_quantiles(expected, 24, hours=1)[7, 1] == pytest.approx(220, rel=0.15)


@pytest.mark.parametrize(("weekday", "before", "after"), [(6, 0, 80), (0, 100, 0), (2, 100, 200)])
def test_a_weekday_that_has_changed_for_four_weeks_stays_changed(weekday, before, after):
    expected = np.full((60, 7), 100)
    expected[:, weekday] = [before] * 56 + [after] * 4
    medians = next_quantiles(expected, 7)[:, 1]
    assert medians[weekday] == pytest.approx(after, abs=20)
    assert np.delete(medians, weekday) == pytest.approx(100, rel=0.1)


def test_a_quiet_christmas_is_foreseen_though_it_twice_fell_on_a_weekend():
    dates = np.arange("2021-01-04", "2024-12-20", dtype="datetime64[D]")
    expected = np.where(np.char.endswith(dates.astype(str), "12-25"), 10, 100)
    assert next_quantiles(expected, 7, start=datetime(2021, 1, 4))[5, 1] < 40


def test_a_change_of_habit_is_placed_where_it_happened():
    rng = np.random.default_rng(0)
    ages = rng.integers(1, 9, 200)
    seen = np.arange(14) < rng.integers(10, 15, (200, 1))
    latest = (rng.normal(size=(200, 14)) + 20 * (np.arange(14) < ages[:, None])) * seen
    chance, evidence, _ = _change_of_habit(torch.tensor(latest), torch.tensor(seen * 1.0))
    assert (chance.argmax(-1) + 1).tolist() == ages.tolist() and evidence.min() > 10


def test_one_open_sunday_is_not_taken_for_a_habit():
    expected = np.tile([100] * 6 + [0], (60, 1))
    expected[-1, 6] = 80
    assert next_quantiles(expected, 7)[6, 1] < 20


@pytest.mark.parametrize("after", [100, 300, 3000])
@pytest.mark.parametrize(
    ("hours", "length", "since"), [(1, 2000, 72), (24, 730, 14), (24, 730, 28), (168, 200, 4),
                                   (168, 200, 6), (168, 200, 9)],
)  # fmt: skip
def test_a_new_level_is_taken_neither_for_a_habit_nor_for_an_outage(hours, length, since, after):
    expected = [1000] * (length - since) + [after] * since
    assert next_quantiles(expected, 12, hours)[:, 1] == pytest.approx(after, rel=0.35)
