"""Matplotlib figures as inline SVG whose words stay text, for the browser to set in any script."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

MODEL, OUTCOME, GUIDE = "#1b5e9b", "#c2491d", "#7b8590"
RIVALS = ("#c2491d", "#2e8b6b", "#b8860b", "#8a5aa8", "#555555")


@contextmanager
def plot_style() -> Iterator[None]:
    """A user's own matplotlibrc does not reach the report."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rc("svg", fonttype="none", hashsalt="corisk")
        matplotlib.rc("font", size=9.5)
        matplotlib.rc("axes", edgecolor=GUIDE, axisbelow=True, grid=True)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("grid", color="#e8ebee")
        matplotlib.rc("xtick.major", size=0, pad=5)
        matplotlib.rc("ytick.major", size=0, pad=5)
        matplotlib.rc("legend", frameon=False, fontsize=8.5)
        yield


def new_axes(x_label: str = "", y_label: str = "", size: tuple[float, float] = (4.6, 3.5)) -> Axes:
    """Margins are fixed, since working them out would take longer than drawing."""
    width, height = size
    left, bottom = (0.68 if y_label else 0.42) / width, (0.52 if x_label else 0.28) / height
    axes = Figure(size).add_axes((left, bottom, 1 - left - 0.22 / width, 0.97 - bottom))
    axes.set(xlabel=x_label, ylabel=y_label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    # With fixed places for the labels, the ticks need not be measured.
    axes.xaxis.set_label_coords(0.5, -0.3 / (height * (0.97 - bottom)))
    axes.yaxis.set_label_coords(-0.5 / (width * (1 - left)), 0.5)
    axes.set_title("", y=1)
    return axes


def to_svg(axes: Axes, description: str) -> Markup:
    figure, text = axes.get_figure(root=True), io.StringIO()
    FigureCanvasSVG(figure).print_svg(  # type: ignore[no-untyped-call]
        text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    width, height = axes.figure.bbox.size
    drawing = text.getvalue()
    drawing = drawing[drawing.index("<defs>") :].replace("'DejaVu Sans', ", "system-ui, ")
    opening = Markup('<svg viewBox="0 0 {:.0f} {:.0f}" role="img" aria-label="{}">')
    return opening.format(width, height, description) + Markup(drawing)
