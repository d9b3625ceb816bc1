"""Whatever the table, a fit gives ordered, finite answers within the target's support."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from tables import fit

LEVELS = [1e-6, 0.01, 0.5, 0.99, 1 - 1e-6]
TARGETS = {
    "prices": lambda rng, n: rng.lognormal(10, 2, n),
    "whole prices": lambda rng, n: rng.lognormal(10, 1, n).round(),
    "claims": lambda rng, n: (rng.random(n) < 0.1) * rng.pareto(1, n),
    "one claim": lambda rng, n: 500.0 * (np.arange(n) == 1),
    "counts": lambda rng, n: 1.0 * rng.poisson(rng.choice([0.1, 3, 300]), n),
    "flags": lambda rng, n: 1.0 * (rng.random(n) < 0.3),
    "signed": lambda rng, n: rng.standard_t(2, n),
    "costs": lambda rng, n: -rng.gamma(1, 1e-9, n),
    "capped": lambda rng, n: rng.normal(1, 1, n).clip(0, 2),
    "growing": lambda rng, n: np.exp(np.linspace(0, 12, n)),
}


def table(rng, n):
    days = np.datetime64("2020-01-01") + np.sort(rng.integers(900, size=n)).astype("m8[D]")
    columns = {
        "size": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        "label": rng.integers(rng.choice([2, 40]), size=n).astype(str),
        "day": pl.Series(days).scatter([0], None),
        "years": rng.lognormal(0, rng.choice([0.2, 3]), n),
    }
    return pl.DataFrame(columns)


@given(
    st.integers(0, 2**31),
    st.sampled_from([4, 9, 60, 250]),
    st.sampled_from(list(TARGETS)),
    st.sampled_from([None, "constant", "glm"]),
    st.booleans(),
    st.booleans(),
)
def test_answers_are_ordered_finite_and_within_the_support(
    seed, n, target, model, has_exposure, is_doubled
):
    rng = np.random.default_rng(seed)
    x, y = table(rng, n), TARGETS[target](rng, n)
    rows = np.arange(n).repeat(1 + is_doubled)
    weights = rng.uniform(0.5, 2, len(rows))
    fitted = fit(
        x[rows], y[rows], weights, model=model, exposure_col="years" if has_exposure else None
    )
    new = table(rng, 20).with_columns(pl.col("day").dt.offset_by("5y"), pl.col("size") * 30)
    predicted = fitted.predict_distribution(new)
    quantiles, total = predicted.quantile(LEVELS), fitted.predict_total(new).quantile(LEVELS)
    for answers in (quantiles, total):
        assert np.isfinite(answers).all()
        assert (np.diff(answers, axis=1) >= 0).all()
        assert answers.min() >= 0 or y.min() < 0
    assert np.isfinite(predicted.mean()).all()
    assert not np.isnan(predicted.std()).any()
