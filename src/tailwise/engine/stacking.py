"""Fitting the table model: each stage learns from what the ones before it say out of fold."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from tailwise.arrays import Ints
from tailwise.engine.anchor import Anchor
from tailwise.engine.dataset import Dataset, Fitted, Rows, Settings
from tailwise.engine.location import Location, RowEstimates
from tailwise.engine.mixture_network import MixtureNetwork, NetworkSpec, NetworkTargets
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.table_model import TableMembers, TableModel, body_means, own_estimate
from tailwise.engine.target import Target
from tailwise.engine.trees import Boosting
from tailwise.parallel import map_blocks

_ROWS_COMPARED = 4000
# Rows that no fold's trees learn from, on which the folds' disagreement is measured.
_SPARED_SHARE, _MAX_SPARED_ROWS = 0.02, 120


@dataclass(frozen=True)
class Preset:
    """The trees and networks to train. Without trees, the one feature is itself the estimate."""

    boostings: tuple[Boosting, ...]
    networks: tuple[NetworkSpec, ...]


def fit_table(data: Dataset, settings: Settings, preset: Preset) -> Fitted:
    """Fit the members that ``preset`` names, and their pipeline."""
    target = Target.of(data)
    body = settings.rng(6).permutation(np.flatnonzero(target.support.classify(data.y) == 0))
    spared = body[: min(int(_SPARED_SHARE * len(body)), _MAX_SPARED_ROWS) * bool(preset.boostings)]
    members, estimate = _fit_members(data, target, spared, settings, preset)
    pipeline = Pipeline.fit(
        members.predict(data.rows, estimate, data.folds),
        replace(data.observed, ambiguity=_ambiguity(members, data.rows[spared], data.n_folds)),
        target.support,
        settings.rng(4),
    )
    used = pipeline.weights > 0
    members = replace(members, networks=list(compress(members.networks, used)))
    model = TableModel(members, replace(pipeline, weights=pipeline.weights[used]))

    def at(rows: Ints) -> tuple[Rows, RowEstimates, Ints]:
        return (
            data.rows[rows],
            RowEstimates._make(part[rows] for part in estimate),
            data.folds[rows],
        )

    if members.target.exposure:
        some = settings.rng(2).permutation(len(data))[:_ROWS_COMPARED]
        own = body_means(model.pipeline.predict(members.predict(*at(some))))
        total, proportional = (
            np.array([own, model.proportional_means(*at(some))]) @ data.weights[some]
        )
        model = replace(
            model, rate_factor=float(total / proportional) if total * proportional > 0 else 1.0
        )
    return Fitted(model, np.arange(len(data)), lambda rows: model.serve(*at(rows)))


def _fit_members(
    data: Dataset, target: Target, spared: Ints, settings: Settings, preset: Preset
) -> tuple[TableMembers, RowEstimates]:
    rows = data.rows
    location, estimate, n_flags = None, own_estimate(rows, target), 0
    if preset.boostings:
        location, estimate = Location.fit(data, target, preset.boostings, spared, settings)
        n_flags = location.stacked.inputs.width - len(data.n_categories)
    classes = target.support.classify(data.y)
    body = classes == 0
    y = target.reduce(rows, target.support.smear(data.y, settings.rng(3)), estimate.log_odds)
    anchor = Anchor.fit(y[body], estimate.size[body], data.weights[body])
    members = TableMembers(target, location, anchor, [])
    targets = NetworkTargets(anchor.transform.forward(y), classes, data.weights, data.folds)

    def fit_network(spec: NetworkSpec) -> MixtureNetwork:
        inputs = members.inputs(rows, estimate, spec.anchored)
        return MixtureNetwork.fit(inputs, targets, inputs.x.shape[1] - n_flags, spec, settings)

    specs = [spec for spec in preset.networks if len(data) in spec.row_counts]
    return replace(members, networks=map_blocks(fit_network, specs, settings.n_jobs)), estimate


def _ambiguity(members: TableMembers, unseen: Rows, n_folds: int) -> float:
    """Return the folds' variance about their mean, as a share of a row's predicted variance."""
    if members.location is None or not len(unseen):
        return 0.0
    n_members, quantiles = len(members.networks), []
    for fold in range(n_folds):
        estimate = members.location.predict(unseen.x, fold)
        predicted = members.predict(unseen, estimate, np.full(len(unseen), fold)).members
        quantiles.append(predicted.at(np.array([[-1.0, 0, 1]]), np.full(n_members, 1 / n_members)))
    low, median, high = np.transpose(quantiles, (2, 0, 1))
    variances = np.maximum(np.square((high - low) / 2).mean(axis=0), np.finfo(float).tiny)
    # No row counts for over a half, so that one which the folds dispute does not decide.
    return float(np.mean(median.var(axis=0) / np.maximum(variances, 2 * median.var(axis=0))))
