import html
import re

import matplotlib
import numpy as np
import polars as pl
import pytest
from browser import HOSTILE, assert_safe_page

from tailwise import audit
from tailwise.datasets import make_prices
from tailwise.verdicts.estimates import Estimate

RANDOM = np.random.default_rng(0).lognormal(size=60)


def audit_of_prices(n_rows):
    sales = make_prices(n_rows, random_state=0)
    quantiles = dict(zip([0.05, 0.95], sales.quantile([0.05, 0.95]).T, strict=True))
    return audit(sales.y, sales.mean, quantiles=quantiles, features=sales.X[["area", "district"]])


@pytest.fixture(scope="module")
def evaluation():
    return audit_of_prices(1000)


def test_the_size_does_not_grow_with_the_rows(evaluation):
    small, large = len(evaluation.report.html), len(audit_of_prices(50_000).report.html)
    assert large < 1.05 * small < 1_000_000


def test_a_notebook_shows_the_page_that_is_saved(evaluation, tmp_path):
    evaluation.save(tmp_path / "page.html")
    framed = html.unescape(re.search('srcdoc="([^"]*)"', evaluation._repr_html_())[1])
    saved = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert framed.partition("<body>")[2] == saved.partition("<body>")[2] != ""


def test_the_users_plot_settings_neither_change_the_page_nor_are_changed(evaluation):
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        page = audit_of_prices(1000).report.html
        assert matplotlib.rcParams["font.size"] == 30
    assert page == evaluation.report.html


@pytest.mark.parametrize(
    ("actual", "arguments"),
    [
        ([5], {"predicted": [4]}),
        (np.zeros(60), {"predicted": np.zeros(60), "quantiles": {0.1: -RANDOM, 0.9: RANDOM}}),
        (-RANDOM, {"predicted": -RANDOM[::-1], "exposure": (RANDOM > 0.5) * RANDOM}),
        (5e8 + RANDOM, {"predicted": 5e8 + RANDOM, "sample_weight": RANDOM > 1}),
        (RANDOM * 1e-30, {"quantiles": {0.9: RANDOM[::-1] * 1e-30}, "group": np.arange(60)}),
    ],
    ids=["one row", "all zero", "negative", "huge offset", "one tiny quantile"],
)
def test_odd_values_give_a_page_without_nan(actual, arguments):
    features = pl.DataFrame({"x": RANDOM, "empty": [None] * 60})[: len(actual)]
    page = audit(actual, **arguments, features=features).report.html
    assert "<svg" in page
    assert not re.search(r"\b(nan|inf)\b", page)


def test_a_figure_that_misses_by_more_than_chance_is_not_called_fine():
    assert Estimate(0.85, 0.83, 0.87).judge(0.9, tolerance=0.01, widest=0.2) == "low"
    assert Estimate(0.88, 0.865, 0.895).judge(0.9, tolerance=0.01, widest=0.2) == "unclear"
    assert Estimate(0.88, 0.85, 0.91).judge(0.9, tolerance=0.01, widest=0.2) == "fine"
    assert Estimate(0.9, 0.6, 1).judge(0.9, tolerance=0.01, widest=0.2) == "unclear"


def test_an_audit_keeps_users_text_as_text(tmp_path):
    kinds = np.where(RANDOM > 1, HOSTILE, r"$\frac$ 東京")
    features = pl.DataFrame({"id": [f"{row}{HOSTILE}" for row in range(60)], HOSTILE: kinds})
    found = audit(pl.Series(f"y{HOSTILE}", RANDOM), RANDOM**0.5, group=kinds, features=features)
    found.save(tmp_path / "page.html")
    in_charts = assert_safe_page(tmp_path / "page.html", shows=[HOSTILE])
    assert f"y{HOSTILE}" in in_charts
    assert r"$\frac$ 東京" in in_charts


def test_the_browser_check_notices_text_that_was_not_escaped(tmp_path):
    (tmp_path / "page.html").write_text(f"<!doctype html><p>{HOSTILE}</p>")
    with pytest.raises(AssertionError, match="/x"):
        assert_safe_page(tmp_path / "page.html")
