"""One HTML page that works offline."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import jinja2

from tailwise.atomic import PathLike, write_file
from tailwise.evaluation.report.charts import Chart
from tailwise.verdicts.text import TextTable, Tone, Verdict


@dataclass(frozen=True)
class Text:
    """A paragraph. A ``tone`` sets it apart as a finding."""

    text: str
    tone: Tone | None = None


Block = Text | TextTable | Chart


@dataclass(frozen=True)
class Section:
    """A heading with its blocks. ``short`` is its name in the page's menu."""

    title: str
    blocks: Sequence[Block]
    short: str = ""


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
