"""What each class of format 1 becomes: forecasters and their parts."""

from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.blend import Blend
from tailwise.forecasting.covariates import Covariates
from tailwise.forecasting.encoder import Encoder
from tailwise.forecasting.examples import Folds
from tailwise.forecasting.forecaster import TailForecaster
from tailwise.forecasting.network import Network
from tailwise.forecasting.panel_model import PanelModel
from tailwise.forecasting.pretrained import WithPretrained
from tailwise.forecasting.recipes.encoders import SequenceNetwork
from tailwise.forecasting.recipes.sequences import Bounds, SequenceModel
from tailwise.forecasting.recipes.window_recipe import WindowRecipe
from tailwise.forecasting.support import Support
from tailwise.forecasting.windows import Reader
from tailwise.format1.converting import Converters, estimator
from tailwise.preprocessing.frequency import Frequency
from tailwise.preprocessing.panel import Panel
from tailwise.preprocessing.roles import Columns

CLASSES: Converters = {
    "forecasting.baselines:Baseline": Baseline,
    "forecasting.blend:Blend": Blend,
    "forecasting.columns:Columns": Columns,
    "forecasting.covariates:Covariates": Covariates,
    "forecasting.encoder:Encoder": Encoder,
    "forecasting.examples:Folds": Folds,
    "forecasting.forecaster:TailForecaster": estimator(TailForecaster),
    "forecasting.frequency:Frequency": Frequency,
    "forecasting.network:Network": Network,
    "forecasting.panel:Panel": Panel,
    "forecasting.panel_model:PanelModel": PanelModel,
    "forecasting.pretrained:WithPretrained": WithPretrained,
    "forecasting.recipes.encoders:SequenceNetwork": SequenceNetwork,
    "forecasting.recipes.sequences:Bounds": Bounds,
    "forecasting.recipes.sequences:SequenceModel": SequenceModel,
    "forecasting.recipes.window_recipe:WindowRecipe": WindowRecipe,
    "forecasting.support:Support": Support,
    "forecasting.windows:Reader": Reader,
}
