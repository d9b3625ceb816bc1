"""The caller's file or frame, checked once for all the trials, with its columns' exact names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tailwise.data import ReadOptions, read, read_panel
from tailwise.errors import DataError
from tailwise.evaluation.context import name_of
from tailwise.evaluation.rows import KnownRows
from tailwise.experiments.trials import TrialSettings
from tailwise.preprocessing.frames import to_polars, to_series
from tailwise.values.names import match_column, match_columns

_NO_TARGET = "Name the column to predict with target. To compare forecasts, give a horizon."


@dataclass(frozen=True)
class Inputs:
    """The data, the columns to predict, and the settings that all the trials share."""

    frame: pl.DataFrame
    targets: tuple[str, ...]
    fixed: TrialSettings
    notes: Sequence[str] = ()

    def settle(self, choice: TrialSettings) -> TrialSettings:
        """Return a trial's whole settings, from its own. ``False`` leaves one at its default."""
        # TOML has no null, and no setting is a boolean.
        settings = {
            name: value for name, value in (self.fixed | choice).items() if value is not False
        }
        return settings | {"target": match_column(settings["target"], self.frame.columns)}


def frame_inputs(data: Any, target: Any, fixed: TrialSettings) -> Inputs:
    """Take a frame or an array. ``target`` is a column's name, or its values."""
    frame = to_polars(data)
    if target is None and "horizon" not in fixed:
        raise DataError(_NO_TARGET)
    if target is None or isinstance(target, str):
        name = match_column(target or "y", frame.columns)
    else:
        name, values = name_of(target), to_series(target)
        if len(values) != len(frame):
            raise DataError(f"target has {len(values):,} values, for {len(frame):,} rows.")
        if name in frame.columns:
            raise DataError(f"The data has a column {name!r} too. If it is the target, name it.")
        frame = frame.with_columns(values.alias(name))
    return Inputs(frame, (name,), fixed | {"target": name})


def read_inputs(
    file: Path,
    options: ReadOptions,
    fixed: TrialSettings,
    progress: Callable[[str], None],
    *,
    is_panel: bool,
    other_targets: Sequence[str] = (),
) -> Inputs:
    """Read a file as ``fit`` or ``forecast`` would."""
    names = [*([fixed["target"]] if "target" in fixed else []), *other_targets]
    return (_read_panel if is_panel else _read_table)(file, options, fixed, names, progress)


def _read_table(
    file: Path,
    options: ReadOptions,
    fixed: TrialSettings,
    names: list[str],
    progress: Callable[[str], None],
) -> Inputs:
    if not names:
        raise DataError(_NO_TARGET)
    table = read(file, options)
    for note in table.notes:
        progress(note)
    for name in names:  # Every target is scored on the same rows.
        rows = KnownRows.of(table, name, progress)
        table = rows.table
    targets = {y.name: y for y in map(rows.numbers, names)}
    labels = match_columns(options.categorical, table.frame.columns)
    fixed = rows.with_roles(fixed, [name for name in labels if name not in targets])
    fixed |= {"target": next(iter(targets))}
    return Inputs(table.frame.with_columns(*targets.values()), tuple(targets), fixed, table.notes)


def _read_panel(
    file: Path,
    options: ReadOptions,
    fixed: TrialSettings,
    names: list[str],
    progress: Callable[[str], None],
) -> Inputs:
    roles = {"id": fixed.get("id_col", ()), "time": fixed.get("time_col", ())}
    panel = read_panel(file, options, target=names[0] if names else None, **roles)
    for note in panel.notes:
        progress(note)
    others = [match_column(name, panel.frame.columns) for name in names[1:]]
    found: TrialSettings = {
        "id_col": panel.id_col,
        "time_col": panel.time_col,
        "target": panel.target_col,
    }
    if isinstance(known := fixed.get("known_cols"), list):
        found["known_cols"] = match_columns(map(str, known), panel.frame.columns)
    targets = tuple(dict.fromkeys([panel.target_col, *others]))
    return Inputs(panel.frame, targets, fixed | found, panel.notes)
