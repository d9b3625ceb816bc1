"""Mixtures of normals. Tensors have shape (members, components, rows)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from tailwise.arrays import Floats

MAX_COMPONENTS = 4
# The CDF is evaluated at these scores of each component, and inverted between them.
PROBES = (-4.2, -3.0, -2.0, -1.2, -0.4, 0.4, 1.2, 2.0, 3.0, 4.2)
_EM_STEPS = 20
_MAX_EM_ROWS = 3000
# Imagined rows that hold each component of a first fit near a broad normal.
_PRIOR_ROWS = 2.0


class Mixture(NamedTuple):
    log_weights: Tensor
    means: Tensor
    log_stds: Tensor

    def log_density(self, values: Tensor) -> Tensor:
        """Return the log-density of ``values`` (members, rows), up to a constant."""
        scores = (values[:, None] - self.means) * torch.exp(-self.log_stds)
        terms = torch.addcmul(self.log_weights - self.log_stds, scores, scores, value=-0.5)
        return terms.logsumexp(1)

    def quantiles(self, wanted: Tensor, probes: tuple[float, ...] = PROBES) -> Tensor:
        """Return the quantiles, (members, rows, k), at normal scores of shape (rows or 1, k)."""
        weights, means, stds = (
            part.mT.contiguous()
            for part in (self.log_weights.exp(), self.means, self.log_stds.exp())
        )
        points = means[..., None] + stds[..., None] * means.new_tensor(probes)
        points = torch.from_numpy(np.sort(points.flatten(2).numpy(), axis=-1))
        spread = torch.zeros_like(points)  # Twice the CDF, less one.
        for part in range(means.shape[-1]):
            distance = (points - means[..., part, None]) / (math.sqrt(2) * stds[..., part, None])
            spread.addcmul_(weights[..., part, None], distance.erf_())
        scores = spread.clamp_(-1 + 1e-12, 1 - 1e-12).erfinv_().mul_(math.sqrt(2))
        wanted = wanted.expand(*points.shape[:2], -1).contiguous()
        upper = torch.searchsorted(scores, wanted).clamp_(1, points.shape[-1] - 1)
        lower = upper - 1
        start = scores.gather(2, lower)
        along = ((wanted - start) / (scores.gather(2, upper) - start)).nan_to_num_().clamp_(0, 1)
        return torch.lerp(points.gather(2, lower), points.gather(2, upper), along)


def first_fit(values: Floats, weights: Floats, n_components: int) -> tuple[Floats, Floats, Floats]:
    """Fit one mixture to standardised ``values`` by EM: its log weights, means and log stds.

    scikit-learn's ``GaussianMixture`` takes no row weights.
    """
    stride = -(-len(values) // _MAX_EM_ROWS)
    values, weights = values[::stride], weights[::stride] / weights[::stride].mean()
    # Narrow components start across the range, beside one broad one for the tails.
    levels = (np.arange(n_components - 1) + 0.5) / max(n_components - 1, 1)
    means = np.r_[np.quantile(values, levels), 0.0][:, None]
    variances = np.r_[np.full(n_components - 1, 0.3), 3.0][:, None]
    shares = np.r_[np.ones(n_components - 1), 0.3][:, None]
    for _ in range(_EM_STEPS):
        fit = np.log(shares) - np.log(variances) / 2 - (values - means) ** 2 / (2 * variances)
        belongs = special.softmax(fit, axis=0) * weights
        shares = belongs.sum(axis=1, keepdims=True) + _PRIOR_ROWS
        means = (belongs @ values[:, None] + _PRIOR_ROWS * means) / shares
        squares = (belongs * (values - means) ** 2).sum(axis=1, keepdims=True)
        variances = (squares + _PRIOR_ROWS) / shares
    return np.log(shares / shares.sum())[:, 0], means[:, 0], np.log(variances)[:, 0] / 2


def misfit(errors: Floats, weights: Floats) -> float:
    """Return the mean negative log-density of ``errors`` under one mixture fitted to them."""
    spread = errors.std() or 1.0
    parts = first_fit(errors / spread, weights, MAX_COMPONENTS)
    mixture = Mixture(*(torch.from_numpy(part)[None, :, None] for part in parts))
    densities = mixture.log_density(torch.from_numpy(errors / spread)[None])[0].numpy()
    return float(np.log(spread) - np.average(densities, weights=weights))
