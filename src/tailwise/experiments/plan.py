"""A plan's TOML file: what it may hold, and the trials that it asks for."""

import itertools
import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter, ValidationError

from tailwise import limits, scores
from tailwise.data import ReadOptions
from tailwise.errors import DataError
from tailwise.evaluation import Outcomes, check, measure, read_ranges
from tailwise.evaluation.holdout import HELD_OUT
from tailwise.experiments import arguments
from tailwise.experiments.search import Span
from tailwise.experiments.trials import Score, TrialSettings
from tailwise.verdicts.quantiles import Quantiles

# Top-level keys that are settings, under the words of the commands' flags.
_ROLES = ("id", "time", "split", "exposure", "weight")
_MOST_TRIALS = 10_000
_TABLES = ("settings", "grid", "search")
_ANY_SETTING = arguments.OF_A_TABLE | arguments.OF_A_PANEL
_Values = Annotated[list[JsonValue], Field(min_length=1)]
_Count = Annotated[int, Field(gt=0)]


class ExperimentPlan(BaseModel):
    """The keys of a plan. ``docs/experiments.md`` describes each."""

    model_config = ConfigDict(frozen=True, strict=True)

    data: str
    out: str | None = None
    target: str | None = None
    horizon: _Count | None = None
    id: str | list[str] | None = None
    time: str | list[str] | None = None
    split: str | None = None
    exposure: str | None = None
    weight: str | None = None
    score: Score = "crps"
    held_out: Annotated[float, Field(gt=0, lt=1)] = HELD_OUT
    n_origins: _Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    n_trials: _Count = 20
    n_at_once: _Count = 4
    track: list[Literal["tensorboard", "wandb"]] = []
    read: dict[str, Any] = {}
    settings: dict[str, JsonValue] = {}
    grid: dict[str, _Values] = {}
    search: dict[str, Span | _Values] = {}
    accept: dict[str, Any] | None = None

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a plan, and refuse anything in it that could not work as written."""
        if not path.is_file():
            raise DataError(f"There is no file {path}. Name a plan, which is a TOML file.")
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise DataError(f"{path} is not valid TOML: {error}") from None
        if misplaced := sorted((set(content) - set(cls.model_fields)) & _ANY_SETTING):
            raise DataError(
                f"In {path}, put {misplaced[0]!r} under [settings], [grid] or [search]."
            )
        arguments.require_known(content, cls.model_fields, "A plan")
        try:
            plan = cls.model_validate(content)
        except ValidationError as error:
            raise DataError(f"In {path}, {_explained(error)}") from None
        plan._check()
        return plan

    def fixed(self) -> TrialSettings:
        """Return the settings that every trial shares."""
        top = {"target": self.target, "horizon": self.horizon}
        top |= {f"{role}_col": getattr(self, role) for role in _ROLES}
        return {name: value for name, value in top.items() if value is not None} | self.settings

    def varied(self) -> Mapping[str, Span | list[Any]]:
        """Return the values or the range of each setting that differs between trials."""
        return self.grid or self.search

    def targets(self) -> list[str]:
        """Return the columns that trials take in turn as their target, if they do."""
        names = self.varied().get("target", [])
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise DataError('The targets must be a list of columns, such as ["price", "rent"].')
        return names

    def combinations(self) -> Iterable[TrialSettings]:
        """Yield the grid's points."""
        return _product(self.grid)

    def read_options(self) -> ReadOptions:
        """Return the ``[read]`` table as the reader takes it."""
        arguments.require_known(self.read, [f.name for f in fields(ReadOptions)], "[read]")
        lists = {f.name for f in fields(ReadOptions) if f.default == ()}
        try:
            for name, value in self.read.items():
                if name not in lists:
                    TypeAdapter(ReadOptions.__annotations__[name]).validate_python(
                        value, strict=True
                    )
        except ValidationError:
            raise DataError(f"In [read], {name} cannot be {value!r}.") from None
        return ReadOptions(**self.read)

    def _check(self) -> None:
        if bool(self.grid) == bool(self.search):
            raise DataError("A plan needs a [grid] or a [search] with a setting in it, not both.")
        if self.grid and (extra := {"n_trials", "n_at_once"} & self.model_fields_set):
            raise DataError(f"{min(extra)} is for a [search]. A [grid] runs every combination.")
        fixed, varied = self.fixed(), self.varied()
        arguments.require_settings([*fixed, *varied])
        if twice := sorted((set(fixed) & set(varied)) - {"target"}):
            raise DataError(f"{twice[0]!r} is both fixed and varied. Keep one of the two.")
        if moving := sorted(arguments.OF_THE_SPLIT & set(self.search)):
            raise DataError(
                f"{moving[0]!r} decides which rows are kept back to test a search's winner, so it "
                "cannot be searched. Vary it in a [grid]."
            )
        n_trials = math.prod(map(len, self.grid.values())) if self.grid else self.n_trials
        limits.require_within(n_trials, _MOST_TRIALS, "trials", "Search, with fewer n_trials.")
        choices = {
            k: v for k, v in varied.items() if k in ("model", "loss") and isinstance(v, list)
        }
        candidates = [fixed | dict.fromkeys(varied) | choice for choice in _product(choices)]
        arguments.require_used([*fixed, *varied], candidates)
        if self.accept is not None:
            _require_figures(self.accept)


def _product(grid: Mapping[str, list[Any]]) -> Iterable[TrialSettings]:
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _explained(error: ValidationError) -> str:
    """Return the first fault, under the key that has it."""
    faults = error.errors()
    table, *inner = faults[0]["loc"]
    key = f"{inner[0]} under [{table}]" if inner and table in _TABLES else table
    if faults[0]["type"] == "missing" and not inner:
        return f"{key} is missing."
    if inner and table == "grid":
        return f"{key} must be a list of values, such as [1, 2]."
    if inner and table == "search":
        why = next(
            (f" Here {f['ctx']['error']}." for f in faults if f["type"] == "value_error"), ""
        )
        return (
            f"{key} must be a list of choices, or like {{ min = 0.1, max = 10, log = true }}.{why}"
        )
    return f"{key} is {faults[0]['input']!r}. {faults[0]['msg']}."


def _require_figures(accept: Mapping[str, Any]) -> None:
    """Try the names on made-up predictions. Those of segments and steps wait for real ones."""
    y = np.arange(1.0, 21.0)
    levels = np.union1d(scores.LEVELS, [0.005, 0.025, 0.25, 0.75, 0.975, 0.995, 0.999])
    quantiles = Quantiles(levels, y[:, None] + levels)
    metrics = measure(Outcomes(y, y, quantiles, quantiles, baseline_point=y))
    for accepted in read_ranges(accept):
        if "." not in accepted.name:
            check(metrics, {accepted.name: {"min": 0}})
