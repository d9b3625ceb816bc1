"""One HTML page that works offline, and the same opening as plain text."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import jinja2

from tailwise.atomic import PathLike, write_file
from tailwise.evaluation.report.charts import Chart

Tone = Literal["good", "bad", "neutral"]
_TEXT_WIDTH = 88
_MARKS = {"good": "ok", "bad": "!!", "neutral": "--"}


@dataclass(frozen=True)
class Text:
    """A paragraph. A ``tone`` sets it apart as a finding."""

    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Table:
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
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = ["<" if place < self.n_labels else ">" for place in range(len(widths))]
        specs = [f"{align}{width}" for align, width in zip(aligns, widths, strict=True)]
        return "\n".join("   ".join(map(format, line, specs)).rstrip() for line in lines)


Block = Text | Table | Chart


@dataclass(frozen=True)
class Section:
    """A heading with its blocks. ``short`` is its name in the page's menu."""

    title: str
    blocks: Sequence[Block]
    short: str = ""


@dataclass(frozen=True)
class Finding:
    """One question's answer: a figure, and a sentence that says what it means."""

    topic: str
    figure: str
    text: str
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Verdict:
    """What a page opens with."""

    headline: str
    detail: str = ""
    tone: Tone = "neutral"
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()

    def as_text(self, *tables: Table) -> str:
        """Return the verdict for a terminal, with ``tables`` before its findings."""
        marked = [(finding.tone, finding.text) for finding in self.findings]
        marked += [("bad", warning) for warning in self.warnings]
        findings = [
            textwrap.fill(f"{_MARKS[tone]}  {text}", _TEXT_WIDTH, subsequent_indent="    ")
            for tone, text in marked
        ]
        opening = f"{self.headline}\n{textwrap.fill(self.detail, _TEXT_WIDTH)}".strip()
        return "\n\n".join(filter(None, [opening, *map(str, tables), "\n".join(findings)]))


@dataclass(frozen=True, repr=False)
class Report:
    """A page that can be saved, and shows itself in a notebook."""

    title: str
    verdict: Verdict
    sections: Sequence[Section]
    subtitle: str = ""

    @cached_property
    def html(self) -> str:
        """The whole page. It holds no script, and asks for nothing outside itself."""
        # Matplotlib is slow to import, and figures alone do not need it.
        from tailwise.evaluation.report.drawing import draw, drawing_style

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "templates"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
        with drawing_style():
            return environment.get_template("page.html").render(report=self, draw=draw)

    def save(self, path: PathLike) -> None:
        """Write the page to ``path``."""
        with write_file(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Report on {self.title}: {self.verdict.headline}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        frame = 'title="Tailwise report" style="width:100%;height:760px;border:0"'
        # Without a base of its own, the menu's links would load the notebook into the frame.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return f'<iframe {frame} srcdoc="{html.escape(page)}"></iframe>'
