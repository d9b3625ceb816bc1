"""What the reader decides holds from the file to the prediction."""

import numpy as np
import polars as pl
import pytest

from tailwise import read_table
from tailwise.cli import run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("fitted"), np.random.default_rng(0)
    units = rng.choice(["mW", "MW"], 300, p=[0.3, 0.7])
    y = np.where(units == "mW", 10, 100) * rng.lognormal(0, 0.05, 300)
    rates = [f"{rate:.1f}%" for rate in rng.uniform(1, 4, 300)]
    pl.DataFrame({"unit": units, "rate": rates, "y": y}).write_csv(folder / "a.csv")
    flags = ["--target", "y", "--model", "glm", "--out", str(folder / "run")]
    assert run(["fit", str(folder / "a.csv"), *flags]) == 0
    return folder


def predict(folder, text):
    (folder / "new.csv").write_text(text)
    files = [str(folder / name) for name in ("run", "new.csv")]
    return run(["predict", *files, "--out", str(folder / "out.csv")])


def test_a_label_that_is_rare_among_the_rows_to_predict_keeps_its_own_answer(folder):
    assert predict(folder, "unit,rate\n" + "MW,2.0%\n" * 50 + "mW,2.0%\n") == 0
    means = read_table(folder / "out.csv")["mean"]
    assert [means[0], means[-1]] == pytest.approx([100, 10], rel=0.1)  # Twice the noise of a row.


def test_a_percentage_without_its_sign_is_refused(folder, capsys):
    assert predict(folder, "unit,rate\nMW,2.0\n") == 2
    assert "'rate' is in plain numbers, but was in %" in capsys.readouterr().err
