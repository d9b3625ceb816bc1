"""Draws of the sum of independent rows, at a cost that hardly grows with their number.

Large outcomes decide the shape of a sum, so each row's two tails are drawn one outcome at a time.
The bodies between the tails are many small bounded terms, and their sum is drawn as one normal
value of the same mean and variance. A row that matters much to its group has no body: it is drawn
whole, and so are the rows of a small group.
"""

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution, rowwise

# How many rows of a group, at least, fall in their tails in an average draw.
_TAIL_ROWS = 16
_BODY_NODES = 32


def draw_sums(
    rows: Distribution, spreads: Floats, groups: Ints, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Return draws, (n_groups, n_draws), of each group's sum. ``n_draws`` is a power of two.

    ``spreads`` says how much each row varies, and ``groups`` counts from 0.
    """
    n_groups = int(groups.max()) + 1
    sums, body_variance = np.zeros((n_groups, n_draws)), np.zeros(n_groups)
    centres = np.zeros(len(rows))
    n_tail_draws = _count_tail_draws(spreads, groups, n_draws)
    for count in np.unique(n_tail_draws):
        members = np.flatnonzero(n_tail_draws == count)
        for block in rowwise.blocks(len(members), max(count, _BODY_NODES)):
            index, tail_prob = members[block], count / n_draws
            part = rows[index]
            if tail_prob < 1:
                centres[index], variance = _body_moments(part, tail_prob / 2)
                np.add.at(body_variance, groups[index], (1 - tail_prob) * variance)
            outcomes = part.at_scores(_tail_scores((len(part), count), tail_prob, rng))
            # A run of draws from a random start puts the row in its tails with chance tail_prob.
            draws = (rng.integers(n_draws, size=(len(part), 1)) + np.arange(count)) % n_draws
            cells = groups[index, None] * n_draws + draws
            np.add.at(sums.ravel(), cells.ravel(), (outcomes - centres[index, None]).ravel())
    bodies = np.sqrt(body_variance)[:, None] * rng.standard_normal(sums.shape)
    return sums + sum_by(groups, centres)[:, None] + bodies


def sum_by(groups: Ints, values: Floats) -> Floats:
    """Return the sum of ``values`` in each group, from group 0 on."""
    return np.bincount(groups, values).astype(float, copy=False)


def _count_tail_draws(spreads: Floats, groups: Ints, n_draws: int) -> Ints:
    """Return in how many draws each row falls in its tails: a power of two, by its spread."""
    in_group = sum_by(groups, spreads)[groups]
    shares = np.divide(spreads, in_group, out=np.zeros_like(spreads), where=in_group > 0)
    wanted = np.clip(_TAIL_ROWS * shares * n_draws, 2, n_draws)
    return 2 ** np.ceil(np.log2(wanted)).astype(np.int64)


def _tail_scores(shape: tuple[int, int], tail_prob: float, rng: np.random.Generator) -> Floats:
    """Draw normal scores from the outer ``tail_prob``, one from each of equally likely slices."""
    slices = np.arange(shape[1] // 2)
    within = 1 - rng.random((2, shape[0], len(slices)))
    low, high = special.ndtri((slices + within) * tail_prob / shape[1])
    return rng.permuted(np.hstack([low, -high]), axis=1)


def _body_moments(rows: Distribution, level: float) -> tuple[Floats, Floats]:
    """Return the mean and the variance of the outcomes between ``level`` and ``1 - level``."""
    low, high = rows.quantile([level, 1 - level]).T
    # The mean is exact, since an error in it would grow faster with the rows than their spread.
    above_low = rows.expected_excess(low) - rows.expected_excess(high) - level * (high - low)
    mean = np.clip(low + above_low / (1 - 2 * level), low, high)
    edges = special.ndtri(level) * np.linspace(1, -1, _BODY_NODES + 1)
    nodes = rows.at_scores((edges[None, 1:] + edges[None, :-1]) / 2)
    chances = np.diff(special.ndtr(edges)) / (1 - 2 * level)
    return mean, (nodes - mean[:, None]) ** 2 @ chances
