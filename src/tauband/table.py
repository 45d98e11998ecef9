"""The forecast table: a Polars frame with one row per forecast and one column per level.

Its columns are `series`, `issue_time`, `timestamp`, `horizon`, `observed`, optionally `model`,
`target` and anything else to group by, and the levels, named `0.1`, `0.25`, `0.975`.
"""

import re
from collections.abc import Iterable
from datetime import timedelta
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tauband.arrays import check_shapes
from tauband.levels import check_levels, check_quantiles, interval, iqr, quantile_at

HOUR = timedelta(hours=1)
LEVEL_NAME = r"^0?\.\d+$"


def as_table(frame: Any) -> pl.DataFrame:
    """A Polars frame from a Polars or a pandas one."""
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise ValueError(
            f"A table must be a Polars or pandas DataFrame; got {type(frame).__name__}. "
            "Read a file with tauband.data.files first."
        )
    frame = frame.reset_index(drop=not any(frame.index.names))
    for name, column in list(frame.items()):
        if str(column.dtype).startswith("period"):
            frame[name] = column.dt.to_timestamp()
        elif _has_bare_offsets(column):
            utc = import_module("pandas").to_datetime(column, utc=True)
            if name == "timestamp" or "utc_offset" not in frame:
                frame["utc_offset"] = column.map(lambda time: time.utcoffset(), na_action="ignore")
            frame[name] = utc
    return pl.from_pandas(frame)


def _has_bare_offsets(column: Any) -> bool:
    """Polars would give a mix of UTC offsets the first one's clock, and has no zone for +05:30."""
    zone = getattr(next(iter(column.head(1)), None), "tzinfo", None)
    if zone is None:
        return False
    return column.dtype == object or bool((zone.utcoffset(None) or HOUR) % HOUR)


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One column's name, or several, as a list without repeats."""
    return (
        [names] if isinstance(names, str) else list(dict.fromkeys(() if names is None else names))
    )


def require_columns(table: pl.DataFrame, names: Iterable[str], what: str = "The table") -> None:
    """Refuse a table that lacks one of these columns."""
    for name in names:
        if name not in table.columns:
            raise ValueError(
                f"{what} needs a column {name!r}; got {', '.join(map(repr, table.columns))}. "
                "Add it, or check the spelling."
            )


def level_name(level: float) -> str:
    """The name of a level's column.

    >>> level_name(0.1 + 0.2)
    '0.3'
    """
    return np.format_float_positional(round(float(level), 7))


def level_columns(table: Any) -> dict[str, float]:
    """The level of each quantile column, by name, in rising order of level."""
    columns = as_table(table).columns
    found = sorted((float(name), name) for name in columns if re.fullmatch(LEVEL_NAME, name))
    if not found:
        raise ValueError(
            f"A forecast table needs a column per level, named like '0.1'; got {columns}. "
            "Rename the quantile columns."
        )
    check_levels([level for level, _ in found])
    return {name: level for level, name in found}


def to_arrays(table: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`(observed, quantiles, levels)`, ready for any score: `tb.wis(*tb.to_arrays(table))`."""
    table = as_table(table)
    columns = level_columns(table)
    observed = table.get_column("observed", default=pl.Series([None]).new_from_index(0, len(table)))
    return (
        observed.cast(pl.Float64).to_numpy(),
        table.select(pl.col(*columns).cast(pl.Float64)).to_numpy(),
        np.array(list(columns.values())),
    )


def with_quantiles(table: Any, quantiles: ArrayLike, levels: ArrayLike) -> pl.DataFrame:
    """The table with these quantiles, one row each, in place of any that it had."""
    table = as_table(table)
    values, grid = check_quantiles(quantiles, levels)
    check_shapes((len(table),), values.shape, len(grid))
    return table.drop(pl.selectors.matches(LEVEL_NAME)).with_columns(
        pl.Series(level_name(level), values[:, index]) for index, level in enumerate(grid)
    )


def with_median(table: Any) -> pl.DataFrame:
    """The table with a `median` column."""
    return as_table(table).with_columns(median=quantile_at(*to_arrays(table)[1:], 0.5))


def with_interval(table: Any, coverage: float = 0.8, *, interpolate: bool = False) -> pl.DataFrame:
    """The table with the `lower` and `upper` bound of a central interval.

    >>> with_interval(pl.DataFrame({"0.1": [6], "0.5": [8], "0.9": [13]})).row(0)
    (6, 8, 13, 6.0, 13.0)
    """
    lower, upper = interval(*to_arrays(table)[1:], coverage, interpolate=interpolate)
    return as_table(table).with_columns(lower=lower, upper=upper)


def with_iqr(table: Any, *, interpolate: bool = False) -> pl.DataFrame:
    """The table with its interquartile range, `iqr`. On deciles it needs `interpolate=True`."""
    return as_table(table).with_columns(iqr=iqr(*to_arrays(table)[1:], interpolate=interpolate))


def local_time(table: pl.DataFrame, column: str = "timestamp") -> pl.Expr:
    """A time column as the local clock shows it, whether it has a zone, a `utc_offset` or none."""
    kind = table.schema[column]
    if kind == pl.Date:
        return pl.col(column).cast(pl.Datetime("us"))
    if kind != pl.Datetime:
        raise ValueError(
            f"{column!r} must hold dates or times; got {kind}. Parse it, for instance with "
            f"pl.col({column!r}).str.to_datetime()."
        )
    if "utc_offset" not in table.columns:
        return pl.col(column).dt.replace_time_zone(None)
    return pl.col(column).dt.convert_time_zone("UTC").dt.replace_time_zone(None) + pl.col(
        "utc_offset"
    )


def check_unique(table: pl.DataFrame, keys: list[str], what: str, advice: str = "") -> None:
    """Refuse a table in which two rows share their keys."""
    rows = table.select(keys)
    # Hashes are quick to count, and distinct hashes prove that the rows are distinct.
    if rows.hash_rows().n_unique() < len(rows) and len(twice := rows.filter(rows.is_duplicated())):
        raise ValueError(
            f"{what} must have one row per {' and '.join(keys)}; got a duplicate of "
            f"{', '.join(map(str, twice.row(0)))}. {advice or 'Remove or combine the duplicates.'}"
        )
