"""Chronos-2 as one more member of the blend."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from tailwise import extras
from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import TrainingCurve
from tailwise.errors import DataError
from tailwise.forecasting.covariates import CovariateGrid
from tailwise.forecasting.members import LEVELS
from tailwise.forecasting.windows import WindowRows
from tailwise.storage import stored


@stored("panel/chronos")
@dataclass(frozen=True)
class Chronos:
    """The model's name and revision are saved, and its weights are not."""

    name: str
    revision: str  # The hub's commit, or a digest of a folder's files.
    context: int = 1024
    group_size: int = 100  # The series and covariates that are forecast together.
    levels: Floats = field(default_factory=LEVELS.copy)

    @classmethod
    def named(cls, name: str) -> "Chronos":
        """Pin the revision that ``name`` has now."""
        pinned = cls(name, _locate(name, None)[1])
        load_pipeline(name, pinned.revision)
        return pinned

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def quantiles(self, rows: WindowRows) -> Floats:
        windows, grid = rows.windows, cast(CovariateGrid, rows.grid)
        pipeline, panel = load_pipeline(self.name, self.revision), grid.panel
        origins, places = np.unique(cast(Ints, rows.origins), return_inverse=True)
        horizon = int(windows.ahead.max())
        found = np.empty((len(origins), horizon, len(pipeline.quantiles)))
        # Series learn from each other, so a later origin must not share a group with an earlier.
        ages = panel.last_cells[panel.series_of(origins)] - origins
        for age in np.unique(ages):
            own = np.flatnonzero(ages == age)
            given = (self._input(grid, origin, horizon) for origin in origins[own])
            inputs, centres, units = zip(*given, strict=True)
            parts = pipeline.predict(inputs, horizon, self.group_size, cross_learning=True)
            standard = torch.cat(parts).mT.float().numpy()
            found[own] = standard * np.reshape(units, (-1, 1, 1)) + np.reshape(centres, (-1, 1, 1))
        chosen = found[places[:, None], windows.ahead - 1].reshape(len(rows), -1)
        quantiles = Distribution.from_quantiles(pipeline.quantiles, chosen).quantile(self.levels)
        return quantiles.reshape(*windows.ahead.shape, -1)

    def _input(self, grid: CovariateGrid, origin: int, horizon: int) -> tuple[dict, float, float]:
        """Return one window as the model takes it, with the centre and the unit of its target."""
        panel = grid.panel
        series = int(panel.series_of(np.array(origin)))
        start = max(panel.bounds[series], min(origin + 1 - self.context, panel.last_seen[origin]))
        values = panel.values[start : origin + 1]
        # The model works in float32, so a narrow band far from zero is centred first.
        centre, unit = float(np.nanmean(values)), float(np.nanstd(values))
        given: dict[str, Any] = {"target": ((values - centre) / (unit or 1)).astype(np.float32)}
        if len(grid.covariates.known):
            first, room = start + grid.room * series, grid.room * (series + 1)
            known = grid.known[first : panel.bounds[series + 1] + room][: len(values) + horizon]
            known = np.pad(known, ((0, len(values) + horizon - len(known)), (0, 0)), "edge").T
            given["past_covariates"] = {str(j): x[: len(values)] for j, x in enumerate(known)}
            given["future_covariates"] = {str(j): x[len(values) :] for j, x in enumerate(known)}
        return given, centre, unit


@lru_cache(maxsize=1)
def load_pipeline(name: str, revision: str | None = None) -> Any:
    """Load Chronos-2 from a hub name or a folder, at ``revision`` if one is given."""
    chronos = extras.require("chronos", extra="pretrained")
    folder, found = _locate(name, revision)
    if revision not in (None, found):
        raise DataError(
            f"The weights in {name!r} are not those that this model was fitted with, so its "
            "answers would change. Put the earlier ones back, or fit the model again."
        )
    try:
        return chronos.Chronos2Pipeline.from_pretrained(str(folder), device_map="cpu")
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise _unloadable(name, error) from error


def _locate(name: str, revision: str | None) -> tuple[Path, str]:
    """Return the folder that holds a model, and its revision. A hub's is downloaded once."""
    if Path(name).is_dir():
        digest = hashlib.sha256()
        for path in sorted([*Path(name).glob("*.safetensors"), *Path(name).glob("*config.json")]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return Path(name), digest.hexdigest()
    hub = extras.require("huggingface_hub", extra="pretrained")
    try:
        folder = Path(hub.snapshot_download(name, revision=revision))
    except (OSError, ValueError) as error:
        raise _unloadable(name, error) from error
    return folder, folder.name


def _unloadable(name: str, error: Exception) -> DataError:
    return DataError(
        f"pretrained must name a Chronos-2 model on the Hugging Face hub, such as "
        f"'amazon/chronos-2', or its folder. {name!r} could not be loaded: {error}"
    )
