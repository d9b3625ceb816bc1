"""A robust Kalman filter, run for many series and many settings at once.

The model is the basic structural model of Harvey (1989), with an autoregressive part::

    z[t] = level[t] + ar[t] + harmonics[t] @ cycles[t] + x[t] @ responses + noise
    level[t + 1] = level[t] + drift + slope[t] + noise
    slope[t + 1] = damping * slope[t] + noise
    ar[t + 1] = persistence * ar[t] + noise

Every variance is a multiple of one scale, which is learned as the series goes (West and Harrison,
1997, section 4.5). Each (setting, series) pair is a *lane*. Lanes are the last axis of every array.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special

from tailwise.arrays import Bools, Floats, Floats32, Ints
from tailwise.storage import stored

LEVEL, DRIFT, SLOPE, AR = range(4)
N_TREND_STATES = 4
_FAR_BELOW = -6.0  # A bound this many deviations below the forecast says nothing.


@stored("panel/structure/dynamics")
@dataclass(frozen=True)
class Dynamics:
    """K settings of the model. Each field has one row for each setting."""

    is_log: Bools  # Whether z is the logarithm, so that growth compounds and cycles multiply.
    shares: Floats  # Of the panel's shared cycles and drift that a series starts with: 0 or 1.
    initial: Floats32  # (K, states): each state's prior variance.
    process: Floats32  # (K, states): the variance that each step adds to it.
    noise: Floats32
    damping: Floats32
    persistence: Floats32
    # An innovation u beyond this many deviations is weighted (fence / u)^2. Infinite for none.
    fence: Floats
    # The level starts afresh when a CUSUM of the innovations (Page, 1954) passes ``alarm``. Each
    # adds at most ``reach`` deviations, less ``allowance``, so that one spike is never enough.
    alarm: Floats
    reach: Floats
    allowance: Floats
    scale: Floats  # The prior guess at the scale's root,
    scale_dof: Floats  # its worth in observations,
    scale_discount: Floats  # and the weight that an observation keeps with each later one.
    scale_fence: Floats  # No innovation counts towards it as more than this many deviations.
    least_scale: Floats

    def __len__(self) -> int:
        return len(self.noise)


@dataclass(frozen=True)
class Observations:
    """T steps of N lanes. ``harmonics`` and ``x`` go on as far as any forecast does."""

    z: Floats  # (T, N): NaN where missing
    harmonics: Floats32  # (T, h): the same for every lane
    x: Floats32  # (T, r, N)
    drift: Floats  # (N,): its prior mean
    size: Floats  # (T, N): what the prior scale is relative to
    is_censored: Bools  # (T, N): the true value is z or more


class KalmanFilter:
    """Iterate to run it. ``errors`` and ``variances``, (T, N), then hold each step's innovation.

    An error is NaN where nothing was observed, and at each lane's first value.
    """

    def __init__(self, lanes: Dynamics, data: Observations) -> None:
        self.lanes, self.data = lanes, data
        n_lanes, n_states = lanes.initial.shape
        self.mean = np.zeros((n_states, n_lanes))
        self.mean[DRIFT] = data.drift
        self.covariance = np.zeros((n_states, n_states, n_lanes), np.float32)
        self._diagonal = self.covariance.reshape(-1, n_lanes)[:: n_states + 1]
        self._diagonal[...] = lanes.initial.T
        self._process = lanes.process.T.copy()
        self._decay = np.stack([lanes.damping, lanes.persistence])
        # Views that each step changes: of the mean, and of the covariance's rows and columns.
        parts: list[np.ndarray] = [self.mean, self.covariance, self.covariance.swapaxes(0, 1)]
        decays = self._decay.astype(float), *[self._decay[:, None]] * 2
        self._trends = [
            (*part[: SLOPE + 1], part[SLOPE : AR + 1], decay)
            for part, decay in zip(parts, decays, strict=True)
        ]
        # A harmonic's cosine and sine change alike, and their squares add up to 1.
        self._diffusion = self._process[LEVEL] + self._process[N_TREND_STATES:].sum(axis=0) / 2
        self._numbers, self._n_harmonics = np.arange(n_lanes), data.harmonics.shape[1]
        self.scale = lanes.scale**2
        self.shifts = np.zeros(data.z.shape, bool)  # Where the level started afresh.
        self.errors, self.variances = np.empty((2, *data.z.shape))

    def __iter__(self) -> Iterator[int]:
        lanes, data, mean, covariance = self.lanes, self.data, self.mean, self.covariance
        seen = ~np.isnan(data.z)
        is_first = seen & (seen.cumsum(axis=0) == 1)
        z, counts = np.nan_to_num(data.z), (seen & ~is_first).astype(float)
        has_first, has_censored = (np.any(x, axis=1).tolist() for x in (is_first, data.is_censored))
        discounts = 1 - (1 - lanes.scale_discount) * counts
        prior_dof = lanes.scale_dof * discounts.cumprod(axis=0)
        prior = (prior_dof * lanes.scale**2 + lanes.least_scale**2) * data.size**2
        # The trend and the harmonics load alike on every lane, which makes them one matrix product.
        shared = np.pad(data.harmonics, ((0, 0), (N_TREND_STATES, 0)))
        shared[:, [LEVEL, AR]], n_shared = 1, shared.shape[1]
        loading, tensor = np.empty(mean.shape, np.float32), torch.from_numpy(covariance)
        responses, by_state = loading[n_shared:], tensor[:n_shared].flatten(1).T
        squares, cusums = np.zeros(len(lanes)), np.zeros((2, len(lanes)))
        fence, most = lanes.fence**2, lanes.scale_fence**2
        dof = lanes.scale_dof
        signs = np.array([[1.0], [-1.0]])
        for t in range(len(z)):
            self._advance()
            loading[:n_shared], responses[...] = shared[t, :, None], data.x[t]
            gain = torch.mv(by_state, torch.from_numpy(shared[t])).numpy().reshape(mean.shape)
            for block, x in zip(covariance[n_shared:], responses, strict=True):
                gain += block * x
            spread = np.einsum("in,in->n", gain, loading) + lanes.noise
            raw = z[t] - np.einsum("in,in->n", mean, loading.astype(float))
            self.errors[t], self.variances[t] = raw * counts[t], spread * self.scale
            deviation = np.sqrt(self.variances[t])
            u = self.errors[t] / deviation
            square, learned = u * u, counts[t]
            if has_censored[t]:  # The Tobit update.
                u, square, learned = np.where(data.is_censored[t], _above(u), [u, square, learned])
            squares = squares * discounts[t] + np.minimum(square, most) * self.scale
            dof = dof * discounts[t] + counts[t]
            self.scale = (squares + prior[t]) / dof
            cusums += np.minimum(signs * u, lanes.reach) - lanes.allowance * counts[t]
            np.maximum(cusums, 0, out=cusums)
            weight = counts[t] / (np.maximum(square / fence, 1) * spread)
            is_shift = np.maximum(cusums[0], cusums[1]) > lanes.alarm
            if has_first[t] or is_shift.any():
                self.shifts[t] = is_shift
                fresh = np.flatnonzero(is_shift | is_first[t])
                self._restart(fresh, raw[fresh], loading[:, fresh])
                weight[fresh] = cusums[:, fresh] = 0
            mean += gain * (weight * u * deviation)
            gain *= np.sqrt(weight * learned, dtype=np.float32)
            tensor.addcmul_(torch.from_numpy(gain[:, None]), torch.from_numpy(gain), value=-1)
            yield t
        self.errors[counts == 0] = np.nan

    def project(self, t: int, lanes: Ints | slice, ahead: Ints) -> tuple[Floats, Floats]:
        """Forecast some lanes from step ``t``, where the filter stands. ``ahead`` is (n or 1, S).

        Returns each state's part of z, (n, S, states), and the variance of z, (n, S).
        """
        process, numbers = self.lanes.process[lanes], self._numbers[lanes, None]
        loading = np.empty((len(numbers), ahead.shape[1], len(self.mean)), np.float32)
        cycles, responses = np.split(loading[..., N_TREND_STATES:], [self._n_harmonics], axis=2)
        cycles[...], responses[...] = (
            self.data.harmonics[t + ahead],
            self.data.x[t + ahead, :, numbers],
        )
        damping, persistence = self._decay[:, lanes, None].astype(float)
        fade, kept = np.exp(np.log(damping) * ahead), np.exp(np.log(persistence) * ahead)
        carried = (1 - fade) / (1 - damping)
        for state, weight in ((LEVEL, 1), (DRIFT, ahead), (SLOPE, carried), (AR, kept)):
            loading[..., state] = weight
        covariance = (
            torch.from_numpy(self.covariance[:, :, lanes]).permute(2, 0, 1).contiguous().numpy()
        )
        unknown = np.einsum("nsi,nsi->ns", loading @ covariance, loading)
        # The sum over j < h of ((1 - damping^j) / (1 - damping))^2.
        bends = (ahead - 2 * carried + (1 - fade**2) / (1 - damping**2)) / (1 - damping) ** 2
        coming = (
            ahead * self._diffusion[lanes, None]
            + bends * process[:, SLOPE, None]
            + (1 - kept**2) / (1 - persistence**2) * process[:, AR, None]
        )
        spread = np.maximum(unknown, 0) + coming + self.lanes.noise[lanes, None]
        return loading * self.mean.T[lanes, None], self.scale[lanes, None] * spread

    def _advance(self) -> None:
        for level, drift, slope, fading, decay in self._trends:
            level += drift
            level += slope
            fading *= decay
        self._diagonal += self._process

    def _restart(self, lanes: Ints, error: Floats, loading: Floats32) -> None:
        """Update with a diffuse level: it becomes the observation less all the other parts."""
        loading[LEVEL] = 0
        gain = np.einsum("ijn,jn->in", self.covariance[:, :, lanes], loading)
        gain[LEVEL] = -(gain * loading).sum(axis=0) - self.lanes.noise[lanes]
        self.covariance[LEVEL][:, lanes] = self.covariance[:, LEVEL, lanes] = -gain
        self.mean[LEVEL, lanes] += error


def _above(u: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a standard normal's mean, mean square and lost variance, once it passes ``u``."""
    u = np.maximum(u, _FAR_BELOW)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(u / np.sqrt(2))
    return hazard, 1 + u * hazard, np.clip(hazard * (hazard - u), 0, 1)
