"""What each class of format 1 becomes: regressors and their parts."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailwise.engine.anchor import Anchor
from tailwise.engine.dataset import TrainingCurve
from tailwise.engine.ensemble import Ensemble
from tailwise.engine.inputs import InputScaler
from tailwise.engine.location import Location
from tailwise.engine.mixture_network import MixtureNetwork
from tailwise.engine.neighbours import Neighbours
from tailwise.engine.network import Body
from tailwise.engine.stacked_features import StackedFeatures
from tailwise.engine.support import Support
from tailwise.engine.target_encoding import TargetEncoding
from tailwise.engine.transform import Transform
from tailwise.engine.trees import FoldTrees, Trees
from tailwise.format1.converting import Converters, estimator
from tailwise.format1.table_model import (
    Drifting,
    KnotCalibration,
    Stack,
    UncalibratedConstant,
    Units,
    Widened,
)
from tailwise.losses.classic import HuberLoss, LogCoshLoss, MAELoss, MSELoss, QuantileLoss
from tailwise.losses.imbalanced import BalancedMSELoss, DensityWeightedLoss
from tailwise.losses.stretched import StretchedMSELoss
from tailwise.notes import Note
from tailwise.preprocessing.clocks import Clock
from tailwise.preprocessing.features import Features
from tailwise.recipes import choice  # noqa: F401  (It gives the losses their tags.)
from tailwise.recipes.boosted import Boosted
from tailwise.recipes.glm import GLM
from tailwise.recipes.mlp import MLP, TableNetwork
from tailwise.recipes.networks import Networks
from tailwise.recipes.recipe import Recipe
from tailwise.recipes.regimes import Regimes
from tailwise.recipes.scaling import Scaling
from tailwise.regression.explain import Explainer
from tailwise.regression.extremes import Extremes
from tailwise.regression.regressor import TailRegressor
from tailwise.regression.shared_error import SharedError, _Segments
from tailwise.values.names import find_column


def _regressor(
    notes_: list[str], widening_: float, shared_error_: dict[str, Any], **fields: Any
) -> TailRegressor:
    # Format 1 has no kinds, so here alone one is read from the words of that release.
    leak = "it is a leak: drop it."
    notes = [Note(note, "leak") if note.endswith(leak) else note for note in notes_]
    drift = shared_error_.pop("drift")
    model = estimator(TailRegressor)(
        notes_=notes, shared_error_=SharedError(**shared_error_), **fields
    )
    if widening_ != 1:
        model.model_ = Widened(model.model_, widening_)
    if drift is not None:
        features, explainer = model.features_, model.explainer_
        name = find_column(str(model.time_col), features.used) or model.time_col
        clock = Clock(name, drift["last_time"], drift["reach"], features.date_format(name))
        model.model_ = Drifting(model.model_, drift["variance"])
        model.features_ = replace(features, clocks=(clock,))
        model.explainer_ = replace(
            explainer, typical_x=np.append(explainer.typical_x, np.float32(0))
        )
    return model


def _neighbours(column: int, points: Any, values: Any) -> Neighbours:
    return Neighbours((column, column + 1), points, values, (6, 24), 0.3, gives_distance=False)


def _location(hints: StackedFeatures, **fields: Any) -> Location:
    return Location(stacked=hints, ridge_shares=[0.0, 1.0][: len(fields["size_trees"])], **fields)


def _mixture_network(
    anchored: bool, weights: dict[str, Any], spread: float, curve: TrainingCurve
) -> MixtureNetwork:
    n_layers = sum(name.startswith("bias") for name in weights)
    n_periodic = weights["phase"].shape[2] if "waves" in weights else 0
    body = Body((weights["bias0"].shape[1],) * n_layers, n_periodic=n_periodic)
    renamed = {name.replace("waves", "periodic"): value for name, value in weights.items()}
    probes = (-4.2, -3.0, -2.0, -1.2, -0.4, 0.4, 1.2, 2.0, 3.0, 4.2)
    return MixtureNetwork(Ensemble(body, renamed, curve), anchored, spread, (-6.0, 3.0), probes)


def _stack(centre: Any, reader: dict[str, Any], shapes: Any, shares: Any, **fields: Any) -> Stack:
    line = (reader[name] for name in ("transform", "guess_mean", "guess_std", "level", "slope"))
    return Stack(reader["units"], centre, Anchor(*line), shapes, shares, **fields)


def _networks(design: Any, weights: list[dict[str, Any]], curves: Any) -> Networks:
    convert = _perceptron if isinstance(design, MLP) else _sequence_network
    return Networks(design, [convert(part) for part in weights], curves)


def _perceptron(weights: dict[str, Any]) -> dict[str, Any]:
    """Lay the weights of ``nn.Linear`` layers out as one member of the shared body."""
    layers = {"body.0": ("weight0", "bias0"), "body.3": ("weight1", "bias1")}
    converted = {}
    for layer, (matrix, bias) in (layers | {"head": ("head", "head_bias")}).items():
        converted[matrix] = weights[f"{layer}.weight"][None]
        converted[bias] = weights[f"{layer}.bias"][None, :, None]
    return converted


def _sequence_network(weights: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("head.bias", "head_bias"): value for name, value in weights.items()}


CLASSES: Converters = {
    "data.features:Features": Features,
    "models.bands:PointBands": lambda stack: stack,
    "models.base:TrainingCurve": TrainingCurve,
    "models.calibration:Calibration": KnotCalibration,
    "models.categories:CategoryMeans": TargetEncoding,
    "models.centre:Centre": _location,
    "models.constant:Constant": UncalibratedConstant,
    "models.hints:Hints": StackedFeatures,
    "models.inputs:NetInputs": InputScaler,
    "models.neighbours:Neighbours": _neighbours,
    "models.recipes.boosted:Boosted": Boosted,
    "models.recipes.glm:GLM": GLM,
    "models.recipes.mlp:MLP": MLP,
    "models.recipes.mlp:TableNetwork": TableNetwork,
    "models.recipes.networks:Networks": _networks,
    "models.recipes.recipe:Recipe": Recipe,
    "models.recipes.regimes:Regimes": Regimes,
    "models.recipes.scaling:Scaling": Scaling,
    "models.shape:Shape": _mixture_network,
    "models.stack:Reader": dict,
    "models.stack:Stack": _stack,
    "models.support:Support": Support,
    "models.transform:Transform": Transform,
    "models.trees:FoldTrees": FoldTrees,
    "models.trees:Trees": Trees,
    "models.units:Units": Units,
    "regression.explain:Explainer": Explainer,
    "regression.extremes:Extremes": Extremes,
    "regression.regressor:TailRegressor": _regressor,
    "regression.shared_error:_Segments": _Segments,
    "regression.shared_error:_Drift": dict,
    "regression.shared_error:SharedError": dict,
    "losses.classic:MSELoss": MSELoss,
    "losses.classic:MAELoss": MAELoss,
    "losses.classic:HuberLoss": HuberLoss,
    "losses.classic:LogCoshLoss": LogCoshLoss,
    "losses.classic:QuantileLoss": QuantileLoss,
    "losses.stretched:StretchedMSELoss": StretchedMSELoss,
    "losses.imbalanced:DensityWeightedLoss": DensityWeightedLoss,
    "losses.imbalanced:BalancedMSELoss": BalancedMSELoss,
}
