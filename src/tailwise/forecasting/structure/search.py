"""The settings of the structural model that a panel is searched over."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.structure import mixing
from tailwise.forecasting.structure.kalman import Dynamics


def _ladder(low: float, high: float, n_off: int) -> list[float]:
    """Return variances a factor of 4 apart, after ``n_off`` zeros: the odds of leaving it out."""
    return [0.0] * n_off + (low * 4.0 ** np.arange(np.log(high / low) / np.log(4) + 0.5)).tolist()


# What each setting may be. Variances are relative to the noise of one step.
_LADDERS: dict[str, list[float]] = {
    "is_log": [0, 1, 1],
    "shares": [0, 1, 1],
    "level": _ladder(0.0003, 20, 4),
    "drift": _ladder(1e-5, 3, 2),
    "slope": _ladder(1e-7, 6, 10),
    "damping": [0.7, 0.85, 0.95, 0.995],
    "ar": _ladder(0.1, 25, 4),
    "persistence": [0.4, 0.6, 0.8, 0.9, 0.96],
    "season": _ladder(0.1, 1600, 3),
    "season_change": _ladder(3e-5, 0.5, 6),
    "smoothness": [0, 1, 2, 4],  # The j-th harmonic's variance goes as j to this negative power.
    "year": _ladder(0.1, 100, 4),
    "response": _ladder(0.1, 100, 4),
    "fence": [2.5, 2.5, np.inf],
    "alarm": [4.5, 7.0, np.inf],
    "scale_discount": [1.0, 1.0, 0.98, 0.93],
}
# Always kept, so that a later history may shift, wander, stop growing or bend although the training
# history did not. The first is robust, and the second takes every value at its word.
_ADAPTIVE = {"shares": 0, "smoothness": 1, "fence": np.inf, "scale_discount": 0.98}
_GUARDS: list[dict[str, float]] = [
    {"level": 0.005, "drift": 0.01, "season": 6, "year": 2, "response": 2, "alarm": 4.5},
    {"level": 1.2, "drift": 0.01, "season": 100, "response": 2, "fence": np.inf, "is_log": 0},
    {"level": 0.3, "season": 25, "season_change": 0.002} | _ADAPTIVE,
    {"level": 1.2, "slope": 0.03, "damping": 0.85, "season": 100, "season_change": 0.008}
    | _ADAPTIVE,
]
_PLAIN = {"is_log": 1, "shares": 1, "fence": 2.5, "alarm": np.inf, "scale_discount": 1}
# The textbook models start the search: steady, wandering, bending and reverting trends.
_TRENDS: list[dict[str, float]] = [
    {"drift": 1e-3},
    {"drift": 1e-3, "level": 0.02, "alarm": 4.5},
    {"drift": 1e-3, "level": 0.3, "fence": np.inf},
    {"level": 0.08, "fence": np.inf},
    {"level": 5, "fence": np.inf, "scale_discount": 0.98},
    {"drift": 0.04, "level": 1.2, "slope": 0.002, "damping": 0.995, "fence": np.inf},
    {"level": 0.005, "ar": 1.6, "persistence": 0.8, "fence": np.inf},
    {"level": 0.02, "ar": 25, "persistence": 0.9, "fence": np.inf},
]
_CYCLES: list[dict[str, float]] = [
    {},
    {"season": 1.6, "year": 1.6, "response": 1.6, "smoothness": 1},
    {"season": 100, "season_change": 0.002, "smoothness": 2, "shares": 0},
    {"season": 25, "year": 6, "response": 6, "smoothness": 2, "is_log": 0},
]
_N_ROUNDS, _N_TRIED = 3, 26
_PRIOR_CASES = 20  # What the even prior on the weights is worth, in spells of one series.
_MUTATED_SHARE = 0.2
_REACH, _ALLOWANCE = 3.5, 1.0  # So an alarm at 4.5 takes two large errors, and at 7 three.
_LEAST_SCALE = 1e-3  # Of the prior's, so that a flat spell cannot take the scale to zero.
# Before any data, log scales vary by this much from series to series. It counts as a few series.
_SCALE_VARIANCE, _SCALE_SERIES = 2.0, 3

# Runs the filter. Gives log-likelihoods (T, n, K), and the last scales (n, K) with their counts.
Trial = Callable[[Dynamics], tuple[Floats, Floats, Ints]]


def search(
    trial: Trial,
    orders: tuple[Ints, int],
    scale: float,
    n_chosen: int,
    memory: int,
    rng: np.random.Generator,
) -> tuple[Dynamics, Floats]:
    """Return ``n_chosen`` settings with their prior weights.

    Settings are first drawn at random. Each later round keeps the chosen ones and tries their
    neighbours. ``orders`` holds the harmonic of each cyclic state, negated for the year's, and
    the number of responses. ``scale`` is a guess at the noise.
    """
    sizes = np.array([len(ladder) for ladder in _LADDERS.values()])
    seeds = [_rungs(_PLAIN | s) for s in _GUARDS + [a | b for a, b in product(_TRENDS, _CYCLES)]]
    rungs = np.concatenate([seeds, rng.integers(sizes, size=(n_chosen, len(sizes)))])
    priors = np.tile([scale, 1.0], (len(rungs), 1))
    for _ in range(_N_ROUNDS):
        tried = _dynamics(rungs, orders, priors)
        log_likelihoods, scales, counts = trial(tried)
        cases = mixing.by_spell(log_likelihoods, memory)
        chosen, weights = mixing.choose(cases, n_chosen, np.arange(len(_GUARDS)), _PRIOR_CASES)
        shares = special.softmax(log_likelihoods.sum(axis=0)[:, chosen] + np.log(weights), axis=1)
        priors = _pooled_scales(scales[:, chosen], counts, shares, priors[chosen, 0])
        best = replace(rowwise.take(tried, chosen), scale=priors[:, 0], scale_dof=priors[:, 1])
        parents, mates = rng.choice(len(chosen), (2, 2 * _N_TRIED), p=weights)
        children = _bred(rungs[chosen[parents]], rungs[chosen[mates]], sizes, rng)
        rungs = np.concatenate([rungs[chosen], children])
        kept = np.union1d(np.arange(len(chosen)), np.unique(rungs, axis=0, return_index=True)[1])
        kept = kept[: len(chosen) + _N_TRIED]
        rungs, priors = rungs[kept], np.concatenate([priors, priors[parents]])[kept]
    return best, weights


def _rungs(setting: dict[str, float]) -> list[int]:
    """Return the lowest rung of each ladder that is near the setting's value, or at zero."""
    return [
        int(np.abs(np.arctan(np.sqrt(ladder)) - np.arctan(np.sqrt(setting.get(name, 0)))).argmin())
        for name, ladder in _LADDERS.items()
    ]


def _bred(parents: Ints, mates: Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
    """Take some rungs from a mate, and move some: half by one step, and half to anywhere."""
    rungs = np.where(rng.random(parents.shape) < _MUTATED_SHARE, mates, parents)
    stepped = np.clip(rungs + rng.choice([-1, 1], rungs.shape), 0, sizes - 1)
    moved = np.where(rng.random(rungs.shape) < 0.5, stepped, rng.integers(sizes, size=rungs.shape))
    return np.where(rng.random(rungs.shape) < _MUTATED_SHARE, moved, rungs)


def _dynamics(rungs: Ints, orders: tuple[Ints, int], priors: Floats) -> Dynamics:
    s = {
        name: np.array(_LADDERS[name], float)[r] for name, r in zip(_LADDERS, rungs.T, strict=True)
    }
    noise = 1 / (1 + s["level"] + s["ar"])
    season, year = _spectrum(orders[0], s["smoothness"]), _spectrum(-orders[0], np.full(1, 2.0))
    zero, ar = np.zeros(len(rungs)), s["ar"] * noise
    stationary = s["slope"] / (1 - s["damping"] ** 2), ar / (1 - s["persistence"] ** 2)
    cycles = s["season"][:, None] * season + s["year"][:, None] * year
    responses = s["response"][:, None] * np.ones(orders[1])
    initial = [zero, s["drift"], *stationary, cycles, responses]
    process = [s["level"] * noise, zero, s["slope"], ar, s["season_change"][:, None] * season]
    return Dynamics(
        is_log=s["is_log"] > 0,
        shares=s["shares"],
        initial=np.column_stack(initial).astype(np.float32),
        process=np.column_stack([*process, 0 * responses]).astype(np.float32),
        noise=noise.astype(np.float32),
        damping=s["damping"].astype(np.float32),
        persistence=s["persistence"].astype(np.float32),
        fence=s["fence"],
        alarm=s["alarm"],
        reach=zero + _REACH,
        allowance=zero + _ALLOWANCE,
        scale=priors[:, 0],
        scale_dof=priors[:, 1],
        scale_discount=s["scale_discount"],
        scale_fence=np.where(np.arange(len(rungs)) == 1, np.inf, _REACH),
        least_scale=_LEAST_SCALE * priors[:, 0],
    )


def _spectrum(orders: Ints, smoothness: Floats) -> Floats:
    """Share a cycle's variance among its states. A sine and a cosine together count once."""
    shares = np.where(orders > 0, np.abs(orders) ** -smoothness[:, None], 0)
    return 2 * shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)


def _pooled_scales(scales: Floats, counts: Ints, shares: Floats, guesses: Floats) -> Floats:
    """Return each setting's prior for the scale, from the series that it explains: (K, 2).

    The log of a scale with ``n`` degrees of freedom has a variance of about ``2 / n``. What the
    series' logs vary beyond that sets the prior's own degrees of freedom.
    """
    shares = (shares + 1 / len(shares)) * (counts > 1)[:, None]
    if not shares.any():
        return np.column_stack([guesses, np.ones(len(guesses))])
    logs, total = np.log(scales), shares.sum(axis=0)
    centres = (shares * logs).sum(axis=0) / total
    excess = (shares * ((logs - centres) ** 2 - 2 / np.maximum(counts, 1)[:, None])).sum(axis=0)
    variances = (np.maximum(excess, 0) + _SCALE_SERIES * _SCALE_VARIANCE) / (total + _SCALE_SERIES)
    return np.column_stack([np.exp(centres / 2), 2 / variances])
