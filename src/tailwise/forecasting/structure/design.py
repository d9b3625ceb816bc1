"""The regressors of the structural model, and how its settings are scored."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from tailwise.arrays import Bools, Floats, Floats32, Ints
from tailwise.forecasting.structure.segments import Stretches
from tailwise.forecasting.structure.shared import SharedEffects, harmonics
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored


class KnownEffects(Protocol):
    """A panel, with the relative effect of the columns that are known ahead."""

    @property
    def panel(self) -> Panel: ...

    def effect_at(self, cells: Ints, ahead: Ints) -> Floats32:
        """Return the effect ``ahead`` of ``cells``. The two broadcast together."""


@stored("panel/structure/design")
@dataclass(frozen=True)
class Design:
    """Each series has harmonics of its own, and its own response to each shared effect."""

    shared: list[SharedEffects]  # Without each fold in turn, and then with all.
    effect_sizes: Floats  # Of the cycles, the calendar and the covariates. 0 where there is none.
    periods: Floats  # In steps.
    # No history can show that its drift will outlast it. Over as many steps again, the drift is
    # expected to change by this share of itself.
    drift_change: float = 0.2
    # Where no response to the covariates is learned, their effect is unsure by this share.
    response_change: float = 0.35
    compounded_rise: float = 1.5  # In logs. Past a factor of 4.5, growth goes on in a line.

    @property
    def is_state(self) -> Bools:
        """Which cosines and sines count: the sine with a period of two steps is always zero."""
        return np.r_[np.ones(len(self.periods), bool), self.periods != 2]

    def harmonics(self, n_steps: int) -> Floats32:
        return harmonics(np.arange(n_steps), self.periods)[:, self.is_state].astype(np.float32)

    def effects(self, known: KnownEffects, segments: Stretches, n_steps: int) -> Floats:
        """Return the cycles, the calendar and the covariates along segments: (steps, 3, n)."""
        panel, steps = segments.panel, np.arange(n_steps)[:, None]
        firsts = panel.ticks_of(segments.starts)
        effects = np.empty((3, n_steps, len(firsts)))
        for fold in np.unique(segments.folds):
            own = segments.folds == fold
            starts, rows = np.unique(firsts[own], return_inverse=True)
            ticks, places = np.unique(starts + panel.frequency.size * steps, return_inverse=True)
            effects[:2, :, own] = self.shared[fold].at(ticks)[:, places[:, rows]]
        effects[2] = known.effect_at(segments.starts, steps)
        return effects.swapaxes(0, 1)


@stored("panel/structure/scoring")
@dataclass(frozen=True)
class Scoring:
    """A composite log score (Varin et al., 2011) of forecasts one step and several steps ahead.

    One step alone would favour a setting that follows each wiggle and is lost after it. The weights
    add up to less than 1, since no setting is the true law (Grünwald and van Ommen, 2017).
    """

    horizon: int
    near_weight: float
    memory: int  # The steps over which scores are forgotten.
    far_weight: float = 0.3
    n_leads: int = 3
    least_stride: int = 4  # Steps between the origins of the longer forecasts.
    # Errors are Student-t, but for one-off events. Those are Cauchy, with this share of the series'
    # size as their scale under every setting, so that none gains by them.
    dof: float = 8.0
    event_width: float = 0.5
    event_shares: tuple[float, float] = (0.02, 0.5)  # After an ordinary step, and after an event.

    @classmethod
    def of(cls, horizon: int) -> "Scoring":
        """The longer the horizon, the less the next step matters, and the longer the memory."""
        return cls(horizon, min(0.3, 3 / horizon), max(24, 2 * horizon))

    @property
    def stride(self) -> int:
        return max(self.horizon // self.n_leads, self.least_stride)

    def leads(self, step: int) -> Ints:
        """Return steps ahead that are evenly spaced, and start elsewhere at each origin."""
        start = step * (np.sqrt(5) - 1) / 2 % 1
        return 1 + ((start + np.arange(self.n_leads)) * self.horizon / self.n_leads).astype(int)

    def log_scores(
        self,
        errors: Floats,
        variances: Floats,
        sizes: Floats,
        is_censored: Bools,
        follows_event: Bools | bool,
    ) -> Floats:
        """Return each error's log density, or the log chance of passing it where it is censored."""
        dof, width = self.dof, self.event_width * sizes
        squares, share = errors**2 / variances, np.where(follows_event, *self.event_shares[::-1])
        usual = np.exp(-(dof + 1) / 2 * np.log1p(squares / dof))
        usual /= np.sqrt(dof * variances) * special.beta(0.5, dof / 2)
        event = width / np.pi / (width**2 + errors**2)
        scores = np.log(usual + share * (event - usual))
        bounds = errors[is_censored] / np.sqrt(variances[is_censored])
        scores[is_censored] = np.log(special.stdtr(dof, -bounds))
        return scores
