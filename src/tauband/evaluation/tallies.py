"""Means and shares over the groups of a forecast table, with error bars (chapter 5)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tauband import error_bars
from tauband.data.clock import DAY
from tauband.levels import check_fraction
from tauband.table import (
    LEVEL_NAME,
    TargetName,
    as_names,
    as_table,
    level_columns,
    local_time,
    require_columns,
)

OBSERVED = pl.col("observed")
# Groups that need no column of their own: they are read off the forecast bin's local clock.
PERIODS = {
    "day": lambda time: time.dt.date(),
    "week": lambda time: time.dt.truncate("1w").dt.date(),
    "month": lambda time: time.dt.truncate("1mo").dt.date(),
    "weekday": lambda time: time.dt.weekday(),
    "hour": lambda time: time.dt.hour(),
    "day_part": lambda time: time.dt.hour() // 6 * 6,
}


def _with_groups(table: pl.DataFrame, groups: list[str]) -> pl.DataFrame:
    """The table with a column for each group, including those that are periods."""
    for name in set(groups) & set(PERIODS) - set(table.columns):
        require_columns(table, ["timestamp"], f"Grouping by {name}")
        table = table.with_columns(PERIODS[name](local_time(table)).alias(name))
    require_columns(table, groups, "Grouping")
    return table


def scorable(frame: Any, by: str | Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """The table with float forecasts and null for a missing label, and the columns to group by."""
    table, groups = as_table(frame), as_names(by)
    require_columns(table, ["observed"], "A table to score")
    if table.is_empty():
        raise ValueError("A table to score needs forecasts; got no rows. Check your filters.")
    if "observed" in groups:
        raise ValueError(
            "Groups must be known at issue time; got 'observed', and split by its outcome even a "
            "perfect forecast looks wrong. Group by series, horizon or regime."
        )
    table = _with_groups(table, groups)
    for name in ("target", "model"):  # An average over two of these describes neither.
        if name in table.columns and name not in groups and table[name].n_unique() > 1:
            groups.insert(0, name)
    for name in ("observed", *level_columns(table)):
        if not table.schema[name].is_numeric() and table[name].is_not_null().any():
            raise ValueError(
                f"Column {name!r} must hold numbers; got {table.schema[name]}. Convert it first."
            )
    return table.with_columns(
        OBSERVED.cast(pl.Float64).fill_nan(None),
        pl.col(*level_columns(table)).cast(pl.Float64).fill_null(np.nan),
    ), groups


class Tallies:
    """Sums of `values` by group and day, and how much evidence each group holds.

    A row belongs to the day of its bin. Evidence comes in `stretches` of days, each as long as a
    forecast reaches ahead, or as the errors persist if that is longer.
    """

    def __init__(
        self, table: pl.DataFrame, by: list[str], values: Mapping[str, pl.Expr], counted: pl.Expr
    ) -> None:
        table = _with_groups(table, by)
        values = {"_rows": counted, **values, **_signs_of_error(table)}
        keys = {f"_key{place}": pl.col(name) for place, name in enumerate(by)}
        self._rows = table.lazy().select(**keys, **_days(table), **values)
        sums = self._rows.group_by(*keys, "_day").agg(pl.col(*values).sum(), pl.max("_lead"))
        found = sums.collect()
        self._groups = found[list(keys)].unique().sort(list(keys)) if by else pl.DataFrame()
        self.groups = dict(zip(by, self._groups, strict=True))
        # Groups and days are put in order along one line, on which the groups lie far apart.
        place = pl.col("_index").cast(pl.Int64) * 10**7 + pl.col("_day")
        self._all = self._numbered(found).with_columns(_place=place).sort("_place")
        self._daily = self._all.filter(pl.col("_rows") > 0)
        self.days = np.bincount(self._daily["_index"], minlength=max(len(self._groups), 1))
        self._counts, self.rows = self._daily["_rows"].to_numpy(), self.total("_rows")
        self._overlap, lasting = self._days_ahead(), np.ones(len(self.days))
        if "_rank" in values:
            errors = error_bars.surplus(self._daily["_rank"].to_numpy(), self._counts, self.days)
            lasting = error_bars.persistence(errors, self.days)
        self._reach = np.maximum(self._overlap, 2 * lasting - 1)
        self.stretches = np.maximum(self.days / np.maximum(self._overlap, lasting), self.days > 0)
        self._resampled: dict[str, error_bars.Resampled] = {}

    def issue_days(self) -> pl.Series:
        rows = self._rows.filter(pl.col("_rows") > 0).select(*self._groups.columns, "_issued")
        index = self._numbered(rows.unique().collect().drop_nulls("_issued"))["_index"]
        return pl.Series(np.bincount(index, minlength=len(self.days)))

    def total(self, name: str) -> np.ndarray:
        return np.bincount(self._all["_index"], self._all[name], len(self.days))

    def mean(self, name: str, confidence: float) -> error_bars.Estimate:
        totals = self._daily[name].to_numpy()
        return error_bars.mean_bar(totals, self._counts, self.days, confidence, self._reach)

    def share(self, name: str, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """A share, and the number of independent trials that it is worth."""
        found = self._resample(name)
        trials = error_bars.share_trials(found, confidence)
        if "_high" in self._daily.columns:  # A share that never varied takes the median's trials.
            usual = error_bars.share_trials(self._resample("_high"), confidence)
            trials = np.where(np.isnan(trials), usual, trials)
        # It takes a second forecast period to show how much periods differ.
        trials = np.where(self.days >= 2 * self._overlap, trials, np.nan)
        trials = np.minimum(np.fmax(trials, found.fewest), self.rows)
        return found.mean, np.where(self.days > 1, trials, np.nan)

    def _numbered(self, sums: pl.DataFrame) -> pl.DataFrame:
        """With each row's place among the groups."""
        if not self.groups:
            return sums.with_columns(_index=0)
        places = self._groups.with_row_index("_index")
        return sums.join(places, self._groups.columns, nulls_equal=True)

    def _resample(self, name: str) -> error_bars.Resampled:
        if name not in self._resampled:
            totals = self._daily[name].to_numpy()
            found = error_bars.resample(totals, self._counts, self.days, self._reach)
            self._resampled[name] = found
        return self._resampled[name]

    def _days_ahead(self) -> np.ndarray:
        """Per group, the most of its days that lie between an issue time and its bin."""
        index, place, lead = (
            self._daily[name].to_numpy() for name in ("_index", "_place", "_lead")
        )
        most = np.zeros_like(self.days)
        np.maximum.at(most, index, np.arange(len(place)) - np.searchsorted(place, place - lead))
        return most + 1


def _days(table: pl.DataFrame) -> dict[str, pl.Expr]:
    """Each row's day, the day of its issue, and the whole days from its issue to its last bin."""
    times = [local_time(table, name) for name in ("issue_time", "timestamp") if name in table]
    times = [time.dt.epoch("us") for time in times] or [pl.lit(0, pl.Int64)]
    issued, due = times[0], times[-1]
    names = table.get_column("target", default=pl.Series([])).unique().drop_nulls()
    totals = [target for name in names if (target := TargetName.parse(str(name)))]
    beyond = max(((total.sum_over - 1) * total.step.days for total in totals), default=0)
    return {
        "_day": (due // DAY).fill_null(0),
        "_issued": issued // DAY,
        "_lead": ((due - issued + round(beyond * DAY)) // DAY).clip(0).fill_null(0),
    }


def _signs_of_error(table: pl.DataFrame) -> dict[str, pl.Expr]:
    """How many quantiles an outcome exceeds, and whether it is above the middle one."""
    if not table.select(pl.selectors.matches(LEVEL_NAME)).width:
        return {}
    quantiles = [pl.col(name) for name in level_columns(table)]
    middle = (quantiles[len(quantiles) // 2] + quantiles[(len(quantiles) - 1) // 2]) / 2
    rank = pl.sum_horizontal(OBSERVED.gt(quantile) for quantile in quantiles)
    return {"_rank": rank, "_high": OBSERVED.gt(middle)}


def estimate(
    table: Any,
    by: str | Sequence[str] = (),
    *,
    means: Mapping[str, pl.Expr] | None = None,
    shares: Mapping[str, pl.Expr] | None = None,
    totals: Mapping[str, pl.Expr] | None = None,
    counted: pl.Expr | None = None,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """Per group, any `means` and `shares` with their error bars, and plain `totals`.

    Each is an expression with one value per row. Means and shares are taken over the rows where
    `counted` holds, by default those with a label, and must be null in the others. Without issue
    times, `issue_days` is null.
    """
    groups, means, shares, totals = as_names(by), means or {}, shares or {}, totals or {}
    check_fraction(confidence, "confidence")
    counted = OBSERVED.is_not_null() if counted is None else counted
    table = as_table(table)
    tallies = Tallies(table, groups, {**means, **shares, **totals}, counted)
    columns: dict[str, Any] = {name: tallies.total(name).astype(int) for name in totals}
    columns["issue_days"] = tallies.issue_days() if "issue_time" in table.columns else None
    columns["stretches"] = tallies.stretches.astype(int)
    for name in (*means, *shares):
        if name in means:
            found = tallies.mean(name, confidence)
        else:
            found = error_bars.binomial_bar(*tallies.share(name, confidence), confidence)
        columns |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
    if clash := set(groups) & set(columns):
        raise ValueError(f"A group cannot share a result's name; got {min(clash)!r}. Rename it.")
    return pl.DataFrame(tallies.groups | columns).cast({"issue_days": pl.Int64})


def row_pinball(table: pl.DataFrame) -> pl.Expr:
    """Each forecast's pinball loss, averaged over its levels; null where the label is missing."""
    columns = level_columns(table)
    errors = {level: OBSERVED - pl.col(name) for name, level in columns.items()}
    # Half the absolute error, tilted by the level: Polars runs this form twice as fast.
    losses = [error.abs() * 0.5 + error * (level - 0.5) for level, error in errors.items()]
    return pl.sum_horizontal(losses, ignore_nulls=False) / len(losses)
