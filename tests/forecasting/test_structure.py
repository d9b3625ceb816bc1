"""The parts of the structural model, each against a slow and obvious computation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from panels import fit, noise, panel
from scipy import stats
from sklearn.linear_model import BayesianRidge

from tailwise.forecasting.examples import make_examples
from tailwise.forecasting.origins import draw_origins
from tailwise.forecasting.structure.kalman import Dynamics, KalmanFilter, Observations
from tailwise.forecasting.structure.ridge import fit_evidence_ridge

N_PAST, N_AHEAD = 20, 5
WAVES = np.column_stack([f(np.pi * np.arange(N_PAST + N_AHEAD) / 3) for f in (np.cos, np.sin)])


def filtered(z, x, initial, process, damping, persistence, is_censored=None):
    """Run one lane whose scale is fixed at 1, and which takes nothing for an outlier."""
    one = np.ones(1)
    lanes = Dynamics(
        is_log=one > 1,
        shares=one,
        initial=np.float32([initial]),
        process=np.float32([process]),
        noise=np.float32([1]),
        damping=np.float32([damping]),
        persistence=np.float32([persistence]),
        fence=np.inf * one,
        alarm=np.inf * one,
        reach=one,
        allowance=one,
        scale=one,
        scale_dof=1e12 * one,
        scale_discount=one,
        scale_fence=np.inf * one,
        least_scale=0 * one,
    )
    censored = np.zeros((len(z), 1), bool) if is_censored is None else is_censored[:, None]
    regressors = np.float32(WAVES), np.float32(x)[:, None, None]
    data = Observations(z[:, None], *regressors, 0 * one, np.ones((len(z), 1)), censored)
    kalman = KalmanFilter(lanes, data)
    assert list(kalman) == list(range(len(z)))
    parts, variances = kalman.project(len(z) - 1, slice(None), np.arange(1, N_AHEAD + 1)[None])
    return parts.sum(axis=2)[0], variances[0]


@given(st.integers(0, 10**6), st.floats(0.3, 0.99), st.floats(0.1, 0.95))
def test_the_filter_gives_the_gaussian_law_of_the_coming_values(seed, damping, persistence):
    rng, n = np.random.default_rng(seed), N_PAST + N_AHEAD
    initial, process = rng.exponential(size=(2, 7))
    initial[0], process[[1, 6]], process[5] = 0, 0, process[4]
    x, z = rng.normal(size=n), rng.normal(size=N_PAST).cumsum()
    z[rng.random(N_PAST) < 0.2] = np.nan
    # The same model as one joint normal, with the level's prior almost flat.
    step = np.diag([1, 1, damping, persistence, 1, 1, 1])
    step[0, 1:3] = 1
    powers = [np.linalg.matrix_power(step, k) for k in range(n + 1)]
    loadings = np.column_stack([np.tile([1, 0, 0, 1], (n, 1)), WAVES, x])
    joint = np.eye(n) + 1e7
    for start, variances in enumerate([initial, *[process] * n]):
        effects = np.array(
            [loadings[t] @ powers[t + 1 - start] * (t + 1 >= start) for t in range(n)]
        )
        joint += effects * variances @ effects.T
    seen = np.flatnonzero(~np.isnan(z))
    gain = np.linalg.solve(joint[np.ix_(seen, seen)], joint[seen, N_PAST:]).T
    mean, variance = filtered(z, x, initial, process, damping, persistence)
    assert_allclose(mean, gain @ z[seen], atol=2e-3)
    assert_allclose(variance, np.diag(joint[N_PAST:, N_PAST:] - gain @ joint[seen, N_PAST:]), 2e-3)


def test_a_censored_value_moves_the_level_as_a_truncated_normal_does():
    z, nothing = np.array([0.0, 1.0]), np.zeros(7)
    mean, variance = filtered(z, np.zeros(25), nothing, nothing, 0.5, 0.5, np.array([False, True]))
    # After one value the level has variance 1, and the next value variance 2.
    above = stats.truncnorm(1 / np.sqrt(2), np.inf, scale=np.sqrt(2))
    assert_allclose(mean, above.mean() / 2, rtol=1e-5)
    assert_allclose(variance, 1 + 0.5 + above.var() / 4, rtol=1e-5)


def test_the_evidence_ridge_is_scikit_learns_and_drops_a_useless_group():
    x = noise(60, 8)
    y = x[:, :4] @ [1, -0.5, 0.2, 0] + noise(1, 60, seed=1)[0]
    expected = BayesianRidge(fit_intercept=False, tol=1e-9).fit(x, y).coef_
    assert_allclose(fit_evidence_ridge(x, y, np.zeros(8, int)), expected, rtol=1e-3)
    # The second group now explains less than noise would, so its likeliest variance is zero.
    errors = y - x[:, :4] @ np.linalg.lstsq(x[:, :4], y)[0]
    x[:, 4:] -= 0.7 * np.outer(errors, errors @ x[:, 4:]) / (errors @ errors)
    assert np.abs(fit_evidence_ridge(x, y, np.arange(8) // 4)[4:]).max() < 1e-4


@pytest.fixture(scope="module")
def fitted():
    values = np.exp(noise(8, 40).cumsum(axis=1) / 10)
    values[0, ::3], values[1, 20:] = 0, np.minimum(values[1, 20:], values[1, :20].max())
    return fit(panel(values), 4).model_


def test_one_pass_forecasts_each_origin_as_the_history_cut_there_would(fitted):
    whole, structure = fitted.panel, fitted.reader.structure
    ahead, origins = np.tile(np.arange(1, 5), (len(whole.values), 1)), np.arange(len(whole.values))
    every = structure.forecast(fitted.covariates.on(whole, None, None), origins, ahead)
    for length in (1, 2, 17):
        cut = whole.take(whole.cells % 40 < length)
        alone = structure.forecast(fitted.covariates.on(cut, None, None), cut.last_cells, ahead[:8])
        for name, part in vars(alone).items():
            assert_allclose(getattr(every, name)[length - 1 :: 40], part, 1e-4, 1e-6, err_msg=name)


def test_every_outcome_is_in_the_fold_of_its_time_whichever_origin_it_follows(fitted):
    whole, rng = fitted.panel, np.random.default_rng(0)
    folds = replace(fitted.folds, length=3)
    origins = draw_origins(whole, fitted.reader, folds, 10_000, rng)
    found = make_examples(
        fitted.covariates.on(whole, None, None), fitted.reader, folds, *origins, 4, rng
    )
    windows, places = np.nonzero(~np.isnan(found.y))
    targets = found.origins[windows] + found.windows.ahead[windows, places]
    assert_array_equal(found.folds[windows], (39 - targets % 40) // 3 % 3)
    assert len(targets) == 8 * (39 + 38 + 37 + 36)
