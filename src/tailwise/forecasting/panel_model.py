"""Everything that is learned from one history, and how it answers at any origin."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Settings
from tailwise.forecasting import pretrained
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.blend import Blend, fit_blend
from tailwise.forecasting.covariates import CovariateGrid, Covariates
from tailwise.forecasting.dependence import Dependence, learn_dependence
from tailwise.forecasting.examples import Amount, Folds, TooShortError, WindowModel, draw_examples
from tailwise.forecasting.pretrained import WithPretrained
from tailwise.forecasting.recipes.window_recipe import fit_window_recipe
from tailwise.forecasting.support import Support
from tailwise.forecasting.windows import BASELINES, Reader
from tailwise.parallel import map_blocks
from tailwise.preprocessing.panel import Panel
from tailwise.registry.models import MODELS, model_names
from tailwise.storage import stored

# Neighbouring origins say nearly the same, so a few in each horizon of history are enough.
_WINDOWS_PER_HORIZON, _N_WINDOWS = 4, (2000, 10_000)
_N_STEPS = 8
_ROWS_PER_BLOCK = 12_000


@stored("panel")
@dataclass(frozen=True, eq=False)
class PanelModel:
    """A fitted model, with the history that it learned from."""

    panel: Panel
    reader: Reader
    covariates: Covariates
    folds: Folds
    model: WindowModel
    baselines: list[Baseline]
    support: Support
    seed: int

    def predict(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, model: WindowModel | None = None
    ) -> tuple[Distribution, Floats | None]:
        """Forecast the cells ``ahead`` (n, S) of ``origins``. Also give a recipe's own points."""
        model = model or self.model
        is_pretrained = isinstance(model, WithPretrained)
        reader = _reader_for(self.reader, is_pretrained)

        def answer(block: slice) -> tuple[Distribution, Floats | None]:
            windows = reader.read(grid, origins[block], ahead[block])
            distribution = self.support.confine(model.predict(windows), windows)
            if (point := model.point(windows)) is None:
                return distribution, None
            return distribution, np.maximum(point, self.support.floors(windows)).ravel()

        size = max(_ROWS_PER_BLOCK // ahead.shape[1], 1)
        blocks = [slice(start, start + size) for start in range(0, len(origins), size)]
        # A pretrained model keeps the cores busy by itself.
        answers = map_blocks(answer, blocks, 1 if is_pretrained else torch.get_num_threads())
        points = [point for _, point in answers if point is not None]
        distribution = Distribution.concatenate([part for part, _ in answers])
        return distribution, np.concatenate(points) if points else None

    @cached_property
    def dependence(self) -> Dependence:
        """How errors go together. It is learned when paths are first asked for."""
        grid = self.covariates.on(self.panel, None, None)
        model = self.model.blend if isinstance(self.model, WithPretrained) else self.model

        def backtest(origins: Ints, ahead: Ints) -> Distribution:
            if not isinstance(model, Blend):
                return self.predict(grid, origins, ahead)[0]
            windows = self.reader.read(grid, origins, ahead)
            held_out = model.predict(windows, self.folds.of(self.panel, origins))
            return self.support.confine(held_out, windows)

        rng = np.random.default_rng([self.seed, 4])
        return learn_dependence(self.panel, self.reader.horizon, backtest, rng)


def fit_panel(
    panel: Panel, reader: Reader, settings: Settings, pretrained_name: str | None
) -> PanelModel:
    """Fit the model that ``settings`` names, and the baselines."""
    covariates = Covariates.fit(panel, reader.horizon, reader.seasons[0])
    grid, folds = covariates.on(panel, None, None), Folds.fit(panel, reader.horizon)
    amount = Amount.of(panel, reader)
    n_windows = int(np.clip(_WINDOWS_PER_HORIZON * amount.n_horizons, *_N_WINDOWS))
    examples = draw_examples(grid, reader, folds, n_windows, _N_STEPS, settings.rng(1))
    support = Support.of(panel.values)
    baselines = [Baseline.fit(name, examples, support) for name in BASELINES]
    model: WindowModel
    if settings.model in BASELINES:
        model = baselines[BASELINES.index(settings.model)]
    elif settings.model in model_names("panel", "recipe"):
        if examples is None or not examples.fills_folds:
            raise TooShortError(
                f"The history is too short to train model={settings.model!r}. "
                "Give more of it, or use the default model."
            )
        model = fit_window_recipe(MODELS[settings.model].function("panel"), examples, settings)
    else:
        model = blend = fit_blend(examples, amount, baselines, support, settings)
        if pretrained_name is not None:
            sizes = pretrained.N_CHECKED_WINDOWS, reader.horizon
            checks = draw_examples(grid, _reader_for(reader, True), folds, *sizes, settings.rng(6))
            model = WithPretrained.fit(blend, pretrained_name, checks, settings.rng(7))
    return PanelModel(panel, reader, covariates, folds, model, baselines, support, settings.seed)


def _reader_for(reader: Reader, is_pretrained: bool) -> Reader:
    return replace(reader, context=pretrained.CONTEXT) if is_pretrained else reader
