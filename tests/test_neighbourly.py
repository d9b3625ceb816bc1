"""The host program's torch settings, argument types and forks."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectFromModel

from tailwise import DataError, Distribution, TailForecaster, TailRegressor, load
from tailwise.datasets import make_usage

X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=["a", "b", "c"])
Y = 3 * X["b"] + X["c"] / 10


@contextmanager
def double_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


JOBS = {
    "default": lambda: TailRegressor(random_state=0).fit(X, Y).predict(X),
    "mlp": lambda: TailRegressor(model="mlp", random_state=0).fit(X, Y).predict(X),
    "forecast": lambda: (
        TailForecaster(2, random_state=0)
        .fit(make_usage(5, random_state=0))
        .predict()
        .distribution.mean()
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_no_answer_depends_on_torch_s_global_settings(job):
    expected = JOBS[job]()
    with double_by_default(), torch.device("meta"), torch.autocast("cpu"), torch.no_grad():
        found = JOBS[job]()
    assert_array_equal(found, expected)


def test_arguments_of_numpy_and_torch_types_are_taken_and_saved(tmp_path):
    model = TailRegressor(
        model="constant",
        random_state=np.random.RandomState(0),
        device=torch.device("cpu"),
        n_jobs=np.int64(1),
        categorical=X.columns[:1],
    ).fit(X.round(), Y)
    model.save(tmp_path / "model.tailwise")
    assert_array_equal(load(tmp_path).predict(X), model.predict(X))


def test_scikit_learn_s_selector_and_its_warning_on_an_array():
    selector = SelectFromModel(TailRegressor(random_state=0)).fit(X, Y)
    assert selector.get_feature_names_out().tolist() == ["b"]
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        selector.estimator_.predict(X.to_numpy())


def test_a_missing_quantile_is_refused():
    with pytest.raises(DataError, match="one in row 2 is not"):
        Distribution.from_quantiles([0.1, 0.9], [[1, 2], [1, np.nan]])


FORKING = """
import os, numpy as np, polars as pl, tailwise
x = np.random.default_rng(0).normal(size=(5000, 2))
days = pl.DataFrame({"day": [f"2026-01-{1 + i % 28:02}" for i in range(100)]})
plain = tailwise.TailRegressor(random_state=0).fit(x[:300], x[:300, 0])
dated = tailwise.TailRegressor(model="constant").fit(days, x[:100, 0])
expected = plain.predict(x)
if not os.fork():
    print((plain.predict(x) == expected).all(), flush=True)
    try:
        dated.predict(days)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_gets_answers_or_is_told_the_remedy(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    said = subprocess.run(
        [sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120
    )
    assert said.stdout.startswith("True\nThis process was forked"), said.stderr
    assert "'spawn'" in said.stdout
