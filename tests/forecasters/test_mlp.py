"""The default model, on simulated histories whose right answers are known."""

import pickle
from datetime import date, datetime, timedelta
from io import BytesIO

import holidays
import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import tauband as tb
from pretraining.__main__ import pretrain
from tauband.forecasters.mlp import MLPForecaster
from tauband.forecasters.mlp.network import WEIGHTS, Network
from tauband.forecasters.mlp.special_days import _same_date, _same_easter, _same_weekday

pytestmark = pytest.mark.filterwarnings("ignore::tauband.CalibrationWarning")
LEVELS = [0.1, 0.5, 0.9]


def history(values, step="1d", start=datetime(2021, 1, 4), **columns):
    times = pl.select(pl.lit(start).dt.offset_by(pl.format(
        "{}" + step.lstrip("0123456789"), pl.int_range(len(values)) * int(step.rstrip("mhdwoy"))
    ))).to_series()  # fmt: skip
    return pl.DataFrame({"series": "a", "timestamp": times, "value": values, **columns})


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def next_quantiles(table, horizon, levels=LEVELS, **options):
    found = tb.forecast(table, horizon, levels=levels, calibrate=False, **options)
    return tb.to_arrays(found)[1]


def backtest_loss(table, horizon, test, **options):
    found = tb.backtest(table, horizon, test, horizon, levels=LEVELS, calibrate=False, **options)
    return tb.mean_pinball(*tb.to_arrays(found))


def floor(spread):
    """The loss of the true quantiles under normal noise."""
    return spread * norm.pdf(norm.ppf(LEVELS)).mean()


def test_the_weights_are_small_and_load_without_pickle():
    first, second = (path.read_bytes() for path in WEIGHTS)
    assert first != second and len(first + second) < 1_000_000
    for stored in (first, second):
        arrays = np.load(BytesIO(stored), allow_pickle=False)
        assert all(np.isfinite(array).all() for array in arrays.values())


def test_pretraining_is_seeded_and_writes_weights_of_the_shipped_shape(tmp_path):
    first, second, again = (pretrain(3, tmp_path / "made.npz", seed) for seed in (0, 1, 0))
    assert first == again != second and np.isfinite(first).all()
    with WEIGHTS[0].open("rb") as file, np.load(tmp_path / "made.npz") as made:
        assert {k: v.shape for k, v in made.items()} == {
            k: v.shape for k, v in np.load(file).items()
        }


@pytest.mark.parametrize(
    ("step", "season", "length", "horizon"),
    [("15m", 96, 2000, 20), ("1h", 24, 600, 30), ("8h", 21, 300, 9), ("1d", 7, 90, 30),
     ("1d", 365.25, 1100, 365), ("1w", 52.18, 170, 26), ("1mo", 12, 60, 18), ("3mo", 4, 16, 8)],
)  # fmt: skip
def test_a_season_and_a_trend_are_carried_on(step, season, length, horizon):
    time = np.arange(length + horizon)
    truth = 200 + 100 * time / length + 40 * np.sin(2 * np.pi * time / season)
    table = history((truth + 2 * noise(len(time)))[:length], step)
    quantiles = next_quantiles(table, horizon, model=MLPForecaster(steps=0))
    assert np.abs(quantiles[:, 1] - truth[length:]).mean() < 12
    assert tb.coverage(truth[length:], quantiles[:, 0], quantiles[:, 2]) > 0.6


def test_a_random_walk_widens_and_plain_noise_does_not():
    def growth(draws):
        widths = [np.ptp(next_quantiles(history(500 + values), 25), axis=1) for values in draws]
        return np.mean([width[-1] / width[0] for width in widths])

    draws = np.array([noise(400, seed) for seed in range(8)])
    assert growth(draws) < 1.3 and 3.5 < growth(draws.cumsum(axis=1)) < 6.5


def test_any_levels_come_in_order_and_near_the_truth():
    levels = [0.001, 0.025, 0.25, 0.5, 0.83, 0.975, 0.999]
    quantiles = next_quantiles(history(100 + 5 * noise(700)), 5, levels)
    assert (np.diff(quantiles) > 0).all()
    assert quantiles.mean(axis=0)[1:-1] == pytest.approx(norm.ppf(levels[1:-1], 100, 5), abs=2.5)


@pytest.mark.parametrize("scale", [1e-9, 1e12])
@pytest.mark.parametrize("level", [100, 0, -100])
def test_the_unit_of_a_series_makes_no_difference(scale, level):
    values = level + 5 * noise(100)
    expected = next_quantiles(history(values), 3)
    np.testing.assert_allclose(
        next_quantiles(history(values * scale), 3) / scale, expected, atol=0.01
    )


def test_a_product_that_sells_only_in_december_is_expected_again():
    table = history(50.0 + 3 * noise(1055).round())  # It ends on 24 November.
    table = table.with_columns(pl.col("value") * (pl.col("timestamp").dt.month() == 12))
    quantiles = next_quantiles(table, 30)
    assert quantiles[:4, 1].mean() < 5 and quantiles[-14:, 2].min() > 25


@pytest.mark.parametrize(
    ("day", "rule", "then"),
    [
        (
            "2024-12-25",
            lambda day: _same_date(day, np.array([12, 24])),
            ["2023-12-25", "2022-12-25"],
        ),
        (
            "2020-09-07",
            lambda day: _same_weekday(day)[0],
            ["2019-09-02", "2018-09-03", "2017-09-04"],
        ),
        (
            "2021-05-31",
            lambda day: _same_weekday(day)[1],
            ["2020-05-25", "2019-05-27", "2018-05-28"],
        ),
        ("2024-03-29", _same_easter, ["2023-04-07", "2022-04-15", "2021-04-02"]),
    ],
)
def test_kindred_days_are_found(day, rule, then):
    day = np.array([day], dtype="datetime64[D]")
    assert (day - rule(day)).astype(str).tolist() == then


@pytest.mark.parametrize(("days", "calendar"), [(150, "ES-MD"), (1085, None)])
def test_christmas_is_foreseen_from_a_calendar_or_from_past_years(days, calendar):
    dates = [date(2019, 12, 20) - timedelta(days - day) for day in range(days)]
    days_off = holidays.country_holidays("ES", subdiv="MD")
    truth = np.array([400 if day in days_off or day.weekday() > 4 else 1000 for day in dates])
    table = history(truth + 25 * noise(days), start=datetime(*dates[0].timetuple()[:3]))
    medians = next_quantiles(table, 9, holidays=calendar)[:, 1]
    assert medians[5] < 600  # Wednesday the 25th.
    assert medians[0] > 900  # Friday the 20th.


@pytest.mark.parametrize(("usual", "month", "first"), [(5, 12, 28), (50, 7, 10)])
def test_a_festival_on_fixed_dates_is_foreseen_from_past_years(usual, month, first):
    dates = pl.date_range(date(2021, 1, 4), date(2024, month, first + 3), eager=True)
    festive = (dates.dt.month() == month) & dates.dt.day().is_between(first, first + 3)
    sales = np.random.default_rng(0).poisson(np.where(festive, 300, usual))
    quantiles = next_quantiles(history(sales[:-10]), 10)
    assert (quantiles[:5, 1] < usual + 40).all() and (quantiles[6:, 1] > 150).all()
    assert (quantiles[6:, 2] > 280).all()


def test_a_shop_that_reopens_is_forecast_near_its_old_level():
    sales = (100 + 5 * noise(400)) * np.r_[np.ones(330), np.zeros(68), 1, 1]
    assert np.allclose(next_quantiles(history(sales), 5)[:, 1], 100, rtol=0.2)


@pytest.mark.parametrize("days", [100, 400])
@pytest.mark.parametrize("kind", ["percentage", "amount", "category", "closure"])
def test_a_known_covariate_is_used_even_on_a_short_history(kind, days):
    rng = np.random.default_rng(0)
    week, on, price = 100 + 60 * (np.arange(days) % 7 > 4), rng.random(days) < 0.2, noise(days, 1)
    truth, column = {
        "percentage": (week * (1 + on), on),
        "amount": (week - 150 + 20 * price, price),
        "category": (week * (1 - 0.5 * on), np.where(on, "rain", "dry")),
        "closure": (week * ~on, ~on),
    }[kind]
    table = history(truth + 3 * noise(days, 2) * (truth != 0), x=column)
    assert backtest_loss(table, 7, "42d", known=["x"]) < 1.8 * floor(3)


def test_a_category_that_is_new_is_named_and_gets_no_invented_effect():
    ads = [*np.random.default_rng(0).choice(["none", "tv"], 120, p=[0.8, 0.2]), "tv", "radio"]
    sales = np.r_[100 + 200 * (np.array(ads[:120]) == "tv") + 5 * noise(120), np.nan, np.nan]
    with pytest.warns(tb.HistoryWarning, match="new in 'ad': 'radio'"):
        found = next_quantiles(history(sales, ad=ads), 2, known=["ad"])
    assert np.allclose(found[:, 1], [300, 100], rtol=0.05)


def test_a_useless_covariate_does_little_harm():
    table = history(100 + 5 * noise(200), x=noise(200, 1).cumsum(), y=noise(200, 2))
    plain = backtest_loss(table.drop("x", "y"), 7, "70d")
    assert backtest_loss(table, 7, "70d", known=["x", "y"]) < 1.05 * plain


@pytest.mark.parametrize("known", [[], ["x"]])
def test_a_covariate_that_drifts_out_of_its_range_does_not_drag_the_forecast_along(known):
    day = np.arange(500)
    # Both rise while the model learns. Then the series levels off, and the covariate goes on.
    level, drifting = 100 + 300 * (day.clip(max=360) / 360) ** 2, 30 * (day / 500) ** 2
    week = 1 + 0.3 * np.sin(2 * np.pi * day / 7)
    table = history(level * week + 5 * noise(500), x=drifting + noise(500, 10))
    plain = backtest_loss(table.drop("x"), 14, "140d")
    assert backtest_loss(table, 14, "140d", known=known) < 1.25 * plain


def test_a_past_covariate_that_runs_ahead_is_used():
    leader = noise(903, 1)
    table = history(100 + 8 * leader[:-3] + 2 * noise(900), x=leader[3:])
    assert backtest_loss(table, 2, "100d") < 0.6 * floor(np.hypot(8, 2))


def test_a_short_history_is_not_tuned_on_and_a_long_one_keeps_none_of_its_values():
    short, long, reports = MLPForecaster(), MLPForecaster(steps=12), []
    tb.forecast(history(100 + noise(730)), 7, model=short)
    assert short.tuned is None and short.share == 0

    long.progress, sizes = lambda *report: reports.append(report), set()
    for length in (2500, 5000):
        tb.forecast(history(100 + noise(length), "1h"), 7, model=long, calibrate=False)
        kept = {**vars(long), "progress": None, "tuned": None}
        sizes.add(len(pickle.dumps(kept)) // 1000)
    assert reports == 2 * [(step, 12) for step in range(1, 13)] and len(sizes) == 1


def test_an_untuned_forecast_lies_halfway_between_the_twins():
    class OneTwin(MLPForecaster):
        def fit(self, *examples):
            super().fit(*examples)
            self.network = self.twin = Network.pretrained(self.seed)

    table = history(noise(200).cumsum() - 50)  # Negative values are never rooted.
    first, second = (next_quantiles(table, 7, model=OneTwin(seed)) for seed in (0, 1))
    assert not np.allclose(first, second, atol=1e-2)
    assert next_quantiles(table, 7) == pytest.approx((first + second) / 2, abs=1e-4)


def test_a_fitted_model_answers_about_the_history_that_it_is_shown():
    class Fitted(MLPForecaster):
        def fit(self, *examples):
            if not hasattr(self, "network"):
                super().fit(*examples)

    model, values = Fitted(steps=10), 11 + 0.5 * noise(2500)
    for scale in (1, 10):
        medians = next_quantiles(history(scale * values, "1h"), 3, model=model)[:, 1]
        assert medians == pytest.approx(11 * scale, rel=0.03)
