"""The charts of an audit's page."""

import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import polars as pl
from matplotlib import figure, rc_context

from tauband import plots
from tauband.auditing import Candidate
from tauband.gate import describe
from tauband.report.wording import MAX_ROWS, furthest, group_name, left_out
from tauband.table import level_columns


def figures(one: Candidate, coverage: float) -> Iterator[tuple[bytes, str]]:
    """Each chart as SVG, with its caption."""
    if "timestamp" in one.table.columns:
        table, series = _example(one, coverage)
        caption = f"The last {len(table)} bins of {series}, each with its most recent forecast."
        yield _svg(plots.fan_chart, table, unit="Value"), caption
    caption = "Reliability: the share of outcomes below each quantile belongs on the diagonal."
    yield _svg(plots.reliability, one.reliability()), caption
    for by, summary in (one.splits or {(): pl.DataFrame([one.overall])}).items():
        shown = furthest(summary, coverage, MAX_ROWS)
        shown = shown.with_columns(
            _name=pl.Series([group_name(row, by) for row in shown.to_dicts()])
        )
        caption = f"Coverage beside width, by {' and '.join(by) or 'nothing'}. "
        caption += "".join(left_out(summary, MAX_ROWS))
        height = 1.3 + 0.3 * len(shown)
        yield _svg(plots.coverage_width, shown, height, by="_name", coverage=coverage), caption


def _example(one: Candidate, coverage: float) -> tuple[pl.DataFrame, str]:
    """The end of the series that is furthest from nominal, with one forecast for each bin."""
    table, name = one.table.with_columns(series=pl.lit("")), "the forecasts"
    if (summary := one.splits.get(("series",))) is not None:
        series = furthest(summary, coverage, 1)["series"][0]
        table, name = one.table.filter(series=series), describe({"series": series})
        name += " (the furthest from nominal)" * (len(summary) > 1)
    order = ["timestamp", *(["issue_time"] if "issue_time" in table.columns else [])]
    table = table.sort(order).unique("timestamp", keep="last", maintain_order=True).tail(96)
    quantiles = pl.col(*level_columns(table))
    return table.with_columns(pl.when(quantiles.is_finite()).then(quantiles)), name


def _svg(draw: Any, data: Any, height: float = 3.6, **options: Any) -> bytes:
    image = BytesIO()
    # Text stays text, so that the browser can draw the scripts that Matplotlib's font lacks.
    as_text = rc_context({"svg.fonttype": "none", "svg.hashsalt": "tauband"})
    with plots.style(), as_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = figure.Figure(figsize=(6, height))
        draw(data, ax=canvas.subplots(), **options)
        canvas.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
