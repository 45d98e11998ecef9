"""A figure with a slider, which works on a page that has no kernel."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from io import BytesIO
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from tauband.plots.theme import FORECAST, WIDTH, style


@dataclass(frozen=True, repr=False)
class Slider:
    """A figure with a slider. A notebook shows it; `html` needs no kernel and no network."""

    label: str
    html: str

    def __repr__(self) -> str:
        return f"<Slider: {self.label}>"

    def _repr_html_(self) -> str:
        return self.html


def slider(
    draw: Callable[[Any, Any], str | None],
    values: Iterable[Any],
    *,
    label: str,
    alt: str,
    start: Any = None,
    fmt: str = "{:g}",
    panels: int = 1,
    height: float = 3.6,
) -> Slider:
    """Draw one frame for each value, and put a slider over them that opens at `start`.

    `draw(ax, value)` draws a frame, and may return a sentence to show with it. With several
    `panels`, one above another, `ax` is an array. Fix the axis limits so that frames line up.
    """
    values = list(values)
    shown = [fmt.format(value) for value in values]
    opening = shown[:1] if start is None else [fmt.format(start)]
    if len(shown) < 2 or opening[0] not in shown:
        raise ValueError(
            f"A slider needs two or more values, with start among them; got {shown} and "
            f"start={start}. Add values, or leave start out."
        )
    first = shown.index(opening[0])
    frames = {}
    places: list[Any] = []
    with style():
        # Laying out only the opening frame halves the time, and stops the axes from jumping.
        for index in dict.fromkeys([first, *range(len(values))]):
            mpl.rcParams["figure.constrained_layout.use"] = not places
            figure = Figure(figsize=(WIDTH, height))
            axes = figure.subplots(panels)
            note = draw(axes, values[index]) or ""
            for ax, place in zip(figure.axes, places, strict=False):
                ax.set_position(place)
            image = BytesIO()
            figure.savefig(image, format="webp", pil_kwargs={"quality": 78, "method": 2})
            places = places or [ax.get_position() for ax in figure.axes]
            source = "data:image/webp;base64," + b64encode(image.getvalue()).decode()
            frames[index] = (shown[index], note, source)
    value, note, source = frames[first]
    # Without "suppress-shortcuts", JupyterLab would take the arrow keys for itself.
    html = f"""<div class="tauband-slider tex2jax_ignore mathjax_ignore"
 style="max-width:660px;margin:auto">
<label style="display:block"><strong>{escape(label)}: <output>{escape(value)}</output></strong>
<input type="range" min="0" max="{len(values) - 1}" value="{first}" autocomplete="off"
 aria-label="{escape(label)}" aria-valuetext="{escape(value)}" oninput="{_SHOW_FRAME}"
 style="display:block;width:100%;height:2.2em;margin:0;cursor:pointer;accent-color:{FORECAST}"
 data-lm-suppress-shortcuts="true"
 data-frames="{escape(json.dumps([frames[index] for index in sorted(frames)]))}"></label>
<img src="{source}" alt="{escape(alt)}" style="width:100%;aspect-ratio:{WIDTH / height:.4f}">
<p aria-live="polite" style="margin:.4em 0;min-height:3em">{escape(note)}</p></div>"""
    return Slider(label, html)


_SHOW_FRAME = (
    "const [value, note, source] = JSON.parse(this.dataset.frames)[this.value];"
    "const box = this.closest('div');"
    "box.querySelector('output').textContent = value;"
    "box.querySelector('p').textContent = note;"
    "box.querySelector('img').src = source;"
    "this.setAttribute('aria-valuetext', value);"
)
