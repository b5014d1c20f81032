"""Line plots as inline SVG. A plotting library takes longer to import than a model takes to fit.

Colours and widths come from the classes in plot.css, so a page may forbid inline styles.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from schemas.arrays import Floats


def stylesheet() -> Markup:
    """For a page that holds its own styles. The service serves the same file."""
    return Markup((files("scoring.plots") / "static" / "plot.css").read_text(encoding="utf-8"))


def round_steps(low: float, high: float, most: int, *, whole: bool = False) -> list[float]:
    """Round numbers from `low` to `high`, at most `most` even steps apart.

    >>> round_steps(83, 295, most=5), round_steps(0, 2, 8, whole=True)
    ([100.0, 150.0, 200.0, 250.0], [0.0, 1.0, 2.0])
    """
    if high <= low:
        return [float(low)]
    least = max((high - low) / most, 1 if whole else 0)
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least * 0.999)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [round(number * step, -power) for number in range(first, last + 1)]


@dataclass(frozen=True)
class Axis:
    """An axis from `low` to `high`, marked at round numbers or at the keys of `names`."""

    low: float
    high: float
    label: str = ""
    in_percent: bool = False
    whole: bool = False
    most_steps: int = 6
    names: Mapping[float, str] | None = None

    @property
    def ticks(self) -> list[float]:
        return list(
            self.names or round_steps(self.low, self.high, self.most_steps, whole=self.whole)
        )

    def tick_text(self, tick: float) -> str:
        if self.names:
            return self.names[tick]
        return f"{100 * tick:.4g}%" if self.in_percent else f"{tick:z,.10g}"

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies, from 0 to 1."""
        return (np.asarray(values, dtype=np.float64) - self.low) / ((self.high - self.low) or 1)

    def place(self, value: float) -> str:
        """Where a value lies on the axis, as an SVG length. One beyond it lies at its end."""
        return f"{self.share(value).clip(0, 1):.1%}"


class Plot:
    """Marks are added in the order in which they are painted. One with a `label` is in the key."""

    def __init__(self, x: Axis, y: Axis, size: tuple[int, int] = (460, 340)) -> None:
        self._x, self._y, self._size = x, y, size
        widest = max(len(y.tick_text(tick)) for tick in y.ticks)
        self._left = 14 + 7 * max(widest, 3) + (20 if y.label else 0)
        self._width, self._height = size[0] - self._left - 18, size[1] - (56 if x.label else 36)
        self._marks: list[Markup] = []
        self._dots: list[Markup] = []
        self._key: list[Markup] = []

    def line(self, x: ArrayLike, y: ArrayLike, style: str, label: str = "") -> None:
        shape = Markup('<polyline class="{}" points="{}"/>')
        self._marks.append(shape.format(style, self._points(x, y)))
        self._explain(style, label)

    def area(self, x: ArrayLike, y: ArrayLike, style: str, label: str = "", tip: str = "") -> None:
        """Shades what the points enclose."""
        shape = Markup('<polygon class="{}" points="{}">{}</polygon>')
        self._marks.append(shape.format(style, self._points(x, y), _title(tip)))
        self._explain(style, label)

    def dots(self, x: ArrayLike, y: ArrayLike, style: str, label: str = "", tip: str = "") -> None:
        """Marks each point. `tip` is shown under the pointer."""
        shape = Markup('<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3.5">{}</circle>')
        self._dots += [shape.format(style, *place, _title(tip)) for place in self._places(x, y)]
        self._explain(f"{style} dot", label)

    def caption(self, x: float, text: str, style: str, tip: str) -> None:
        """A few words above the plot."""
        shape = Markup('<text class="{}" x="{:.1f}" y="-3" text-anchor="middle">{}{}</text>')
        self._dots.append(shape.format(style, self._width * self._x.share(x), text, _title(tip)))

    def upright(self, x: float, style: str, label: str = "") -> None:
        """A line over the whole height."""
        self.line([x, x], [self._y.low, self._y.high], style, label)

    def level(self, y: float, style: str, label: str = "") -> None:
        """A line over the whole width."""
        self.line([self._x.low, self._x.high], [y, y], style, label)

    def html(self, description: str) -> Markup:
        """The plot, with its key beneath."""
        return Markup(
            '<svg class="plot" viewBox="{left} -14 {size[0]} {size[1]}" role="img" '
            'aria-label="{description}">'
            '{axes}<svg width="{width}" height="{height}">{marks}</svg>{dots}</svg>{key}'
        ).format(
            left=-self._left,
            size=self._size,
            description=description,
            axes=Markup().join(self._axes()),
            # The inner picture cuts off what lies beyond the axes.
            width=self._width + 1,
            height=self._height + 1,
            marks=Markup().join(self._marks),
            dots=Markup().join(self._dots),
            key=Markup('<ul class="key">{}</ul>').format(Markup().join(self._key))
            if self._key
            else "",
        )

    def _axes(self) -> list[Markup]:
        x, y, width, height = self._x, self._y, self._width, self._height
        rule = Markup('<path class="{}" d="M{:.1f} {:.1f}{}"/>')
        text = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>')
        parts = []
        for tick, at in zip(x.ticks, width * x.share(x.ticks), strict=True):
            parts += [rule.format("grid", at, 0, f"v{height}")]
            parts += [text.format(at, height + 17, "middle", x.tick_text(tick))]
        for tick, at in zip(y.ticks, height * (1 - y.share(y.ticks)), strict=True):
            parts += [rule.format("grid", 0, at, f"h{width}")]
            parts += [text.format(-6, at + 4, "end", y.tick_text(tick))]
        upright = text.format(-height / 2, 14 - self._left, "middle", y.label)
        return [
            *parts,
            rule.format("frame", 0, 0, f"v{height}h{width}"),
            text.format(width / 2, height + 37, "middle", x.label),
            Markup('<g transform="rotate(-90)">{}</g>').format(upright),
        ]

    def _places(self, x: ArrayLike, y: ArrayLike) -> list[list[float]]:
        across, down = self._width * self._x.share(x), self._height * (1 - self._y.share(y))
        return list(np.column_stack([across, down]).tolist())

    def _points(self, x: ArrayLike, y: ArrayLike) -> str:
        return " ".join(f"{across:.1f},{down:.1f}" for across, down in self._places(x, y))

    def _explain(self, style: str, label: str) -> None:
        entry = Markup('<li><i class="{}"></i>{}</li>').format(style, label)
        if label and entry not in self._key:
            self._key.append(entry)


def _title(tip: str) -> Markup:
    return Markup("<title>{}</title>").format(tip) if tip else Markup()
