"""What `compare` and `experiment` give back, and the files that they write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tailwise.atomic import PathLike, write_folder
from tailwise.data import write_table
from tailwise.evaluation import CheckResult, check
from tailwise.evaluation.acceptance import METRICS_FILE
from tailwise.evaluation.evaluation import REPORT_FILE
from tailwise.evaluation.report import Report, Section, Text
from tailwise.experiments import sections, wording
from tailwise.experiments.leaderboard import Leaderboard, Place
from tailwise.experiments.trials import TrialSettings, digest
from tailwise.verdicts.formats import counted, label
from tailwise.verdicts.metrics import to_json
from tailwise.verdicts.text import Verdict

RESULTS_FILE = "results.csv"
FINAL_FILE = "final.csv"
_DIGEST_FILE = ".digest"  # Of what the other files say, so that a rerun need not draw them again.


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """Trials side by side. It prints as a leaderboard, and shows its report in a notebook.

    After a search, ``board`` holds the search's own scores, and ``final`` holds the winner and the
    untuned settings on the test rows.
    """

    board: Leaderboard
    subtitle: str
    out: Path | None
    notes: Sequence[str] = ()
    varied: Sequence[str] = ()
    accept: Mapping[str, Any] | None = None
    final: Leaderboard | None = None

    @property
    def best(self) -> TrialSettings:
        """The settings of the best trial."""
        return dict(self._winner.result.settings)

    @property
    def metrics(self) -> Mapping[str, Any]:
        """The best trial's figures on the test rows, as in ``metrics.json``."""
        return self._winner.result.metrics

    @cached_property
    def checked(self) -> CheckResult | None:
        """The best trial's figures beside the accepted ranges, if the plan has any."""
        return None if self.accept is None else check(self.metrics, self.accept)

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each trial, best first, as in ``results.csv``."""
        frame = self.board.frame()
        if self.accept is None:
            return frame
        passed = [check(place.result.metrics, self.accept).passed for place in self.board.scored]
        return frame.with_columns(accepted=pl.Series(passed + [False] * len(self.board.failed)))

    @cached_property
    def report(self) -> Report:
        """The page of ``report.html``."""
        title = label(self.best["target"], 80)
        return Report(
            title, self._verdict, [s for s in self._sections() if s.blocks], self.subtitle
        )

    def summary(self) -> str:
        """Return the verdict, the leaderboard, any check, and where the files are."""
        board = self.final or self.board
        tables = [wording.table(group, board.score, brief=True) for group in board.groups]
        parts = [self._verdict.as_text(*tables)]
        if self.checked is not None:
            parts.append(str(self.checked))
        if self.out:
            parts.append(f"Results: {self.out / RESULTS_FILE}\nReport:  {self.out / REPORT_FILE}")
        return "\n\n".join(parts)

    def write(self, out: PathLike, inputs: Sequence[PathLike | None] = ()) -> None:
        """Write ``results.csv``, ``metrics.json`` and ``report.html``, over none of ``inputs``."""
        tables = {RESULTS_FILE: self.table} | (
            {FINAL_FILE: self.final.frame()} if self.final else {}
        )
        texts = [
            repr(self._verdict),
            self.subtitle,
            *self.notes,
            *(t.write_csv() for t in tables.values()),
        ]
        stamp = digest(*map(str.encode, texts))
        files = [Path(out, name) for name in (_DIGEST_FILE, METRICS_FILE, REPORT_FILE, *tables)]
        if all(map(Path.is_file, files)) and files[0].read_text() == stamp:
            return
        with write_folder(out, inputs) as folder:
            for name, frame in tables.items():
                write_table(frame, folder / name)
            (folder / METRICS_FILE).write_text(to_json(self.metrics), encoding="utf-8")
            self.report.save(folder / REPORT_FILE)
            (folder / _DIGEST_FILE).write_text(stamp)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    @property
    def _winner(self) -> Place:
        if self.final is None:
            return self.board.best
        return next(place for place in self.final.scored if place.name == self.board.best.name)

    @property
    def _failed(self) -> list[Place]:
        return self.board.failed + (self.final.failed if self.final else [])

    @cached_property
    def _verdict(self) -> Verdict:
        warnings = []
        if failed := self._failed:
            first = f"{label(failed[0].name, 60)}: {label(failed[0].result.error, 300)}"
            warnings.append(f"{counted(len(failed), 'trial')} failed. {first}")
        if self.checked is not None and not self.checked:
            missed = ", ".join(label(row.name) for row in self.checked.rows if not row.passed)
            warnings.append(f"The best trial is outside the accepted range of {missed}.")
        if self.final is None:
            return wording.verdict(self.board, warnings)
        return wording.search_verdict(self.final, self._winner.name, warnings)

    def _sections(self) -> list[Section]:
        settings = sections.settings_section(self.board, self.varied)
        if self.final is None:
            first = [sections.leaderboard_section(self.board, "Which is best?", "Ranks"), settings]
        else:
            intro = "The search chose by these scores, so the best of them is flattering."
            first = [
                sections.leaderboard_section(self.final, "Did tuning help?", "Test rows"),
                settings,
                sections.leaderboard_section(self.board, "What was tried?", "Trials", intro),
            ]
        notes = [*self.notes, *self._winner.result.notes]
        return [
            *first,
            sections.curves_section(self.board),
            sections.failures_section(self._failed),
            Section("Notes", [Text(note) for note in dict.fromkeys(notes)]),
        ]
