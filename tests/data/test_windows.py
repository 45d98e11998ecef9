import dataclasses
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from tauband.data.panel import make_panel
from tauband.data.windows import windows_at

HOURS = pl.datetime_range(datetime(2024, 3, 1), datetime(2024, 5, 4), "1h", eager=True)
HISTORY = pl.DataFrame({"series": "a", "timestamp": HOURS, "value": range(len(HOURS))})
ROW = pl.int_range(pl.len())
FAR = np.arange(-3000, 3000)
ARGUMENTS = {
    "recent": [30],
    "latest": [30],
    "same_slot": [1, 3],
    "on_local_clock": [FAR],
    "past_days": [[-2, 0, 1], 5],
    **{name: [FAR] for name in ["targets", "dates", "clock", "holidays", "closed"]},
}


def all_that_shows(windows):
    """Every public attribute. A method that is not provided for here fails the test."""
    shown = {}
    for name in (name for name in dir(windows) if name[0] != "_" and name != "take"):
        found = getattr(windows, name)
        if name == "covariate":
            found = [found(column, FAR) for column in windows.covariates]
        elif name == "earlier":
            found = [found(bins).bins(FAR) for bins in (-500, 500)]
        elif name == "peers":
            found = found(2).bins(FAR)
        elif name == "bins":
            found = [found(FAR), found(FAR, local=True), found(np.tile(FAR, (len(windows), 2, 1)))]
        elif callable(found):
            found = found(*ARGUMENTS[name])
        shown[name] = found
    return shown


@pytest.mark.parametrize("seed", range(4))
def test_nothing_public_changes_with_the_future(seed):
    rng = np.random.default_rng(seed)
    (issue, horizon), sum_over = rng.integers([700, 1], [1400, 200]).tolist(), [1, 3, 1, 24][seed]
    past, announced = issue > ROW, issue + horizon + sum_over - 1 > ROW
    history = HISTORY.with_columns(
        pl.col("timestamp").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Madrid"),
        value=pl.when(pl.col("timestamp").dt.weekday() < 7, ROW % 37 > 0).then(ROW % 7),
        rain=ROW / 2,
        sky=pl.lit("dry"),
        event=pl.lit("none"),
    )
    changed = history.with_columns(
        pl.when(past).then("value").otherwise(pl.when(ROW % 24 > 5).then(-0.5)),
        pl.when(past).then("rain").otherwise(-1),
        pl.when(past).then("sky").otherwise(pl.lit("ash")),
        pl.when(announced).then("event").otherwise(pl.lit("a strike")),
    )
    one, other = (
        windows_at(panel, np.array([issue, 1500]), horizon).take(slice(1))
        for table in (history, changed)
        for panel in [make_panel(table, horizon, ["event"], (), sum_over, holidays="ES")]
    )
    np.testing.assert_equal(all_that_shows(one), all_that_shows(other))
    assert one.covariates["sky"] == ("past", ("dry",)) and one.closed(np.arange(168)).any()


def test_a_window_cannot_be_moved_later():
    windows = windows_at(make_panel(HISTORY), np.array([100]), horizon=2)
    with pytest.raises(TypeError):
        dataclasses.replace(windows, issue=np.array([200]))
    with pytest.raises(AttributeError):
        windows.issue = np.array([200])
    windows.issue[:] = 200
    assert windows.bins([-1]).item() == 99


def test_local_offsets_keep_the_clock_time_across_a_change():
    local = pl.col("timestamp").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Madrid")
    history = HISTORY.with_columns(local, value=local.dt.hour())
    noon = history["timestamp"].dt.replace_time_zone(None).index_of(datetime(2024, 3, 31, 12))
    windows = windows_at(make_panel(history), np.array([noon]), horizon=1)
    assert (windows.bins([-24]).item(), windows.bins([-24], local=True).item()) == (11, 12)
    assert windows.dates([0]).item() == datetime(2024, 3, 31, 12)


@pytest.mark.parametrize(
    ("step", "last", "expected"),
    [
        ("12h", date(2024, 4, 30), [0, 1, 1, 1, 1, 0]),  # 1 May, and Madrid's own 2 May.
        ("1d", date(2024, 4, 30), [1, 1, 0]),
        ("1mo", date(2024, 4, 1), [2, 0]),
    ],
)
def test_holidays_are_counted_in_each_bin(step, last, expected):
    times = pl.datetime_range(date(2023, 1, 1), last, step, eager=True)
    history = pl.DataFrame({"series": "a", "timestamp": times, "value": 1})
    for code, counts in (("es-md", expected), (None, [0] * len(expected))):
        windows = windows_at(make_panel(history, holidays=code), np.array([len(times)]), 1)
        assert windows.holidays(np.arange(len(expected))).tolist() == [counts]


@pytest.mark.parametrize("code", ["XX", "ES-XX", "utils", ""])
def test_an_unknown_calendar_is_refused(code):
    with pytest.raises(ValueError, match=f"got '{code}'. Write 'ES' or 'ES-MD'"):
        make_panel(HISTORY, holidays=code)


def test_a_quarter_stamped_at_its_end_starts_three_months_earlier():
    ends = [date(2023, 9, 30), date(2023, 12, 31)]
    panel = make_panel(pl.DataFrame({"series": "a", "timestamp": ends, "value": 1}))
    starts = windows_at(panel, np.array([2]), 1).dates([-40, -1, 0])
    assert starts.tolist() == [[datetime(2014, 1, 1), datetime(2023, 10, 1), datetime(2024, 1, 1)]]
