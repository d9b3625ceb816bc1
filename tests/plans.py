"""Small simulated files, and plans that read them."""

from textwrap import dedent

import polars as pl

from tailwise.datasets import make_prices


def make_houses(n_rows=300):
    sales = make_prices(n_rows, random_state=0)
    return sales.X.select("area", "rooms", "district").with_columns(price=sales.y.round())


def write_plan(folder, text, houses=None):
    """Write ``houses.csv`` and a plan that predicts its price into ``out``, and return the plan."""
    (make_houses() if houses is None else houses).write_csv(folder / "houses.csv")
    plan = folder / "plan.toml"
    plan.write_text('data = "houses.csv"\ntarget = "price"\nout = "out"\n' + dedent(text))
    return plan


def stored(folder):
    """Return each stored trial's file, with what would change if it were written again."""
    files = (folder / "out" / "trials").glob("*.json")
    return {file.name: (file.stat().st_ino, file.read_bytes()) for file in files}


def read_results(folder):
    return pl.read_csv(folder / "out" / "results.csv")
