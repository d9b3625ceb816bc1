"""The default model for tables: trees estimate each row, and mixture networks are its members."""

from dataclasses import dataclass, replace

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Distribution, rowwise
from tailwise.engine.anchor import Anchor
from tailwise.engine.dataset import Model, Rows, TrainingCurve
from tailwise.engine.location import Location, RowEstimates
from tailwise.engine.members import Predictions
from tailwise.engine.mixture_network import MixtureMembers, MixtureNetwork, NetworkInputs
from tailwise.engine.pipeline import Pipeline
from tailwise.engine.tail import TailFit
from tailwise.engine.target import Target
from tailwise.storage import stored

_LOG_FACTOR_BOUND = 8.0


@stored("table/members")
@dataclass(frozen=True)
class TableMembers:
    """Everything that comes before the pipeline. Without trees, the one feature is the estimate."""

    target: Target
    location: Location | None
    anchor: Anchor
    networks: list[MixtureNetwork]
    log_factor_bound: float = _LOG_FACTOR_BOUND

    def estimate(self, rows: Rows) -> RowEstimates:
        return self.location.predict(rows.x) if self.location else own_estimate(rows, self.target)

    def inputs(self, rows: Rows, estimate: RowEstimates, anchored: bool) -> NetworkInputs:
        """Return what a network reads. A sum of more claims varies less, so that is among it."""
        extra = []
        if self.target.exposure:
            logs = np.log(self.target.size_factors(rows, estimate.log_odds))
            extra = [logs.clip(-self.log_factor_bound, self.log_factor_bound) / 2]
        if anchored:
            logits = self.target.first_logits(rows, estimate.log_odds)
            return self.anchor.start(estimate, logits, extra)
        x = np.column_stack([*extra, estimate.inputs]).astype(np.float32, copy=False)
        return NetworkInputs(x, np.zeros(len(rows)), self.target.first_logits(rows))

    def predict(self, rows: Rows, estimate: RowEstimates, folds: Ints | None = None) -> Predictions:
        """With ``folds``, each row is answered by the networks that never saw it."""
        parts = [n.predict(self.inputs(rows, estimate, n.anchored), folds) for n in self.networks]
        # The pipeline's weights are learned on the body, so the atoms take equal ones.
        logits = np.mean([part.atom_logits for part in parts], axis=0)
        transform = self.anchor.transform
        by = transform.forward(estimate.size)
        members = MixtureMembers(parts)
        return self.target.predictions(rows, members, by, logits, transform, estimate.log_odds)


@stored("table")
@dataclass(frozen=True)
class TableModel(Model):
    """The members and their pipeline."""

    members: TableMembers
    pipeline: Pipeline
    rate_factor: float = 1.0  # The mean for a unit of exposure, over that at the reference.

    @property
    def curves(self) -> list[TrainingCurve]:
        return [network.ensemble.curve for network in self.members.networks]

    @property
    def importances(self) -> Floats | None:
        return self.members.location.importances if self.members.location else None

    @property
    def tail(self) -> TailFit | None:
        return self.pipeline.upper_tail

    def predict(self, rows: Rows) -> Distribution:
        parts = (rows[block] for block in rowwise.blocks(len(rows), len(SCORES)))
        return Distribution.concatenate([self.serve(p, self.members.estimate(p)) for p in parts])

    def serve(self, rows: Rows, estimate: RowEstimates, folds: Ints | None = None) -> Distribution:
        """Return the distributions. Exposure shapes each one, and its mean is proportional."""
        predicted = self.members.predict(rows, estimate, folds)
        knots = self.pipeline.knots(predicted)
        if self.members.target.exposure:
            own = body_means(self.pipeline.distribution(predicted, knots))
            wanted = self.rate_factor * self.proportional_means(rows, estimate, folds)
            is_scalable = own * wanted > 0
            knots *= np.divide(wanted, own, out=np.ones(len(own)), where=is_scalable)[:, None]
        return self.pipeline.distribution(predicted, knots)

    def proportional_means(self, rows: Rows, estimate: RowEstimates, folds: Ints | None) -> Floats:
        """Return each row's mean at the reference exposure, scaled to its own exposure."""
        exposure = self.members.target.exposure
        assert exposure is not None
        assert rows.exposure is not None
        usual = replace(rows, exposure=np.full(len(rows), exposure.reference))
        means = body_means(self.pipeline.predict(self.members.predict(usual, estimate, folds)))
        return means * rows.exposure / exposure.reference


def body_means(predicted: Distribution) -> Floats:
    """Return the part of each mean that is not on a point mass."""
    return predicted.curve.mean() * (1 - predicted.atom_probs.sum(axis=1))


def own_estimate(rows: Rows, target: Target) -> RowEstimates:
    """Take the one feature as the estimate."""
    nothing = np.empty((len(rows), 0), np.float32)
    return RowEstimates(
        target.reduce(rows, rows.x[:, 0].astype(float)), np.zeros(len(rows)), nothing
    )
