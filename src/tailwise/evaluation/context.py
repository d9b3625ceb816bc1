"""What a report says about a run, beside its figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from tailwise.arrays import Ints
from tailwise.engine.dataset import TrainingCurve
from tailwise.evaluation.report import Section
from tailwise.verdicts.metrics import Metrics
from tailwise.verdicts.verdict import Subject

if TYPE_CHECKING:
    from tailwise.engine.tail import TailFit


@dataclass(frozen=True)
class Context(Subject):
    """The words and the extras of a report.

    Attributes
    ----------
    target, subtitle
        The name of the target, and a few words on the kind of run.
    unit
        What the scored values are measured in, where they are divided by a scale.
    method
        How the scored rows were chosen, and what the baseline is.
    positions, row_names, features
        For each scored row: its index among all the rows, the columns that identify it in place
        of that, and its features.
    importances
        Each feature's share in the model.
    tail
        The tail that the model fitted to outcomes.
    notes
        What else is worth knowing.
    extra_sections
        Makes, from the figures, the sections that only this kind of run has.
    """

    target: str = "value"
    subtitle: str = ""
    unit: str = ""
    method: str = ""
    positions: Ints | None = None
    row_names: pl.DataFrame | None = None
    features: pl.DataFrame | None = None
    importances: Mapping[str, float] = field(default_factory=dict)
    curves: Sequence[TrainingCurve] = ()
    tail: "TailFit | None" = None
    notes: Sequence[str] = ()
    extra_sections: Callable[[Metrics], Iterable[Section]] = lambda metrics: ()


def name_of(column: object) -> str:
    """Return the name of a pandas or polars column; an array has none."""
    name = getattr(column, "name", None)
    return name if name and isinstance(name, str) else Context.target
