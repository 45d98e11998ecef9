"""The book's figures, in one style."""

from tauband.plots.charts import coverage_width, fan_chart, reliability
from tauband.plots.sliders import Slider, slider
from tauband.plots.theme import (
    ALTERNATIVE,
    BASELINE,
    FORECAST,
    LEGEND,
    MUTED,
    OUTCOME,
    REFERENCE,
    SKY,
    TRUTH,
    WARNING,
    style,
    use_style,
)

__all__ = [
    "ALTERNATIVE",
    "BASELINE",
    "FORECAST",
    "LEGEND",
    "MUTED",
    "OUTCOME",
    "REFERENCE",
    "SKY",
    "TRUTH",
    "WARNING",
    "Slider",
    "coverage_width",
    "fan_chart",
    "reliability",
    "slider",
    "style",
    "use_style",
]
