"""Chronos-2 as one more member of the blend."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from tailwise import extras
from tailwise.arrays import Floats
from tailwise.distribution import Distribution
from tailwise.engine.dataset import TrainingCurve
from tailwise.errors import DataError
from tailwise.forecasting.members import LEVELS
from tailwise.forecasting.windows import WindowRows, Windows
from tailwise.storage import stored

CONTEXT = 1024
N_CHECKED_WINDOWS = 128
_BATCH = 64


@stored("panel/chronos")
@dataclass(frozen=True)
class Chronos:
    """Only the model's name is saved."""

    name: str

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        levels, own = load_pipeline(self.name).quantiles, chronos_quantiles(self.name, rows.windows)
        found = Distribution.from_quantiles(levels, own.reshape(len(rows), -1)).quantile(LEVELS)
        return found.reshape(*own.shape[:2], -1)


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


def chronos_quantiles(name: str, windows: Windows) -> np.ndarray:
    """Return the model's own quantiles in the target's units, (n, S, its levels)."""
    # It works in float32, so a narrow band far from zero is centred first.
    centre, unit = windows.offset[:, :1], windows.unit
    contexts = ((windows.context - centre) / unit).astype(np.float32)
    inputs = [torch.from_numpy(row[np.isfinite(row).argmax() :]) for row in contexts]
    parts = load_pipeline(name).predict(inputs, int(windows.ahead.max()), batch_size=_BATCH)
    by_step = torch.cat(parts).mT.float().numpy()
    values = np.take_along_axis(by_step, windows.ahead[..., None] - 1, axis=1)
    return np.sort(values, axis=2) * unit[..., None] + centre[..., None]
