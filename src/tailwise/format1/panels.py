"""What each class of format 1 becomes: forecasters and their parts."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailwise.engine.dataset import Model
from tailwise.engine.inputs import Standardiser
from tailwise.engine.support import Support
from tailwise.forecasting.covariates import Covariates
from tailwise.forecasting.encoder import Encoder
from tailwise.forecasting.forecaster import TailForecaster
from tailwise.forecasting.origins import Folds
from tailwise.forecasting.panel_model import PanelModel
from tailwise.forecasting.recipes.encoders import SequenceNetwork
from tailwise.forecasting.recipes.sequences import SequenceModel
from tailwise.format1.converting import Converters, estimator
from tailwise.format1.forecaster import (
    FloorAndGrid,
    GapNetwork,
    PulledNetwork,
    PulledToChronos,
    QuantileForecast,
    SimpleForecast,
    StandardRecipe,
)
from tailwise.format1.windows.reader import SmoothingReader
from tailwise.preprocessing.frequency import Frequency
from tailwise.preprocessing.panel import Panel
from tailwise.preprocessing.roles import Columns


def _panel_model(
    model: Any,
    baselines: list[SimpleForecast],
    support: FloorAndGrid,
    reader: SmoothingReader,
    **fields: Any,
) -> PanelModel:
    converted: Model
    if isinstance(model, dict):
        converted = StandardRecipe(model["predictor"], model["scaling"], model["bands"], support)
    else:
        blend = model.blend if isinstance(model, PulledToChronos) else model
        curves = [blend.network.curve] if isinstance(blend, PulledNetwork) and blend.network else []
        converted = QuantileForecast(model, support, curves)
    return PanelModel(
        reader=replace(reader, context=1024) if isinstance(model, PulledToChronos) else reader,
        model=converted,
        baselines={simple.name: QuantileForecast(simple, support, []) for simple in baselines},
        support=Support(np.zeros(0), support.lower, np.inf, support.step, 0.0),
        **fields,
    )


def _standardiser(low: Any, high: Any, mean: Any) -> Standardiser:
    return Standardiser(low, high, mean, np.ones_like(mean))


CLASSES: Converters = {
    "forecasting.baselines:Baseline": SimpleForecast,
    "forecasting.blend:Blend": PulledNetwork,
    "forecasting.columns:Columns": Columns,
    "forecasting.covariates:Covariates": Covariates,
    "forecasting.encoder:Encoder": Encoder,
    "forecasting.examples:Folds": Folds,
    "forecasting.forecaster:TailForecaster": estimator(TailForecaster),
    "forecasting.frequency:Frequency": Frequency,
    "forecasting.network:Network": GapNetwork,
    "forecasting.panel:Panel": Panel,
    "forecasting.panel_model:PanelModel": _panel_model,
    "forecasting.pretrained:WithPretrained": PulledToChronos,
    "forecasting.recipes.encoders:SequenceNetwork": SequenceNetwork,
    "forecasting.recipes.sequences:Bounds": _standardiser,
    "forecasting.recipes.sequences:SequenceModel": SequenceModel,
    "forecasting.recipes.window_recipe:WindowRecipe": dict,
    "forecasting.support:Support": FloorAndGrid,
    "forecasting.windows:Reader": SmoothingReader,
}
