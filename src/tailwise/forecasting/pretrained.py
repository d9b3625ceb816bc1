"""Chronos-2 as one more member of the blend."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy import special

from tailwise import extras
from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.engine.dataset import TrainingCurve
from tailwise.errors import DataError
from tailwise.forecasting.blend import Blend, pull
from tailwise.forecasting.examples import Examples
from tailwise.forecasting.quantiles import LEVELS, Checks, as_distribution
from tailwise.forecasting.windows import Windows
from tailwise.storage import stored

CONTEXT = 1024
N_CHECKED_WINDOWS = 128
_BATCH = 64
_WEIGHTS = np.linspace(0, 1, 21)


@stored("panel/pretrained")
@dataclass(frozen=True)
class WithPretrained:
    """The blend, averaged with a pretrained model. Only that model's name is saved."""

    blend: Blend
    name: str
    weight: float

    @classmethod
    def fit(
        cls, blend: Blend, name: str, examples: Examples | None, rng: np.random.Generator
    ) -> "WithPretrained":
        """Weigh the two on ``examples``, each predicted by a member that did not train on it."""
        model = cls(blend, name, 0.5)
        if examples is None or blend.network is None:
            return model
        checks = Checks.of(examples, blend.support, rng)
        own = blend.quantiles(examples.windows, examples.folds)
        own, pulled = own[checks.seen], model._pull(examples.windows, own)[checks.seen]
        losses = np.array([checks.loss_and_slope(own + w * pulled)[0] for w in _WEIGHTS])
        # Few windows are checked, so each weight counts by how well it did and none wins outright.
        beliefs = special.softmax(-len(examples) * losses / (losses.min() or 1))
        return replace(model, weight=float(beliefs @ _WEIGHTS))

    @property
    def curves(self) -> list[TrainingCurve]:
        return self.blend.curves

    @property
    def shares(self) -> dict[str, float]:
        own = {name: share * (1 - self.weight) for name, share in self.blend.shares.items()}
        return own | {self.name: self.weight}

    def predict(self, windows: Windows) -> Distribution:
        own = self.blend.quantiles(windows)
        blended = own + self.weight * self._pull(windows, own)
        return as_distribution(windows, blended, self.blend.support)

    def point(self, windows: Windows) -> None:
        return None

    def _pull(self, windows: Windows, own: Floats) -> Floats:
        """Return the pretrained quantiles less ``own``."""
        levels = np.array(load_pipeline(self.name).quantiles)
        weights = np.array([np.interp(LEVELS, levels, unit) for unit in np.eye(len(levels))])
        theirs = _forecast(self.name, windows) @ weights
        # Its levels stop short of ours, so the furthest keep our distance from its last one.
        last = np.searchsorted(LEVELS, levels[-1], side="right") - 1
        theirs[..., last:] += own[..., last:] - own[..., last, None]
        return pull(own, theirs, self.blend.support.floors(windows)[..., None])


@lru_cache(maxsize=1)
def load_pipeline(name: str) -> Any:
    """Load Chronos-2 from a hub name or a folder."""
    chronos = extras.require("chronos", extra="pretrained")
    try:
        return chronos.Chronos2Pipeline.from_pretrained(name, device_map="cpu")
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise DataError(
            f"pretrained must name a Chronos-2 model on the Hugging Face hub, such as "
            f"'amazon/chronos-2', or its folder. {name!r} could not be loaded: {error}"
        ) from error


def _forecast(name: str, windows: Windows) -> np.ndarray:
    """Return the model's own quantiles in the target's units, (n, S, its levels)."""
    # It works in float32, so a narrow band far from zero is centred first.
    centre, unit = windows.offset[:, :1], windows.unit
    contexts = ((windows.context - centre) / unit).astype(np.float32)
    inputs = [torch.from_numpy(row[np.isfinite(row).argmax() :]) for row in contexts]
    parts = load_pipeline(name).predict(inputs, int(windows.ahead.max()), batch_size=_BATCH)
    by_step = torch.cat(parts).mT.float().numpy()
    values = np.take_along_axis(by_step, windows.ahead[..., None] - 1, axis=1)
    return np.sort(values, axis=2) * unit[..., None] + centre[..., None]
