"""What a trial is given, and what it gives back."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

Score = Literal["crps", "tail_score"]
TrialSettings = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One fit. ``settings`` holds ``target``, and arguments of the estimator and of its loss.

    With a ``horizon`` it is a backtest. A ``tuning`` trial never sees the study's test rows,
    and is scored on a part of the training rows.
    """

    name: str
    settings: TrialSettings
    tuning: bool = False


@dataclass(frozen=True)
class Study:
    """The data, and how much of it is scored. A trial's own ``random_state`` moves no row.

    ``targets`` lists each column that some trial predicts, so that in a table none is a feature
    for another. ``held_out`` is a table's share of test rows, and ``n_origins`` a panel's.
    """

    frame: pl.DataFrame = field(repr=False)
    targets: tuple[str, ...]
    held_out: float
    n_origins: int | None
    seed: int

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the columns' names and types, and of every cell in order."""
        text = self.frame.cast({pl.Categorical: pl.String})  # Codes differ between processes.
        return digest(repr(self.frame.schema).encode(), text.hash_rows().to_numpy().tobytes())

    def key(self, trial: Trial) -> str:
        """Return a digest of everything that decides the trial's result."""
        split = [sorted(self.targets), self.held_out, self.n_origins, self.seed]
        parts = [_VERSION, self.fingerprint, split, trial.settings, trial.tuning]
        return digest(json.dumps(parts, sort_keys=True).encode())


def digest(*parts: bytes) -> str:
    """Return 16 characters that stand for ``parts``."""
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


_VERSION = version("tailwise")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class StoredCurve(_Record):
    """A training curve, as plain data."""

    name: str
    train_loss: list[float]
    held_out_loss: list[float]
    grad_norm: list[float]


class PooledScores(_Record):
    """Mean scores of pools of scored rows: all that a paired interval needs, at a bounded size.

    Two trials can be paired if they have the same ``rows``, a digest of the scored values.
    """

    rows: str
    n_rows: int
    scores: dict[Score, list[float]]
    weights: list[float]
    clusters: list[int] | None
    time: list[int] | None


class Result(_Record):
    """A finished trial. A failed one has an ``error`` and no ``units``."""

    settings: TrialSettings
    fingerprint: str
    error: str | None = None
    seconds: float | None = None
    metrics: dict[str, Any] = {}
    curves: list[StoredCurve] = []
    notes: list[str] = []
    leaks: list[str] = []  # Those of the notes that name a likely leak.
    units: PooledScores | None = None
    tracked: list[str] = []  # The trackers that have it.

    @property
    def n_epochs(self) -> int | None:
        """The epochs trained, over all of the model's networks."""
        return sum(len(curve.held_out_loss) for curve in self.curves) or None


@dataclass(frozen=True)
class Entry:
    """A result, under the name that tells its trial from the others."""

    name: str
    result: Result
