"""A verdict and its tables, as records of text. They print in a terminal, and go into a report."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["good", "bad", "neutral"]
_TEXT_WIDTH = 88
_MARKS = {"good": "ok", "bad": "!!", "neutral": "--"}


@dataclass(frozen=True)
class TextTable:
    """Rows of text. The first ``n_labels`` columns are words, and the rest figures.

    ``tones`` colours the cells at some (row, column). ``bars`` gives each row a bar, from 0 to 1.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    caption: str = ""
    n_labels: int = 1
    tones: Mapping[tuple[int, int], Tone] = field(default_factory=dict)
    bars: Sequence[float] = ()
    narrow: bool = False

    def __str__(self) -> str:
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        sides = (
            Column(justify="left" if place < self.n_labels else "right")
            for place in range(len(self.header))
        )
        grid = Table.grid(*sides, padding=(0, 3))
        for row in (self.header, *self.rows):
            grid.add_row(*map(Text, row))  # As Text, a user's "[red]" is no markup.
        # The console is wider than any table, so that no cell wraps.
        page = io.StringIO()
        Console(file=page, width=10_000, force_jupyter=False, color_system=None).print(grid)
        return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


@dataclass(frozen=True)
class Finding:
    """One question's answer: a figure, and a sentence that says what it means.

    A fault also has a few words for the headline.
    """

    topic: str
    figure: str
    text: str
    tone: Tone = "neutral"
    fault: str = ""


@dataclass(frozen=True)
class Verdict:
    """What a page opens with."""

    headline: str
    detail: str = ""
    tone: Tone = "neutral"
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()

    def as_text(self, *tables: TextTable) -> str:
        """Return the verdict for a terminal, with ``tables`` before its findings."""
        warnings = [_marked("bad", warning) for warning in self.warnings]
        findings = [_marked(finding.tone, finding.text) for finding in self.findings]
        lines = [self.headline, *warnings, textwrap.fill(self.detail, _TEXT_WIDTH)]
        opening = "\n".join(filter(None, lines))
        return "\n\n".join(filter(None, [opening, *map(str, tables), "\n".join(findings)]))


def _marked(tone: Tone, text: str) -> str:
    return textwrap.fill(f"{_MARKS[tone]}  {text}", _TEXT_WIDTH, subsequent_indent="    ")
