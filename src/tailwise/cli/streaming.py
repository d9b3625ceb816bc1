"""Predicting the rows of a file of any length, a block at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from tailwise.arrays import Floats
from tailwise.atomic import PathLike
from tailwise.data import ROW, ColumnType, Dialect, Reading, ReadOptions, Table, read_blocks
from tailwise.data.writer import is_parquet, write_blocks
from tailwise.distribution.answers import Questions
from tailwise.errors import DataError
from tailwise.evaluation.holdout import has_own_point
from tailwise.preprocessing.encoders import Categories, Dates
from tailwise.regression.regressor import Point, TailRegressor
from tailwise.values.days import FORMATS
from tailwise.values.names import find_column, is_named_as_id, listed, match_column, match_columns

_ROWS_PER_CALL = 1 << 16
_CELLS_PER_CALL = 1 << 22


@dataclass
class Tally:
    """What the user should hear once a file is done."""

    n_rows: int = 0
    n_unseen: int = 0
    unseen: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)  # A set that keeps its order.

    def lines(self) -> list[str]:
        counts = ", ".join(f"{name!r} in {n:,}" for name, n in self.unseen.most_common(5))
        unseen = (
            f"{self.n_unseen:,} of {self.n_rows:,} rows hold a category or a missing value that "
            f"training hardly saw, or a number far outside its range: {counts}."
        )
        return [*self.notes, unseen] if self.n_unseen else [*self.notes]


@dataclass(frozen=True)
class FilePredictor:
    """A model, and what is asked of it about files."""

    model: TailRegressor
    questions: Questions
    options: ReadOptions
    point: Point | None = None
    explain: bool = False
    seed: tuple[int, ...] = (0,)

    def write_rows(self, source: PathLike, out: PathLike) -> Tally:
        """Write the rows of ``source`` as they stand, each with its answers."""
        tally = Tally()
        write_blocks(self._blocks(source, is_parquet(out), tally), out, inputs=[source])
        return tally

    def write_totals(self, source: PathLike, out: PathLike, by: Sequence[str]) -> Tally:
        """Write the answers for the sum over each group of rows, or over all of them."""
        tally, model = Tally(), self.model
        extra = [name for name in (model.time_col, model.split_col) if name]
        extra += [part for name in by for part in (name, *name.split(","))]
        blocks = [table.frame for _, table in self._read(source, extra, tally)]
        frame = pl.concat(blocks, how="vertical_relaxed")
        names = match_columns(by, frame.columns)
        totals = model.predict_total(frame, by=names or None)
        labels = totals.groups.reshape(len(totals), -1).T.tolist()
        groups = dict(zip(names or ["group"], labels, strict=True))
        answers = self.questions.answer(totals, np.random.default_rng(self.seed))
        write_blocks([_joined(pl.DataFrame(groups), answers, tally)], out, inputs=[source])
        return tally

    def _blocks(self, source: PathLike, typed: bool, tally: Tally) -> Iterator[pl.DataFrame]:
        rng, questions = np.random.default_rng(self.seed), self.questions
        n_answers = len(questions.levels) + questions.n_draws + 1
        step = max(min(_ROWS_PER_CALL, _CELLS_PER_CALL // n_answers), 1)
        for cells, table in self._read(source, questions.limit_columns, tally):
            for name in questions.limit_columns:
                match_column(name, cells.columns)
            if typed:
                cells = cells.with_columns(_measures(cells, table))
            for start in range(0, cells.height, step):
                frame, lines = table.frame.slice(start, step), table.lines.slice(start, step)
                answers = self._answer(replace(table, frame=frame, lines=lines), rng)
                answers["unfamiliar"] = self._unfamiliar(frame, tally)
                yield _joined(cells.slice(start, step), answers, tally)

    def _answer(self, rows: Table, rng: np.random.Generator) -> dict:
        model, X = self.model, rows.frame
        predicted = model.predict_distribution(X)
        answers: dict = self.questions.answer(predicted, rng, partial(_limits, rows))
        if self.point:
            answers[self.point] = model.point_of(predicted, self.point)
        elif has_own_point(model):
            answers["point"] = model.predict(X)
        if self.explain:
            answers |= model.explain(X).to_frame().to_dict()
        return answers

    def _unfamiliar(self, X: pl.DataFrame, tally: Tally) -> pl.Series:
        """Name each row's columns that lie outside what training saw. Most rows have none."""
        if not tally.n_unseen:  # These rows are counted already, so there is nothing to list.
            return pl.repeat(None, len(X), dtype=pl.String, eager=True)
        names = [", ".join(row) or None for row in self.model.unfamiliar(X)]
        return pl.Series(names, dtype=pl.String)

    def _read(
        self, source: PathLike, extra: Sequence[str], tally: Tally
    ) -> Iterator[tuple[pl.DataFrame, Table]]:
        """Yield blocks of cells, and the columns that the model needs of them, checked."""
        model = self.model
        needed = [*model.features_.used, *filter(None, [model.exposure_col])]
        by_name = hasattr(model, "feature_names_in_")
        wanted = [*needed, *extra] if by_name else None
        for cells, table in read_blocks(source, self.options, _reading_of(model), wanted):
            tally.notes |= dict.fromkeys(table.notes)
            if by_name and (absent := [n for n in needed if not find_column(n, cells.columns)]):
                raise DataError(
                    f"The model needs {listed(absent)}, which {source} lacks. "
                    f"Its columns are {listed(cells.columns)}."
                )
            if not cells.height:
                continue
            if by_name and model.exposure_col:
                exposure = table.numbers(model.exposure_col)
                table.require(exposure > 0, exposure, "an exposure above zero")
            if not table.frame.width:  # A model may use no column, and still needs its rows.
                table = replace(table, frame=table.lines.alias(ROW).to_frame())
            unseen = model.count_unseen(table.frame)
            tally.n_rows += cells.height
            tally.n_unseen += unseen.n_rows
            tally.unseen.update(unseen.by_column)
            yield cells, table
        if not tally.n_rows:
            raise DataError(f"{source} has no rows of data. See tailwise inspect.")


def _limits(rows: Table, name: str) -> Floats:
    values = rows.numbers(name)
    rows.require(values.is_not_null(), values, "a limit in every row")
    return values.to_numpy()


def _reading_of(model: TailRegressor) -> Reading:
    """Return how the model's file was read. One fitted in Python knows only its columns' kinds."""
    if reading := getattr(model, "reading_", None):
        return reading
    types = {}
    for column in model.features_.columns:
        if isinstance(column, Dates):
            order = column.format if column.format in FORMATS else None
            types[column.name] = ColumnType("date", order)
        else:
            types[column.name] = ColumnType("text" if isinstance(column, Categories) else "empty")
    return Reading(ReadOptions(), Dialect("parquet"), types)


def _measures(cells: pl.DataFrame, table: Table) -> list[pl.Series]:
    """Return as numbers the model's columns that came as text, in one type for every block."""
    numeric = [name for name, type in table.reading.columns.items() if type.kind == "number"]
    texts = [name for name in numeric if cells[name].dtype == pl.String]
    return [table.numbers(name) for name in texts if not is_named_as_id(name)]


def _joined(cells: pl.DataFrame, answers: dict, tally: Tally) -> pl.DataFrame:
    """Put the answers after the cells. An input column that has an answer's name gives it up."""
    for name in [name for name in cells.columns if name in answers]:
        new = f"{name}_input"
        while new in cells.columns:
            new += "_"
        cells = cells.rename({name: new})
        tally.notes[f"The input's column {name!r} is written as {new!r}."] = None
    return cells.hstack(pl.DataFrame(answers))
