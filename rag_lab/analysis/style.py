"""The look of every figure. Nothing here touches pyplot or matplotlib's global settings."""

import io
from functools import cached_property
from importlib.metadata import distribution
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, FAINT = "#1F2933", "#6B7785", "#E4E7EB"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
FONTS = ["DejaVu Sans", "IPAexGothic"]

# Importing matplotlib_fontja would change the font of the user's own figures.
fontManager.addfont(str(distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")))


class Chart(Figure):
    """A figure that shows itself in a notebook. All its text is literal (`$` too) and may be Japanese."""

    def __init__(self, name: str, size: tuple[float, float] = (9, 5), **options: Any) -> None:
        """`size` is in inches; `options` are those of `Figure`."""
        super().__init__(**{"figsize": size, "dpi": 120, "layout": "constrained", "facecolor": "white", **options})
        self.name = name
        self.agg = FigureCanvasAgg(self)

    def panels(self, columns: int = 1, rows: int = 1, **options: Any) -> list[Axes]:
        """Styled axes, row by row; `options` are those of `Figure.subplots`."""
        panels: list[Axes] = list(self.subplots(rows, columns, squeeze=False, **options).flat)
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
            axes.spines[["left", "bottom"]].set_color(GREY)
            axes.tick_params(color=GREY, labelcolor=INK, labelsize=9, labelfontfamily=FONTS)
            axes.grid(color=FAINT, linewidth=0.7)
            axes.set_axisbelow(True)
        return panels

    def headline(self, title: str) -> None:
        self.suptitle(title, x=0.01, ha="left", fontsize=12, color=INK)

    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            text.set(fontfamily=FONTS, parse_math=False)
        super().draw(renderer)

    @cached_property
    def png(self) -> bytes:
        """Rendered once, for notebook, report and MLflow alike. After editing a chart, use `savefig`."""
        buffer = io.BytesIO()
        self.agg.print_png(buffer)  # type: ignore[no-untyped-call]
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png
