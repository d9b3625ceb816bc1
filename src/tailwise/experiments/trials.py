"""What a trial is given, and what it gives back."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib.metadata import version
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

Score = Literal["crps", "tail_score"]


@dataclass(frozen=True)
class Study:
    """The data, and how it is split. Every trial of a study is scored on the same rows.

    ``time_col`` and ``split_col`` shape a table's split; ``id_col`` and ``time_col`` name a
    panel's series and times. ``targets`` lists each column that some trial predicts, so that
    none is a feature for another.
    """

    frame: pl.DataFrame = field(repr=False)
    targets: tuple[str, ...]
    id_col: str | None = None
    time_col: str | None = None
    split_col: str | None = None
    weight_col: str | None = None
    n_origins: int | None = None
    seed: int = 0

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the columns' names and types, and of every cell in order."""
        digest = hashlib.sha256(repr(self.frame.schema).encode())
        text = self.frame.cast({pl.Categorical: pl.String})  # Codes differ between processes.
        digest.update(text.hash_rows().to_numpy().tobytes())
        return digest.hexdigest()[:16]

    def key(self, trial: "Trial") -> str:
        """Return a digest of everything that decides the trial's result."""
        split = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "frame"}
        parts = [version("tailwise"), self.fingerprint, split, trial.settings, trial.tuning]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Trial:
    """One fit. ``settings`` holds ``target``, and arguments of the estimator and of its loss.

    With a ``horizon`` it is a backtest. A ``tuning`` trial never sees the study's test rows,
    and is scored on a part of the training rows.
    """

    name: str
    settings: dict[str, Any]
    tuning: bool = False


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Curve(_Record):
    """A training curve, in a form that loads without torch."""

    name: str
    train_loss: list[float]
    held_out_loss: list[float]
    grad_norm: list[float]
    best_epoch: int


class Units(_Record):
    """Mean scores of groups of scored rows: all that a paired interval needs, at a bounded size."""

    crps: list[float]
    tail_score: list[float]
    weights: list[float]
    clusters: list[int] | None
    time: list[int] | None


class Result(_Record):
    """A finished trial. A failed one has an ``error`` and no scores."""

    settings: dict[str, Any]
    fingerprint: str
    error: str | None = None
    seconds: float | None = None
    metrics: dict[str, Any] = {}
    curves: list[Curve] = []
    units: Units | None = None

    @property
    def n_epochs(self) -> int | None:
        """The epochs or boosting rounds trained, over all of the model's parts."""
        return sum(len(curve.held_out_loss) for curve in self.curves) or None
