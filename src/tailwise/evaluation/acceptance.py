"""Hold a run's figures against accepted ranges."""

import difflib
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from tailwise.atomic import PathLike, recover
from tailwise.errors import DataError
from tailwise.verdicts import formats
from tailwise.verdicts.text import TextTable

METRICS_FILE = "metrics.json"
_EXAMPLE = "coverage_90 = { min = 0.87, max = 0.93 }"


class HasMetrics(Protocol):
    """A run held in memory, such as an ``Evaluation``."""

    @property
    def metrics(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Range:
    """The accepted values of one figure, both ends included. ``*`` in a name matches any part."""

    name: str
    min: float = -math.inf
    max: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.min):
            return f"at most {self.max:,}"
        if math.isinf(self.max):
            return f"at least {self.min:,}"
        return f"{self.min:,} to {self.max:,}"


@dataclass(frozen=True)
class Checked:
    """One figure beside its range."""

    name: str
    value: float
    accepted: Range

    @property
    def passed(self) -> bool:
        """Whether the figure is finite and in its range."""
        return math.isfinite(self.value) and self.accepted.min <= self.value <= self.accepted.max

    def shown(self) -> str:
        """Return the figure, rounded only where that leaves it on the same side of its range."""
        if not math.isfinite(self.value):
            return "not finite"
        text = formats.number(self.value, digits=4)
        rounded = Checked(self.name, float(text.replace(",", "")), self.accepted)
        return text if rounded.passed == self.passed else repr(self.value)


@dataclass(frozen=True, repr=False)
class CheckResult:
    """Each figure beside its range. It is true when they all hold, and prints as a table."""

    rows: Sequence[Checked]

    @property
    def passed(self) -> bool:
        """Whether every figure is in its range."""
        return all(row.passed for row in self.rows)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [
            [
                "ok" if row.passed else "FAIL",
                formats.label(row.name, 100),
                row.shown(),
                str(row.accepted),
            ]
            for row in self.rows
        ]
        table = TextTable(["", "Figure", "Value", "Accepted"], lines, n_labels=4)
        n_failed = sum(not row.passed for row in self.rows)
        outcome = f"{n_failed} failed" if n_failed else "all hold"
        return f"{table}\n\n{formats.counted(len(self.rows), 'figure')} checked: {outcome}."


def check(
    run: PathLike | Mapping[str, Any] | HasMetrics, accept: PathLike | Mapping[str, Any]
) -> CheckResult:
    """Hold figures against their accepted ranges.

    Parameters
    ----------
    run : path, dict or Evaluation
        A run's folder, its ``metrics.json``, or its figures.
    accept : path or dict
        A TOML file with an ``[accept]`` table, or that table. A figure of a segment or a group is
        named by its path, such as ``"groups.north.bias"``, in which ``*`` stands for each one.

    Raises
    ------
    DataError
        If a name is unknown, or a range is malformed.

    Examples
    --------
    >>> check({"coverage_90": 0.84}, {"coverage_90": {"min": 0.87, "max": 0.93}}).passed
    False
    """
    ranges = read_ranges(accept)
    figures = dict(flatten(_read_metrics(run)))
    rows = [
        Checked(name, figures[name], accepted)
        for accepted in ranges
        for name in _matches(accepted.name, figures)
    ]
    return CheckResult(rows)


def read_ranges(accept: PathLike | Mapping[str, Any]) -> list[Range]:
    """Return the ranges of a TOML file or of its ``[accept]`` table, refusing malformed ones."""
    if not isinstance(accept, Mapping):
        path, accept = accept, _parse(Path(accept), tomllib.loads, "TOML")
        if "accept" not in accept:
            raise DataError(f"{path} has no [accept] table. Add one, with lines like: {_EXAMPLE}")
    table = accept.get("accept", accept)
    ranges = list(_ranges(table, [])) if isinstance(table, Mapping) and table else []
    if not ranges:
        raise DataError(f"[accept] holds no range, so nothing would be checked. Add: {_EXAMPLE}")
    return ranges


def flatten(metrics: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Yield each figure under its dotted name. JSON's ``null`` is ``nan``."""
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        elif value is None or isinstance(value, int | float):
            yield f"{prefix}{name}", math.nan if value is None else value


def _ranges(entry: object, path: list[str]) -> Iterator[Range]:
    name = ".".join(path)
    if not isinstance(entry, Mapping) or not entry:
        raise DataError(f"{name!r} needs a min, a max or both, as in: {_EXAMPLE}")
    if not path or any(isinstance(value, Mapping) for value in entry.values()):
        for key, value in entry.items():
            yield from _ranges(value, [*path, str(key)])
        return
    from pydantic import Field, TypeAdapter, ValidationError  # A run that checks nothing is spared.

    bounds = dict[Literal["min", "max"], Annotated[float, Field(ge=-math.inf)]]  # NaN fails this.
    try:
        TypeAdapter(bounds).validate_python(dict(entry), strict=True)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise DataError(
            f"The {key} of {name!r} must be a number such as 0.9, not {entry[key]!r}."
            if key in ("min", "max")
            else f"The range of {name!r} takes min and max, not {key!r}: {_EXAMPLE}"
        ) from None
    accepted = Range(name, **entry)
    if accepted.min > accepted.max:
        raise DataError(f"The min of {name!r} is above its max, so nothing could pass. Swap them.")
    yield accepted


def _matches(name: str, figures: Mapping[str, float]) -> list[str]:
    if name in figures:
        return [name]
    pattern = re.compile(".+".join(map(re.escape, re.split(r"\*+", name))), re.DOTALL)
    if found := list(filter(pattern.fullmatch, figures)):
        return found
    nearest = difflib.get_close_matches(name, figures, n=1, cutoff=0)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    raise DataError(f"This run has no figure named {name!r}. {hint}{METRICS_FILE} lists them all.")


def _read_metrics(run: PathLike | Mapping[str, Any] | HasMetrics) -> Mapping[str, Any]:
    if isinstance(run, Mapping):
        return run
    if hasattr(run, "metrics"):
        return run.metrics
    path = Path(run)
    recover(path)
    if path.is_dir():
        path /= METRICS_FILE
    if not path.exists():
        raise DataError(f"{path} does not exist. Name the --out folder of fit, forecast or audit.")
    return _parse(path, json.loads, "JSON")


def _parse(path: Path, loads: Callable[[str], Any], language: str) -> Mapping[str, Any]:
    try:
        content = loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid {language}: {error}") from None
    if not isinstance(content, Mapping):
        raise DataError(f"{path} must hold names with their figures, and holds something else.")
    return content
