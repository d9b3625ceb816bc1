import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tailwise import DataError, TailRegressor, load
from tailwise.datasets import make_claims
from tailwise.distribution import SCORES, Curve, Distribution
from tailwise.engine.dataset import Dataset, Fitted, Rows
from tailwise.regression.explain import OTHER_COLUMNS, Explainer


@dataclass
class Formula:
    """A normal law whose centre is a known function of the columns."""

    centre: object

    def predict(self, rows):
        centres = self.centre(rows.x.astype(float))
        return Distribution.from_curve(Curve.through(centres[:, None] + SCORES))


def explain_formula(centre, n_columns):
    rows = Rows(np.random.default_rng(0).normal(size=(201, n_columns)).astype(np.float32))
    model, ones = Formula(centre), np.ones(201)
    sample = Dataset(rows, ones, ones, np.arange(201) % 4, (0,) * n_columns)
    explainer = Explainer.fit(
        sample, Fitted(model, np.arange(201), lambda some: model.predict(rows[some])), rows.x[:, :0]
    )
    columns = {f"x{place}": [place] for place in range(n_columns)}
    return rows.x.astype(float), explainer.explain(model.predict, rows, columns)


def test_effects_are_shapley_values_where_columns_interact_in_pairs():
    def centre(x):
        return x[:, 0] * x[:, 1] + np.sin(x[:, 2]) * x[:, 0] + x[:, 3] ** 2

    x, explanation = explain_formula(centre, 4)
    shapley = np.zeros_like(x)
    for order in itertools.permutations(range(4)):
        row = np.tile(np.median(x, axis=0), (len(x), 1))
        for column in order:
            before = centre(row)
            row[:, column] = x[:, column]
            shapley[:, column] += (centre(row) - before) / 24
    assert_allclose(explanation.centre, shapley, atol=1e-9)
    assert_allclose(explanation.tail, 0, atol=1e-9)


def test_the_least_important_columns_of_a_wide_table_count_as_one():
    x, explanation = explain_formula(lambda x: x.sum(axis=1), 50)
    assert explanation.features[39:] == ["x39", OTHER_COLUMNS]
    assert_allclose(explanation.centre[:, -1], (x - np.median(x, axis=0))[:, 40:].sum(axis=1))


@pytest.fixture(scope="module", params=["added", "multiplied"])
def fitted(request):
    """One column moves only the median, another only the spread, and a third nothing."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=["idle", "spread", "centre"])
    y = X["centre"] + 0.25 * np.exp(0.7 * X["spread"]) * rng.standard_normal(3000)
    y = np.exp(y) if request.param == "multiplied" else y
    return TailRegressor(random_state=0).fit(X, y), X[:300]


def test_the_centre_and_the_spread_are_told_apart(fitted):
    model, X = fitted
    explanation = model.explain(X)
    for effects, driver in ((explanation.centre, "centre"), (explanation.tail, "spread")):
        sizes = pd.Series(np.abs(effects).mean(axis=0), explanation.features)
        assert sizes[driver] > 3 * sizes.drop(driver).max()
        assert np.corrcoef(effects[:, explanation.features.index(driver)], X[driver])[0, 1] > 0.9


def test_effects_add_up_to_the_median(fitted):
    model, X = fitted
    explanation = model.explain(X)
    total = explanation.typical_centre + explanation.centre.sum(axis=1)
    assert_allclose(total, model.predict(X, point="median"), atol=1e-4)  # Networks use float32.


def test_the_frame_lists_the_largest_effects_first(fitted):
    model, X = fitted
    explanation = model.explain(X)
    frame, tail = (
        explanation.to_frame(top=2),
        pd.DataFrame(explanation.tail, columns=explanation.features),
    )
    assert frame["tail_driver_1"].tolist() == tail.abs().idxmax(axis=1).tolist()
    assert (frame["centre_effect_1"].abs() >= frame["centre_effect_2"].abs()).all()
    assert len(model.explain(X[:0]).to_frame()) == 0
    with pytest.raises(DataError, match="top must be 1 or more"):
        explanation.to_frame(top=0)


def test_rare_claims_are_explained_by_their_mean_with_exposure_as_a_driver(tmp_path):
    claims = make_claims(3000, random_state=0)
    model = TailRegressor(exposure_col="exposure", random_state=0).fit(claims.X, claims.y)
    model.save(tmp_path / "model.tailwise")
    policies = claims.X[:200]
    explanation = load(tmp_path / "model.tailwise").explain(policies)
    assert explanation.centre_name == "mean"
    total = explanation.typical_centre + explanation.centre.sum(axis=1)
    assert_allclose(total, model.predict(policies), rtol=1e-4)
    effect = explanation.centre[:, explanation.features.index("exposure")]
    assert np.corrcoef(effect, policies["exposure"])[0, 1] > 0.8


def test_a_constant_target_has_no_drivers():
    x = np.arange(40.0)[:, None]
    frame = TailRegressor(random_state=0).fit(x, np.full(40, 7.0)).explain(x).to_frame()
    assert frame["centre_driver_1"].null_count() == frame["tail_driver_1"].null_count() == 40
