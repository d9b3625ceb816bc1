"""One suite for every kind of distribution: all answers must describe the same law."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from tailwise import DataError, Distribution
from tailwise.distribution import SCORES, Curve

LEVELS = np.array([1e-9, 1e-5, 0.001, 0.05, 0.3, 0.5, 0.77, 0.95, 0.999, 1 - 1e-5, 1 - 1e-9])


def of_law(law, **bounds):
    return Distribution.from_curve(Curve.through(law.isf(special.ndtr(-SCORES))[None], **bounds))


def with_atoms(d, atoms, probs):
    return Distribution(d.curve, np.array([atoms], float), np.array([probs], float))


KINDS = {
    "normal": of_law(stats.norm(3, 2)),
    "lognormal": of_law(stats.lognorm(1), lower=0),
    "student": of_law(stats.t(5)),
    "bounded": of_law(stats.beta(2, 3), lower=0, upper=1),
    "clipped": of_law(stats.norm(1, 1), lower=0),
    "mostly zero": with_atoms(of_law(stats.lognorm(1), lower=0), [0], [0.93]),
    "heaped": with_atoms(of_law(stats.norm(5, 2)), [6, 4], [0.2, 0.1]),
    "counts": of_law(stats.gamma(3), lower=0).on_grid(1),
    "draws": Distribution.from_draws(np.random.default_rng(0).gamma(2, size=(1, 500))),
    "three quantiles": Distribution.from_quantiles([0.1, 0.5, 0.9], [[1, 2, 5]]),
}
every_kind = pytest.mark.parametrize("d", KINDS.values(), ids=KINDS)


def expectation(d, function):
    """Integrate over the quantile function on a fine grid, using no other method of ``d``."""
    scores = np.linspace(-9, 9, 200_001)
    rises = np.diff(d.at_scores(scores[None])[0])
    jumps = scores[1:-2][(rises[1:-1] > 0) & (rises[:-2] == 0) & (rises[2:] == 0)]
    scores = np.union1d(scores, jumps[:, None] + np.linspace(0, 9e-5, 200))  # As between counts.
    values = function(d.at_scores(scores[None])[0])
    return integrate.trapezoid(values * stats.norm.pdf(scores), scores)


@every_kind
def test_the_quantile_inverts_the_cdf(d):
    for level, value in zip(LEVELS, d.quantile(LEVELS)[0], strict=True):
        assert d.prob_below(value)[0] <= level * (1 + 1e-5)
        assert d.prob_above(value)[0] <= (1 - level) * (1 + 1e-5)


@every_kind
def test_the_moments_match_quadrature(d):
    mean = expectation(d, lambda y: y)
    assert_allclose(d.mean(), mean, rtol=1e-6, atol=1e-8)
    assert_allclose(d.std() ** 2, expectation(d, lambda y: (y - mean) ** 2), rtol=1e-4)


@every_kind
@pytest.mark.parametrize("level", [1e-6, 0.2, 0.96, 1 - 1e-6])
def test_the_expected_excess_matches_quadrature(d, level):
    limit = d.quantile(level)[0] - 0.01
    expected = expectation(d, lambda y: np.maximum(y - limit, 0))
    assert_allclose(d.expected_excess(limit), expected, rtol=1e-4)


@every_kind
def test_draws_follow_the_stated_chances(d):
    draws = d.sample(40_000, random_state=0)[0]
    for limit in d.quantile([0.1, 0.5, 0.97])[0]:
        # Four standard errors of a share of 40,000 draws.
        assert_allclose((draws > limit).mean(), d.prob_above(limit), atol=0.01)


@every_kind
def test_ranks_of_draws_are_standard_normal(d):
    draws = d.sample(5000, random_state=0)[0]
    scores = d[np.zeros(5000, int)].scores_of(draws, np.random.default_rng(1))
    assert stats.kstest(scores, "norm").pvalue > 0.001


@every_kind
def test_rescaling_rescales_every_answer(d):
    scaled = d.scaled(1000, 7)
    assert_allclose(scaled.quantile(LEVELS), 1000 * d.quantile(LEVELS) + 7, rtol=1e-7)
    assert_allclose(scaled.mean(), 1000 * d.mean() + 7)
    assert_allclose(scaled.std(), 1000 * d.std())


@every_kind
def test_best_points_are_the_known_minimisers(d):
    def pinball(prediction, target):
        return np.maximum(0.95 * (target - prediction), 0.05 * (prediction - target))

    spread = d.std()[0]
    assert_allclose(d.best_point(lambda p, t: (p - t) ** 2), d.mean(), atol=1e-3 * spread)
    assert_allclose(d.best_point(pinball), d.quantile(0.95), atol=0.05 * spread)


@every_kind
def test_infinite_limits_give_certainty(d):
    assert_array_equal([d.prob_above(-np.inf), d.prob_below(np.inf)], 1)
    assert_allclose([d.prob_above(np.inf), d.prob_below(-np.inf)], 0, atol=1e-200)


@given(
    st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 3)), min_size=5, max_size=5),
    st.lists(st.floats(1e-300, 1 - 1e-16), min_size=2, max_size=30),
    st.floats(0, 1),
)
def test_quantiles_are_finite_and_in_order(quantiles, levels, atom_prob):
    d = Distribution.from_quantiles([0.05, 0.25, 0.5, 0.75, 0.95], [quantiles])
    values = with_atoms(d, [quantiles[0]], [atom_prob]).quantile(sorted(levels))
    assert np.isfinite(values).all()
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("xi", [0.1, 0.4, 0.7])
def test_a_pareto_tail_is_continued_past_the_last_knot(xi):
    law = stats.genpareto(xi)
    d = of_law(law, lower=0)
    # The shape comes from secants, so it is about 1% off; this level is 2,000 times past the knots.
    assert_allclose(d.quantile(1 - 1e-7), law.isf(1e-7), rtol=0.1)
    assert_allclose(d.mean(), law.mean(), rtol=0.02)
    assert np.isinf(d.std()[0]) == (xi >= 0.5)


def test_a_tail_with_no_mean_is_given_a_finite_one():
    assert np.isfinite(of_law(stats.genpareto(1.5), lower=0).mean())


def test_expected_shortfall_matches_the_normal_formula():
    expected = 3 + 2 * stats.norm.pdf(stats.norm.ppf(0.99)) / 0.01
    assert_allclose(KINDS["normal"].expected_shortfall(0.99), expected, rtol=1e-3)


def test_a_mass_is_counted_on_neither_side():
    d = KINDS["mostly zero"]
    assert (d.median(), d.prob_below(0)) == (0, 0)
    assert_allclose(d.prob_above(0), 0.07)


def test_rows_with_different_masses_can_be_joined():
    joined = Distribution.concatenate(list(KINDS.values()))
    expected = np.vstack([d.quantile(LEVELS) for d in KINDS.values()])
    assert_allclose(joined.quantile(LEVELS), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "law", [stats.gamma(0.3), stats.gamma(3), stats.gamma(200), stats.lognorm(1.5)]
)
def test_a_grid_gives_the_law_of_the_rounded_outcome(law):
    counts = of_law(law, lower=0).on_grid(1)
    above = law.sf(np.arange(200_000) + 0.5)
    assert (counts.quantile(np.linspace(0.01, 0.99, 97)) % 1 == 0).all()
    # The knots follow these laws to a percent or two.
    assert_allclose(counts.mean(), above.sum(), rtol=0.02)
    at = int(law.ppf(0.9))
    assert_allclose(counts.prob_above(at), above[at], rtol=0.02)
    assert counts.prob_above(at + 0.9) == counts.prob_above(at)
    assert_allclose(counts.prob_below(at + 1), 1 - above[at], rtol=0.02)
    assert_allclose(counts.expected_excess(at + 0.25), above[at:].sum() - above[at] / 4, rtol=0.03)


def test_a_certain_outcome_has_no_spread():
    d = Distribution.from_draws(np.full((1, 100), 5.0))
    assert_array_equal(d.quantile(LEVELS), 5)
    assert (d.mean(), d.std(), d.prob_above(5), d.prob_above(4.9)) == (5, 0, 0, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.quantile([0.5, 95]), "Write 95% as 0.95"),
        (lambda d: d.interval(1), "coverage must lie strictly between"),
        (lambda d: d.prob_above([1, 2]), "one for each of the 1 rows"),
        (lambda d: d.prob_above(np.nan), "one is missing"),
        (lambda d: d.sample(10**12), "Too many draws"),
        (lambda d: d.best_point(lambda p, t: np.mean(p - t)), "one value for each"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(DataError, match=message):
        call(KINDS["normal"])
