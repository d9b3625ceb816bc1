"""One run's evidence: its figures, its verdict and its report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tailwise.atomic import PathLike, write_file
from tailwise.evaluation.acceptance import METRICS_FILE
from tailwise.evaluation.context import Context
from tailwise.evaluation.report import Report, Section
from tailwise.evaluation.sections import (
    calibration,
    details,
    errors,
    pricing,
    tail,
    tariff,
    training,
)
from tailwise.verdicts.formats import label
from tailwise.verdicts.metrics import Metrics, measure, to_json
from tailwise.verdicts.outcomes import Outcomes, Scored
from tailwise.verdicts.text import Verdict
from tailwise.verdicts.verdict import score_table, verdict

REPORT_FILE = "report.html"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How good some predictions are. It prints as a summary, and shows its report in a notebook.

    ``evaluate`` and ``audit`` make one. Nothing is drawn until the report is asked for.
    """

    outcomes: Outcomes
    context: Context = Context()  # noqa: RUF009 (it is frozen)

    @cached_property
    def metrics(self) -> Metrics:
        """The figures of ``metrics.json``, by name."""
        fit = self.context.tail
        return measure(self.outcomes, self._rows) | ({} if fit is None else tail.tail_figures(fit))

    @cached_property
    def verdict(self) -> Verdict:
        """The gain over the baseline and the main findings, in plain words."""
        return verdict(self._rows, self.metrics, self.context)

    @cached_property
    def report(self) -> Report:
        """The page of ``report.html``."""
        title = label(self.context.target, 80)
        return Report(title, self.verdict, list(self._sections()), self.context.subtitle)

    def summary(self) -> str:
        """Return the verdict and the scores as text."""
        tables = (
            [score_table(self.metrics, self._rows.point_is_mean)] if "gain" in self.metrics else []
        )
        return self.verdict.as_text(*tables)

    def save(self, path: PathLike) -> None:
        """Write the report to ``path``, one HTML file."""
        self.report.save(path)

    def write(self, folder: PathLike) -> None:
        """Write ``metrics.json`` and ``report.html`` into ``folder``."""
        files = {METRICS_FILE: to_json(self.metrics), REPORT_FILE: self.report.html}
        for name, text in files.items():
            with write_file(Path(folder, name)) as draft:
                draft.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    @cached_property
    def _rows(self) -> Scored:
        return Scored.of(self.outcomes)

    def _sections(self) -> Iterator[Section]:
        rows, point, metrics, context = self._rows, self._rows.point, self.metrics, self.context
        features = pricing.main_features(rows, context)
        if "gain" in metrics:
            yield details.baseline_section(rows, metrics, context)
        if self.outcomes.deviance_power is not None:
            yield tariff.tariff_section(rows, features)
        yield from context.extra_sections(metrics)
        if point is not None:
            yield errors.errors_section(rows, point, metrics, context)
            yield errors.slope_section(rows, point, metrics, context)
        if rows.ranks is not None:
            yield calibration.calibration_section(self.outcomes, rows, rows.ranks, metrics)
        if context.tail is not None:
            yield tail.tail_section(context.tail)
        if point is not None and context.features is not None:
            yield pricing.ranking_section(rows, point, metrics, context)
        if "cod" in metrics:
            yield pricing.ratios_section(metrics)
        if point is not None and features.width:
            yield pricing.features_section(rows, point, features)
        if "groups" in metrics:
            yield details.groups_section(rows, metrics)
        worst = details.worst_rows(self.outcomes, rows, context, features)
        yield Section("Which rows went wrong?", [worst], "Rows")
        if any(context.importances.values()):
            yield Section("What does it rely on?", [details.importances(context)], "Drivers")
        if context.curves:
            yield training.training_section(context.curves)
        yield details.notes_section(context)
