"""Format 1 put a curve on a grid by rounding its knots, and not its answers."""

from dataclasses import replace

import numpy as np

from tailwise.arrays import Floats
from tailwise.distribution import Curve
from tailwise.distribution.tail import Tail


def rounded(curve: Curve, step: float, origin: float) -> Curve:
    """Move each knot to the nearest ``origin + k * step``. The tails keep their shape."""
    values = origin + step * np.rint((curve.values - origin) / step)
    values = np.clip(values, -curve.low.bound[:, None], curve.high.bound[:, None])
    return Curve(values, _moved(curve.low, -values[:, 0]), _moved(curve.high, values[:, -1]))


def _moved(tail: Tail, edge: Floats) -> Tail:
    """Start ``tail`` from a new edge, and keep the bound at which it ends."""
    room = np.divide(
        tail.bound - edge, tail.bound - tail.edge, out=np.ones_like(edge), where=tail.xi < 0
    )
    return replace(tail, edge=edge, scale=tail.scale * room)
