"""Fitting the table model: each stage learns from what the ones before it say out of fold."""

from dataclasses import dataclass, replace
from itertools import compress

from tailwise.engine.anchor import Anchor
from tailwise.engine.dataset import Dataset, Fitted, Settings
from tailwise.engine.location import Estimate, Location
from tailwise.engine.members import Observed
from tailwise.engine.mixture_network import MixtureNetwork, NetworkSpec, NetworkTargets
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.table_model import TableMembers, TableModel, body_means, own_estimate
from tailwise.engine.target import Target
from tailwise.engine.trees import Boosting
from tailwise.parallel import map_blocks, torch_threads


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
            Observed(data.y, data.weights, balanced=data.support is None),
            members.target.support,
            settings.rng(4),
        )
        used = pipeline.weights > 0
        members = replace(members, networks=list(compress(members.networks, used)))
        model = TableModel(members, replace(pipeline, weights=pipeline.weights[used]))

        shown = data.some_rows(settings.rng(2))
        some, estimate = data[shown], Estimate._make(part[shown] for part in estimate)
        if members.target.exposure:
            own = model.pipeline.predict(members.predict(some.rows, estimate, some.folds))
            proportional = some.weights @ model.proportional_means(some.rows, estimate, some.folds)
            if (total := some.weights @ body_means(own)) * proportional > 0:
                model = replace(model, rate_factor=float(total / proportional))
        return Fitted(model, model.serve(some.rows, estimate, some.folds), shown)


def _fit_members(
    data: Dataset, settings: Settings, preset: Preset
) -> tuple[TableMembers, Estimate]:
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
