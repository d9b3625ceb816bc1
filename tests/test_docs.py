"""Run the manual's Python examples. The blocks of one page share their names."""

import doctest
import re
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)[^)]*\)")


def examples(page):
    return EXAMPLE.findall(page.read_text("utf-8"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


def test_the_readme_shows_its_examples_real_output():
    (session,) = re.findall(r"```pycon\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    names = {}
    for example in doctest.DocTestParser().get_examples(session):
        if not example.want:
            exec(example.source, names)
            continue
        shown = [float(number) for number in re.findall(r"\d+\.?\d*", example.want)]
        # Training rounds differently on another processor, which moves a far quantile a little.
        assert_allclose(eval(example.source, names).ravel(), shown, rtol=0.1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = LINK.findall(re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL))
    assert not [link for link in links if not (page.parent / link).exists()]
