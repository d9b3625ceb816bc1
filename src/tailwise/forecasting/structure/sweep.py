"""One pass of the filter along some segments, which forecasts from their origins on its way."""

from dataclasses import dataclass

import numpy as np

from tailwise.arrays import Bools, Floats, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.structure.design import Design, KnownEffects, Scoring
from tailwise.forecasting.structure.kalman import (
    DRIFT,
    N_TREND_STATES,
    SLOPE,
    Dynamics,
    KalmanFilter,
    Observations,
)
from tailwise.forecasting.structure.outlook import COMPONENTS, tempered
from tailwise.forecasting.structure.segments import Stretches
from tailwise.parallel import torch_threads

_IMPOSSIBLE = -100.0  # The log score of each step under a logarithm, once a value was negative.


@dataclass(frozen=True)
class Sweep:
    """What K settings make of T steps of n segments, and of m origins with S steps after each."""

    units: Floats  # (n,): each segment's first size, in which all the rest is measured
    counts: Ints  # (T, n): the sizes seen so far
    scores: Floats  # (T, n, K): the log scores that each step settles
    events: Floats  # (T, n, K): the errors that are too large for noise, and 0 elsewhere
    has_shifted: Bools  # (T, n, K): whether the level has started afresh up to each step
    scales: Floats  # (n, K): the last ones, relative to the series' size
    parts: Floats  # (m, K, S, COMPONENTS)
    variances: Floats  # (m, K, S)


@torch_threads(1)  # Its steps are too small to share out.
def sweep(
    design: Design,
    dynamics: Dynamics,
    scoring: Scoring,
    known: KnownEffects,
    segments: Stretches,
    ceilings: Floats,
    ahead: Ints,
) -> Sweep:
    """Run every setting along every segment. Lane ``row * K + k`` is that row under setting k."""
    sizes, n_settings = segments.sizes, len(dynamics)
    n_steps, n_rows = sizes.shape
    reach = n_steps + max(scoring.horizon, ahead.max(initial=0))
    lanes = rowwise.take(dynamics, np.tile(np.arange(n_settings), n_rows))

    def by_lane(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, n_settings, axis=-1)

    counts = (~np.isnan(sizes)).cumsum(axis=0)
    first = np.abs(sizes[(counts > 0).argmax(axis=0), np.arange(n_rows)])
    units = np.where(first > 0, first, 1)
    relative = sizes / units
    logs = by_lane(np.log(relative, out=np.full(sizes.shape, np.nan), where=relative > 0))
    # A relative effect is added to the logarithm, or multiplied by the mean size so far.
    totals = np.abs(np.nan_to_num(relative)).cumsum(axis=0)
    means = np.divide(totals, counts, out=np.ones(sizes.shape), where=totals > 0)
    size = np.where(lanes.is_log, 1, by_lane(means))
    effects = by_lane(design.effects(known, segments, reach).astype(np.float32))
    is_used = design.effect_sizes > 0
    expected = np.stack([lanes.shares, *np.ones((2, len(lanes)))]).astype(np.float32)
    offsets = np.einsum("tjn,jn->tn", effects[:n_steps], expected)
    z = np.where(lanes.is_log, logs, by_lane(relative))
    drifts = np.array([shared.drift for shared in design.shared])[segments.folds]
    data = Observations(
        z=z - size * offsets,
        harmonics=design.harmonics(reach),
        x=effects[:, is_used] / design.effect_sizes[is_used, None].astype(np.float32),
        drift=by_lane(drifts) * lanes.shares,
        size=size,
        is_censored=by_lane(segments.values == ceilings),
    )
    states = [np.zeros(N_TREND_STATES), np.ones(data.harmonics.shape[1]), 1 + is_used.nonzero()[0]]
    owners = np.eye(len(COMPONENTS))[np.concatenate(states).astype(int)]

    order = np.argsort(segments.steps, kind="stable")
    bounds = np.searchsorted(segments.steps[order], np.arange(n_steps + 1)).tolist()
    shape = (len(ahead), n_settings, ahead.shape[1])
    parts, variances = np.empty((*shape, len(COMPONENTS))), np.empty(shape)
    kalman, probes = KalmanFilter(lanes, data), []
    for t in kalman:
        if bounds[t] < bounds[t + 1]:
            asked = order[bounds[t] : bounds[t + 1]]
            own = (segments.rows[asked, None] * n_settings + np.arange(n_settings)).ravel()
            leads = np.repeat(ahead[asked], n_settings, axis=0)
            each, variance = kalman.project(t, own, leads)
            rises = (each[..., DRIFT] + each[..., SLOPE]) * lanes.is_log[own, None]
            seen = np.repeat(counts[t, segments.rows[asked]], n_settings)[:, None]
            variance += (design.drift_change * each[..., DRIFT]) ** 2 * leads / (seen + 1)
            each = each @ owners
            each[..., 0] += tempered(rises, design.compounded_rise) - rises
            shared = effects[t + leads, :, own[:, None]] * expected.T[own, None]
            each[..., 1:] += shared * size[t, own, None, None]
            if not is_used[-1]:
                variance += (design.response_change * each[..., -1]) ** 2
            parts[asked] = each.reshape(len(asked), *parts.shape[1:])
            variances[asked] = variance.reshape(len(asked), *shape[1:])
        if (t + 1) % scoring.stride == 0:
            leads = scoring.leads(t)
            if len(leads := leads[t + leads < n_steps]):
                each, variance = kalman.project(t, slice(None), leads[None])
                errors = z[t + leads] - size[t] * offsets[t + leads] - each.sum(axis=2).T
                probes.append((t + leads, np.where(by_lane(counts[t]), errors, np.nan), variance.T))

    # Densities are compared in the target's units, so the logarithm's takes its Jacobian.
    jacobian = np.where(lanes.is_log & ~data.is_censored, logs, 0)
    is_event = (kalman.errors**2 > lanes.reach**2 * kalman.variances) & ~data.is_censored
    follows_event = np.roll(is_event, 1, axis=0)
    near = scoring.log_scores(
        kalman.errors, kalman.variances, size, data.is_censored, follows_event
    )
    scores = np.where(np.isnan(near), 0, scoring.near_weight * (near - jacobian))
    weight = scoring.far_weight * scoring.stride / scoring.n_leads
    if probes:
        targets, errors, spreads = map(np.concatenate, zip(*probes, strict=True))
        far = scoring.log_scores(errors, spreads, size[targets], data.is_censored[targets], False)
        far = np.where(np.isnan(far), 0, weight * (far - jacobian[targets]))
        for target, row in zip(targets, far, strict=True):
            scores[target] += row
    scores[by_lane(segments.is_signed) & lanes.is_log] = _IMPOSSIBLE
    scales = (kalman.scale / size[-1] ** 2).reshape(n_rows, -1)
    shape = (n_steps, n_rows, n_settings)
    events = np.where(is_event, kalman.errors, 0).reshape(shape)
    has_shifted = np.logical_or.accumulate(kalman.shifts).reshape(shape)
    return Sweep(
        units, counts, scores.reshape(shape), events, has_shifted, scales, parts, variances
    )
