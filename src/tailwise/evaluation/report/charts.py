"""What a chart shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from numpy.typing import ArrayLike

# One meaning for each colour, on every page. They stay apart for colour-blind readers.
MODEL = "#2166c4"
ACTUAL = "#d9650f"
REFERENCE = "#7b8594"
# For layers that name no colour, in turn.
PALETTE = (MODEL, ACTUAL, "#17876d", "#a04db3", "#b89400", "#c23358", "#38a6d0", "#414b5a")

Scale = Literal["linear", "log", "symlog", "percent", "count", "time"]


@dataclass(frozen=True)
class Layer:
    """One thing drawn. It appears in the legend if it has a name."""

    _: KW_ONLY
    name: str = ""
    color: str | None = None


@dataclass(frozen=True)
class Line(Layer):
    """A line through points, which ``marked`` also shows."""

    kind: ClassVar[str] = "line"
    x: ArrayLike
    y: ArrayLike
    dashed: bool = False
    marked: bool = False


@dataclass(frozen=True)
class Band(Layer):
    """The area between two lines."""

    kind: ClassVar[str] = "band"
    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    opacity: float = 0.16


@dataclass(frozen=True)
class Dots(Layer):
    """Points, with a whisker from ``low`` to ``high`` where those are given."""

    kind: ClassVar[str] = "dots"
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Bars(Layer):
    """Bars from zero. ``behind`` draws them faintly along the bottom, as sizes."""

    kind: ClassVar[str] = "bars"
    x: ArrayLike
    y: ArrayLike
    behind: bool = False


@dataclass(frozen=True)
class Rule(Layer):
    """A dashed line right across the chart, at one ``x`` or one ``y``."""

    kind: ClassVar[str] = "line"
    dashed: ClassVar[bool] = True
    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Chart:
    """One chart. With ``x_ticks``, the positions 0, 1, 2, ... carry those names.

    It takes half the page's width: a third if ``small``, and all of it if ``wide``.
    """

    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    caption: str = ""
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    x_ticks: Sequence[str] = ()
    small: bool = False
    wide: bool = False

    def painted(self) -> list[tuple[Layer, str]]:
        """Return each layer with its colour."""
        return [
            (layer, layer.color or (REFERENCE if isinstance(layer, Rule) else _in_turn(place)))
            for place, layer in enumerate(self.layers)
        ]


def _in_turn(place: int) -> str:
    return PALETTE[place % len(PALETTE)]
