"""Match forecasts with outcomes or with other forecasts, and refuse a mismatch (chapter 1)."""

import re
from typing import Any

import polars as pl

from tauband.table import as_table, check_unique, require_columns

# How `Target.name` reads, as in "count over 30m" or "count over 16 x 30m".
TARGET_NAME = re.compile(r"(?P<unit>\w+) over (?:(?P<bins>\d+) x )?(?P<step>\d+[wdhms])")


def check_same_target(one: pl.DataFrame, other: pl.DataFrame) -> None:
    """Refuse to pair two tables that declare different targets (chapter 1)."""
    if "target" in one.columns and "target" in other.columns:
        ours, theirs = (set(table["target"].drop_nulls().unique()) for table in (one, other))
        if not ours <= theirs:
            raise ValueError(
                f"A forecast is scored only on its own target; got a forecast of "
                f"{min(ours - theirs)!r} against {', '.join(map(repr, sorted(theirs)))}. "
                "Build both from the same Target."
            )


def check_labels_fit(table: pl.DataFrame, labels: pl.DataFrame) -> None:
    """Refuse labels of another target. Those that name none are taken to be for single bins."""
    check_same_target(table, labels)
    if "target" not in table.columns or "target" in labels.columns:
        return
    for target in table["target"].drop_nulls().unique():
        if not (parts := TARGET_NAME.fullmatch(str(target))):
            continue
        found = "single bins" if parts["bins"] else ""
        if "timestamp" in labels.columns and labels.schema["timestamp"].is_temporal():
            starts = labels["timestamp"].cast(pl.Datetime("us"))
            if "series" in labels.columns:  # Series in different zones start their days apart.
                starts = starts.filter(labels["series"] == labels["series"].first())
            starts = starts.unique().sort()
            overlaps = starts.dt.offset_by(parts["step"]) > starts.shift(-1)
            found = "shorter bins" if overlaps.sum() > len(starts) / 2 else found
        if found:
            raise ValueError(
                f"A forecast is scored only on its own target; got a forecast of {target!r} "
                f"against outcomes of {found}. Build the outcomes with Target.labels."
            )


def aligned_keys(one: pl.DataFrame, other: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """`other` with its key columns in the types of `one`, so that the two can be joined."""
    for key in keys:
        zones = [getattr(table.schema[key], "time_zone", None) for table in (one, other)]
        if (zones[0] is None) != (zones[1] is None):
            raise ValueError(
                f"{key!r} must have a time zone in both tables or in neither; got {zones[0]} and "
                f"{zones[1]}. Give both the same clock."
            )
        ours, theirs = one.schema[key], other[key]
        converted = theirs.cast(ours, strict=False)
        # A time of day would be cut off to make a date, and a name does not convert to a number.
        cut = ours == pl.Date and theirs.dtype == pl.Datetime and (converted != theirs).any()
        if cut or converted.null_count() > theirs.null_count():
            raise ValueError(
                f"{key!r} must be of one kind in both tables; got {ours} and {theirs.dtype}. "
                "Check that they belong together, and convert one."
            )
        other = other.with_columns(converted)
    return other


def attach_labels(table: Any, labels: Any) -> pl.DataFrame:
    """The forecasts with `observed` taken from `labels`, matched by series and timestamp.

    `labels` holds the outcomes in `observed` or `value`. A forecast without one keeps a missing
    label, and labels of another target are refused.
    """
    table, labels = as_table(table), as_table(labels)
    check_labels_fit(table, labels)
    outcome = "observed" if "observed" in labels.columns else "value"
    keys = ["series", "timestamp"]
    require_columns(table, keys, "The forecast table")
    require_columns(labels, [*keys, outcome], "The table of labels")
    keys += ["target"] if "target" in table.columns and "target" in labels.columns else []
    labels = labels.select(*keys, observed=pl.col(outcome).cast(pl.Float64))
    check_unique(labels, keys, "The table of labels")
    return table.drop("observed", strict=False).join(
        aligned_keys(table, labels, keys), on=keys, how="left", maintain_order="left"
    )
