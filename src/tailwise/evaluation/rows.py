"""The rows of a file that can be learned from or scored, with faults named by the file's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from tailwise.data import Table
from tailwise.errors import DataError
from tailwise.evaluation.context import Context
from tailwise.values.names import match_column, match_columns
from tailwise.verdicts.formats import counted, label

_ROLES = ("exposure_col", "time_col", "split_col")


@dataclass(frozen=True)
class KnownRows:
    """The rows of a table whose target is known."""

    table: Table
    target: str

    @classmethod
    def of(cls, table: Table, target: str, progress: Callable[[str], None]) -> "KnownRows":
        """Leave out the rows without a target, and say how many there are."""
        values = table.numbers(target).fill_nan(None)
        known, name = values.is_not_null(), values.name
        if not known.any():
            raise DataError(f"Column {name!r} is empty in every row. Name one that holds numbers.")
        if not known.all():
            note = (
                f"Left out {counted(values.null_count(), 'row')} of {len(known):,} where {name!r} "
                f"is missing, starting with row {table.lines.filter(~known)[0]}."
            )
            progress(note)
            frame, lines = table.frame.filter(known), table.lines.filter(known)
            table = replace(table, frame=frame, lines=lines, notes=[*table.notes, note])
        return cls(table, name)

    def column(self, name: str | None) -> pl.Series | None:
        """Return the column that a flag names, if it names one."""
        frame = self.table.frame
        return None if name is None else frame[match_column(name, frame.columns)]

    def complete(self, name: str | None) -> pl.Series | None:
        """Return a column that must have a value in every row."""
        if (values := self.column(name)) is not None:
            self.table.require(values.is_not_null(), values, "a value in every row")
        return values

    def numbers(self, name: str) -> pl.Series:
        """Return a column that must have a finite number in every row."""
        values = self.table.numbers(name)
        self.table.require(values.is_finite(), values, "a finite number in every row")
        return values

    def sizes(self, name: str | None, *, positive: bool = False) -> pl.Series | None:
        """Return a column of weights or exposures. With ``positive``, none may be zero."""
        if name is None:
            return None
        values = self.numbers(name)
        self.table.require(values >= 0, values, "numbers that are not negative")
        if positive:
            self.table.require(values > 0, values, "numbers above zero")
        return values

    def with_roles(
        self, arguments: Mapping[str, Any], categorical: Sequence[str]
    ) -> dict[str, Any]:
        """Check the columns that a regressor's ``arguments`` name, and return their exact names.

        Columns that were read as ``categorical`` stay so, unless ``arguments`` lists its own.
        """
        if not all(isinstance(arguments.get(role, ""), str) for role in _ROLES):
            raise DataError("In a table, exposure, time and split each name one column.")
        columns = {
            "weight_col": self.sizes(arguments.get("weight_col")),
            "exposure_col": self.sizes(arguments.get("exposure_col"), positive=True),
            "time_col": self.complete(arguments.get("time_col")),
            "split_col": self.column(arguments.get("split_col")),
        }
        named = {role: column.name for role, column in columns.items() if column is not None}
        features = self.without(columns["weight_col"]).columns
        labels = [n for n in match_columns(categorical, self.table.frame.columns) if n in features]
        return ({"categorical": labels} if labels else {}) | dict(arguments) | named

    def without(self, *columns: pl.Series | None) -> pl.DataFrame:
        """Return the table but for the target and ``columns``."""
        names = {self.target, *(column.name for column in columns if column is not None)}
        return self.table.frame.select(c for c in self.table.frame if c.name not in names)

    def cite(self, context: Context, file: Path) -> Context:
        """Return ``context`` with the file's name, its row numbers, and how it was read."""
        lines = self.table.lines
        lines = lines if context.positions is None else lines.gather(context.positions)
        source = "standard input" if str(file) == "-" else label(file.name, 60)
        return replace(
            context,
            subtitle=f"{context.subtitle}, from {source}",
            row_names=lines.alias("Row in file").to_frame(),
            notes=[*self.table.notes, *context.notes],
        )


def features_of(
    frame: pl.DataFrame, target: str, arguments: Mapping[str, Any], *others: pl.Series | None
) -> pl.DataFrame:
    """Return the columns that a regressor with these ``arguments`` is given: not the ``others``."""
    taken = {target, *(column.name for column in others if column is not None)}
    for role in _ROLES:
        if arguments.get(role) in taken:
            flag, name = role.removesuffix("_col"), arguments[role]
            raise DataError(f"{role} or --{flag} needs a column of its own, and {name!r} is taken.")
    X = frame.select(column for column in frame if column.name not in taken)
    if not X.width:
        raise DataError(f"There is no column to predict {target!r} from. See tailwise inspect.")
    return X
