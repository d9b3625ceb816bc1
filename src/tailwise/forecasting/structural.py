"""The structural model, as a member."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.engine.dataset import TrainingCurve
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.members import LEVELS, MEDIAN, EventScale, error_quantiles
from tailwise.forecasting.structure.outlook import Outlook
from tailwise.forecasting.windows import MEAN_DEVIATION, WindowRows, Windows
from tailwise.storage import stored

_PRIOR = special.stdtrit(6, LEVELS)
_BODY = 3.5  # In deviations.


@stored("panel/structural")
@dataclass(frozen=True)
class Structural:
    """Sizes lie ``shape`` deviations from the centre at each level, above a mass at zero."""

    shape: Floats
    events: EventScale
    levels: Floats = field(default_factory=LEVELS.copy)
    cell_drop: float = 0.2  # In steps: how far the last two levels at zero may leave an even spread
    small_size: float = 1.5  # In steps.
    name = "structure"

    @classmethod
    def fit(cls, examples: Examples | None) -> "Structural":
        """Learn the shape from the errors of the series that no ceiling cuts short."""
        if examples is None:
            return cls(_PRIOR, EventScale(np.inf, np.inf))
        windows, scores = examples.windows, examples.scores
        outlook = cast(Outlook, windows.outlook)
        is_free = ~np.isnan(scores) & ~np.isin(
            examples.series, examples.series[np.isfinite(outlook.ceilings)]
        )
        events = EventScale(float(np.median(windows.spread)), _BODY)
        centres = np.arcsinh(outlook.sizes(np.zeros(1))[..., 0] / windows.unit)
        far = (np.arcsinh(examples.y / windows.unit) - centres) / events.far_spreads(windows)
        far = np.copysign(np.maximum(MEAN_DEVIATION * np.abs(far), _BODY), scores)
        scores = np.where(np.abs(scores) > _BODY, far, scores)
        stakes = np.sqrt(np.ptp(outlook.sizes(np.array([-1.0, 1.0])), axis=2) / examples.sizes)
        shape = error_quantiles(scores[is_free], (examples.relevance * stakes)[is_free], _PRIOR)
        return cls(shape - shape[MEDIAN], events)

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        outlook = cast(Outlook, rows.windows.outlook)
        if (outlook.chances == 1).all():
            return self._sizes(rows.windows, self.shape)
        chance, scores = outlook.chances[..., None], special.ndtri(self.levels)
        step = cast(Floats, rows.step).reshape(chance.shape)
        # The level within the sizes, which is negative in the mass at zero.
        within = 1 - (1 - self.levels) / np.maximum(chance, np.finfo(float).eps)
        sizes = self._sizes(
            rows.windows, np.interp(special.ndtri(within.clip(0, 1)), scores, self.shape)
        )
        # Members spread each count over its cell, and a size is one step or more.
        # Sizes of about one step have no spread of their own to fill that cell with.
        is_small = outlook.sizes(np.zeros(1)) < self.small_size * step
        spread = np.maximum(
            sizes * ~(is_small & (sizes < self.small_size * step)), step * (0.5 + within)
        )
        sizes = np.where(chance < 1, spread, sizes)
        # The pipeline reads between levels on straight lines, and raises what is below zero to it.
        # So the line from the first size is drawn to leave zero's cell at the right level.
        first = (within > 0).argmax(axis=2)[..., None]
        size, edge = np.take_along_axis(sizes, first, axis=2), special.ndtri(1 - chance)
        with np.errstate(invalid="ignore", divide="ignore"):
            line = step / 2 + (size - step / 2) * (scores - edge) / (scores[first] - edge)
        below = np.where(within[..., -1:] > 0, np.fmax(line, -size), 0)
        # Counts fall through zero's cell at about the slope of an even spread over it, once they
        # have left the line.
        even = step * np.clip(0.5 + (scores - edge) / 4, -0.5, 0.5)
        drop = self.cell_drop * step + np.maximum(size - step, 0)
        counts = np.where(np.arange(len(scores)) >= first - 2, below.clip(even - drop, even), even)
        below = np.where(step > 0, counts, below)
        return np.where(within > 0, sizes, below)

    def _sizes(self, windows: Windows, scores: Floats) -> Floats:
        outlook, unit = cast(Outlook, windows.outlook), windows.unit[..., None]
        body = self.events.body
        sizes = outlook.sizes(scores.clip(-body, body))
        if (np.abs(scores) <= body).all():
            return sizes
        distances = scores / MEAN_DEVIATION * self.events.far_spreads(windows)[..., None]
        far = unit * np.sinh(np.arcsinh(outlook.sizes(np.zeros(1)) / unit) + distances)
        return np.where((np.abs(scores) > body) & ((far > sizes) == (scores > 0)), far, sizes)
