"""Matplotlib figures in one style, drawn with Agg and never through pyplot."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DOTS_PER_INCH = 120
INK = "#1f2933"


def plain(text: str) -> str:
    """Users' text for a title or label, with its dollar signs kept from starting mathematics."""
    return text.replace("$", r"\$")


def blank_figure(width_pixels: float, height_pixels: float, **options: Any) -> Figure:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((width_pixels / DOTS_PER_INCH, height_pixels / DOTS_PER_INCH), DOTS_PER_INCH, **options)
    FigureCanvasAgg(figure)
    return figure


def new_plots(columns: int = 1, rows: int = 1, *, width: int = 1100, height: int = 380) -> tuple[Figure, list[Any]]:
    """A figure of that many pixels, and its axes row by row."""
    figure = blank_figure(width, height, layout="constrained")
    plots = list(figure.subplots(rows, columns, squeeze=False).ravel())
    for plot in plots:
        plot.spines[["top", "right"]].set_visible(False)
        plot.grid(color="#e4e7eb", linewidth=0.7)
        plot.set_axisbelow(True)
        plot.tick_params(labelsize=8.5, colors=INK)
    return figure, plots


@contextmanager
def any_script() -> Iterator[None]:
    """Letters that the font lacks are drawn as boxes, without a warning for each."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def png_of(figure: Figure, background: Floats | None = None) -> bytes:
    """`background` is rows × columns × RGB in bytes, as large as the figure; matplotlib would resample it slowly."""
    from PIL import Image  # matplotlib's own dependency

    if background is not None:
        figure.set_facecolor("none")
    with any_script():
        figure.canvas.draw()
    drawn, stream = Image.fromarray(np.asarray(cast(Any, figure.canvas).buffer_rgba())), io.BytesIO()
    whole = Image.new("RGB", drawn.size, "white") if background is None else Image.fromarray(background)
    whole.paste(drawn, mask=drawn)
    whole.save(stream, "png", compress_level=3)
    return stream.getvalue()


@dataclass(frozen=True)
class Scale:
    """Numbers as colours. `label` titles the colour bar and should name the unit."""

    low: float
    high: float
    label: str
    colormap: str = "viridis"
    beyond: str = "neither"

    @classmethod
    def of(cls, values: ArrayLike, label: str, *, signed: bool = False) -> Scale:
        """From zero, or evenly around zero if `signed`, to where all but a hundredth of the values end."""
        finite = np.asarray(values, dtype=float).ravel()
        finite = np.append(finite[np.isfinite(finite)], 0)
        high = float(np.quantile(np.abs(finite), 0.99)) or float(np.abs(finite).max()) or 1.0
        beyond = ("neither", "max", "min", "both")[int(finite.max() > high) + 2 * int(finite.min() < -high)]
        return cls(-high if signed else 0.0, high, label, "coolwarm" if signed else "viridis", beyond)

    def colours(self, values: ArrayLike) -> Floats:
        """RGB for each value, and grey for NaN."""
        from matplotlib import colormaps

        parts = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        return colormaps[self.colormap].with_extremes(bad="#b8bcc2")(parts)[..., :3]

    def draw_bar(self, axes: Any) -> None:
        """Fill matplotlib axes with an upright colour bar."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        colouring = ScalarMappable(Normalize(self.low, self.high), self.colormap)
        bar = axes.figure.colorbar(colouring, cax=axes, extend=self.beyond)
        bar.set_label(plain(self.label), fontsize=9, color=INK)
        bar.outline.set_visible(False)
        axes.tick_params(labelsize=8.5, colors=INK)
