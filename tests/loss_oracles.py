"""Every loss beside its textbook formula, in arithmetic wide enough to need no care."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from mpmath import mp, mpf

from tailwise import losses

TRAINING_TARGETS = [0.0] * 6 + [8.0] * 3 + [64.0]
LEVELS = (0.05, 0.5, 0.999)


@dataclass(frozen=True)
class Case:
    """A loss, and ``formula(p, t, w)``: its value on each row, from lists of ``mpf``."""

    make: Callable
    formula: Callable
    n_outputs: int = 1
    kinks: tuple = ()  # The errors at which a first or second derivative jumps.
    reads_batch: bool = False
    # The formula subtracts terms that hold the inputs themselves, and not only the error.
    cancels: bool = False


def of_error(function):
    return lambda p, t, w: [function(a - b) for a, b in zip(p, t, strict=True)]


def huber(e, delta):
    return e**2 / 2 if abs(e) <= delta else delta * (abs(e) - mpf(delta) / 2)


def log_cosh(e, delta):
    x = abs(e) / delta
    # Beyond this, exp(-2x) is below the working precision, and cosh is slow.
    return mpf(delta) ** 2 * (mp.log(mp.cosh(x)) if x < mp.prec else x - mp.log(2))


def pinball(e, level):
    return max(-mpf(level) * e, (1 - mpf(level)) * e)


def many_pinballs(p, t, w):
    k = len(LEVELS)
    return [
        sum(pinball(p[i * k + j] - y, LEVELS[j]) for j in range(k)) / k for i, y in enumerate(t)
    ]


def average(values, w):
    return sum(a * b for a, b in zip(values, w, strict=True)) / sum(w)


def stretched(p, t, w, means=None):
    mean_p, mean_t, size = means or (average(p, w), average(t, w), average(map(abs, t), w))
    return [
        (1 + (abs(b - mean_t) / size if size else 0)) * (mean_p + mpf(1.2) * (a - mean_p) - b) ** 2
        for a, b in zip(p, t, strict=True)
    ]


def balanced(p, t, w, noise, others=None):
    v = 2 * mpf(noise) ** 2

    def row(a, b):
        squares = [(a - c) ** 2 for c in (t if others is None else [b, *others])]
        gaps = [(min(squares) - square) / v for square in squares]
        total = sum(mp.exp(gap) for gap in gaps if gap > -mp.prec)
        return (a - b) ** 2 - min(squares) + v * mp.log(total)

    return [row(a, b) for a, b in zip(p, t, strict=True)]


def density_weighted(p, t, w):
    """The weights are the loss's own; ``test_imbalanced`` holds them to counts."""
    targets = torch.tensor([float(b) for b in t], dtype=torch.float64)
    weights = losses.DensityWeightedLoss(TRAINING_TARGETS).weigh(targets).tolist()
    return [c * (a - b) ** 2 for a, b, c in zip(p, t, weights, strict=True)]


def _bent(loss, formula, delta, kinks=()):
    return Case(partial(loss, delta), of_error(partial(formula, delta=delta)), kinks=kinks)


def _quantile(level):
    formula = of_error(partial(pinball, level=level))
    return Case(partial(losses.QuantileLoss, level), formula, kinks=(0,))


CASES = {
    "mse": Case(losses.MSELoss, of_error(lambda e: e**2)),
    "mae": Case(losses.MAELoss, of_error(abs), kinks=(0,)),
    "huber": _bent(losses.HuberLoss, huber, 0.25, kinks=(-0.25, 0.25)),
    "wide_huber": _bent(losses.HuberLoss, huber, 5e4, kinks=(-5e4, 5e4)),
    "log_cosh": _bent(losses.LogCoshLoss, log_cosh, 1.0),
    "narrow_log_cosh": _bent(losses.LogCoshLoss, log_cosh, 1e-3),
    "wide_log_cosh": _bent(losses.LogCoshLoss, log_cosh, 1e9),
    "median": _quantile(0.5),
    "high_quantile": _quantile(0.999),
    "multi_quantile": Case(
        partial(losses.MultiQuantileLoss, LEVELS), many_pinballs, len(LEVELS), kinks=(0,)
    ),
    "stretched": Case(losses.StretchedMSELoss, stretched, reads_batch=True, cancels=True),
    "fixed_stretched": Case(
        partial(losses.StretchedMSELoss, prediction_mean=2, target_mean=1, target_size=4),
        partial(stretched, means=(2, 1, 4)),
        cancels=True,
    ),
    "density_weighted": Case(
        partial(losses.DensityWeightedLoss, TRAINING_TARGETS), density_weighted
    ),
    "balanced": Case(
        losses.BalancedMSELoss, partial(balanced, noise=1), reads_batch=True, cancels=True
    ),
    "fixed_balanced": Case(
        partial(losses.BalancedMSELoss, 3.0, TRAINING_TARGETS),
        partial(balanced, noise=3, others=TRAINING_TARGETS),
        cancels=True,
    ),
}
