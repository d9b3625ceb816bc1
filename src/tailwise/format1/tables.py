"""What each class of format 1 becomes: regressors and their parts."""

from typing import Any

from tailwise.engine.bands import PointBands
from tailwise.engine.calibration import Calibration
from tailwise.engine.categories import TargetEncoding
from tailwise.engine.centre import Centre
from tailwise.engine.constant import Constant
from tailwise.engine.dataset import TrainingCurve
from tailwise.engine.hints import Hints
from tailwise.engine.inputs import InputScaler
from tailwise.engine.neighbours import Neighbours
from tailwise.engine.shape import Shape
from tailwise.engine.stack import Reader, Stack
from tailwise.engine.support import Support
from tailwise.engine.transform import Transform
from tailwise.engine.trees import FoldTrees, Trees
from tailwise.engine.units import Units
from tailwise.format1.converting import Converters, estimator
from tailwise.losses.classic import HuberLoss, LogCoshLoss, MAELoss, MSELoss, QuantileLoss
from tailwise.losses.imbalanced import BalancedMSELoss, DensityWeightedLoss
from tailwise.losses.stretched import StretchedMSELoss
from tailwise.notes import Note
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
from tailwise.regression.shared_error import SharedError, _Drift, _Segments


def _regressor(notes_: list[str], **fields: Any) -> TailRegressor:
    # Format 1 has no kinds, so here alone one is read from the words of that release.
    leak = "it is a leak: drop it."
    notes = [Note(note, "leak") if note.endswith(leak) else note for note in notes_]
    return estimator(TailRegressor)(notes_=notes, **fields)


CLASSES: Converters = {
    "data.features:Features": Features,
    "models.bands:PointBands": PointBands,
    "models.base:TrainingCurve": TrainingCurve,
    "models.calibration:Calibration": Calibration,
    "models.categories:CategoryMeans": TargetEncoding,
    "models.centre:Centre": Centre,
    "models.constant:Constant": Constant,
    "models.hints:Hints": Hints,
    "models.inputs:NetInputs": InputScaler,
    "models.neighbours:Neighbours": Neighbours,
    "models.recipes.boosted:Boosted": Boosted,
    "models.recipes.glm:GLM": GLM,
    "models.recipes.mlp:MLP": MLP,
    "models.recipes.mlp:TableNetwork": TableNetwork,
    "models.recipes.networks:Networks": Networks,
    "models.recipes.recipe:Recipe": Recipe,
    "models.recipes.regimes:Regimes": Regimes,
    "models.recipes.scaling:Scaling": Scaling,
    "models.shape:Shape": Shape,
    "models.stack:Reader": Reader,
    "models.stack:Stack": Stack,
    "models.support:Support": Support,
    "models.transform:Transform": Transform,
    "models.trees:FoldTrees": FoldTrees,
    "models.trees:Trees": Trees,
    "models.units:Units": Units,
    "regression.explain:Explainer": Explainer,
    "regression.extremes:Extremes": Extremes,
    "regression.regressor:TailRegressor": _regressor,
    "regression.shared_error:_Segments": _Segments,
    "regression.shared_error:_Drift": _Drift,
    "regression.shared_error:SharedError": SharedError,
    "losses.classic:MSELoss": MSELoss,
    "losses.classic:MAELoss": MAELoss,
    "losses.classic:HuberLoss": HuberLoss,
    "losses.classic:LogCoshLoss": LogCoshLoss,
    "losses.classic:QuantileLoss": QuantileLoss,
    "losses.stretched:StretchedMSELoss": StretchedMSELoss,
    "losses.imbalanced:DensityWeightedLoss": DensityWeightedLoss,
    "losses.imbalanced:BalancedMSELoss": BalancedMSELoss,
}
