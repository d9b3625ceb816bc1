"""Choosing a few settings for a panel, and weighing them for each series as it goes."""

import numpy as np
from scipy import signal, special

from tailwise.arrays import Floats, Ints

_N_EM_ROUNDS = 30


def choose(
    log_likelihoods: Floats, n_chosen: int, kept: Ints, prior_cases: float
) -> tuple[Ints, Floats]:
    """Pick the settings that together explain the cases best, and give each a prior weight.

    ``log_likelihoods`` is (cases, settings). Settings join ``kept`` greedily, by the likelihood of
    their even mixture. The weights are the mixture's (empirical Bayes), under an even Dirichlet
    prior that is worth ``prior_cases``.
    """
    chosen = kept.tolist()
    mixed = special.logsumexp(log_likelihoods[:, chosen], axis=1, keepdims=True)
    while len(chosen) < min(n_chosen, log_likelihoods.shape[1]):
        gains = np.logaddexp(mixed, log_likelihoods).sum(axis=0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        mixed = np.logaddexp(mixed, log_likelihoods[:, chosen[-1:]])
    weights = np.full(len(chosen), 1 / len(chosen))
    for _ in range(_N_EM_ROUNDS):
        counts = special.softmax(log_likelihoods[:, chosen] + np.log(weights), axis=1).sum(axis=0)
        weights = (counts + prior_cases / len(chosen)) / (len(log_likelihoods) + prior_cases)
    return np.array(chosen), weights


def by_spell(log_likelihoods: Floats, length: int) -> Floats:
    """Sum (T, n, settings) over spells of about ``length`` steps: (cases, settings)."""
    n_steps = len(log_likelihoods)
    starts = np.linspace(0, n_steps, max(round(n_steps / length), 1), endpoint=False).astype(int)
    cases = np.add.reduceat(log_likelihoods, starts).reshape(-1, log_likelihoods.shape[2])
    return cases[cases.any(axis=1)]


def discounted_sums(values: np.ndarray, discount: float) -> Floats:
    """Return ``s[t] = values[t] + discount * s[t - 1]``, along the first axis."""
    return signal.lfilter([1.0], [1.0, -discount], values, axis=0)


def evidence(log_likelihoods: Floats, memory: int) -> Floats:
    """Return the running log-likelihoods, which forget at the rate 1 / ``memory``.

    Added to the log prior weights, they give dynamic model averaging (Raftery et al., 2010).
    """
    return discounted_sums(log_likelihoods, 1 - 1 / memory)
