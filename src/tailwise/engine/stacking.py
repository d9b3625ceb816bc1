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
from tailwise.parallel import map_blocks, torch_threads

_ROWS_COMPARED = 4000


@dataclass(frozen=True)
class Preset:
    """The trees and networks to train. Without trees, the one feature is itself the estimate."""

    boostings: tuple[Boosting, ...]
    networks: tuple[NetworkSpec, ...]


def fit_table(data: Dataset, settings: Settings, preset: Preset) -> Fitted:
    """Fit the members that ``preset`` names, and their pipeline."""
    # Torch's threads meet after every operation, which costs more than these small ones take.
    with torch_threads(1):
        members, estimate = _fit_members(data, settings, preset)
        pipeline = Pipeline.fit(
            members.predict(data.rows, estimate, data.folds),
            data.observed,
            members.target.support,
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
    data: Dataset, settings: Settings, preset: Preset
) -> tuple[TableMembers, RowEstimates]:
    target, rows = Target.of(data), data.rows
    location, estimate, n_flags = None, own_estimate(rows, target), 0
    if preset.boostings:
        location, estimate = Location.fit(data, target, preset.boostings, settings)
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
