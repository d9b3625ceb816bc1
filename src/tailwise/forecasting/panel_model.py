"""Everything that is learned from one history, and how it answers at any origin."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.forecasting import pretrained
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.blend import Blend, fit_blend
from tailwise.forecasting.covariates import CovariateGrid, Covariates
from tailwise.forecasting.dependence import Dependence, learn_dependence
from tailwise.forecasting.examples import Folds, TooShortError, WindowModel, draw_examples
from tailwise.forecasting.panel import Panel
from tailwise.forecasting.pretrained import WithPretrained
from tailwise.forecasting.recipes import RECIPES
from tailwise.forecasting.windows import BASELINES, Reader
from tailwise.models.base import Settings
from tailwise.storage import stored

_N_WINDOWS = 12_000
_N_STEPS = 6
_ROWS_PER_BLOCK = 30_000


@stored
@dataclass(frozen=True, eq=False)
class PanelModel:
    """A fitted model, with the history that it learned from."""

    panel: Panel
    reader: Reader
    covariates: Covariates
    folds: Folds
    model: WindowModel
    baselines: list[Baseline]
    lower: float
    seed: int

    def predict(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, model: WindowModel | None = None
    ) -> tuple[Distribution, Floats | None]:
        """Forecast the cells ``ahead`` (n, S) of ``origins``. Also give a recipe's own points."""
        model = model or self.model
        reader = _reader_for(self.reader, isinstance(model, WithPretrained))
        size = max(_ROWS_PER_BLOCK // ahead.shape[1], 1)
        parts, points = [], []
        for start in range(0, len(origins), size):
            block = slice(start, start + size)
            windows = reader.read(grid, origins[block], ahead[block])
            floors = windows.floor(self.lower)[:, None]
            parts.append(_floored(model.predict(windows), np.repeat(floors, ahead.shape[1])))
            if (point := model.point(windows)) is not None:
                points.append(np.maximum(point, floors).ravel())
        return Distribution.concatenate(parts), np.concatenate(points) if points else None

    @cached_property
    def dependence(self) -> Dependence:
        """How errors go together. It is learned when paths are first asked for."""
        grid = self.covariates.on(self.panel, None, None)
        model = self.model.blend if isinstance(self.model, WithPretrained) else self.model

        def backtest(origins: Ints, ahead: Ints) -> Distribution:
            if not isinstance(model, Blend):
                return self.predict(grid, origins, ahead)[0]
            windows = self.reader.read(grid, origins, ahead)
            return model.predict(windows, self.folds.of(self.panel, origins))

        rng = np.random.default_rng([self.seed, 4])
        return learn_dependence(self.panel, self.reader.horizon, backtest, rng)


def fit_panel(
    panel: Panel, reader: Reader, settings: Settings, pretrained_name: str | None
) -> PanelModel:
    """Fit the model that ``settings`` names, and the baselines."""
    covariates = Covariates.fit(panel, reader.horizon, reader.seasons[0])
    grid, folds = covariates.on(panel, None, None), Folds.fit(panel, reader.horizon)
    examples = draw_examples(grid, reader, folds, _N_WINDOWS, _N_STEPS, settings.rng(1))
    lower = 0.0 if np.nanmin(panel.values) >= 0 else -np.inf
    baselines = [Baseline.fit(name, examples, lower) for name in BASELINES]
    model: WindowModel
    if settings.model in BASELINES:
        model = baselines[BASELINES.index(settings.model)]
    elif settings.model in RECIPES:
        if examples is None or not examples.fills_folds:
            raise TooShortError(
                f"The history is too short to train model={settings.model!r}. "
                "Give more of it, or use the default model."
            )
        model = RECIPES[settings.model](examples, settings)
    else:
        model = blend = fit_blend(examples, baselines, lower, settings)
        if pretrained_name is not None:
            sizes = pretrained.N_CHECKED_WINDOWS, reader.horizon
            checks = draw_examples(grid, _reader_for(reader, True), folds, *sizes, settings.rng(6))
            model = WithPretrained.fit(blend, pretrained_name, checks)
    return PanelModel(panel, reader, covariates, folds, model, baselines, lower, settings.seed)


def _reader_for(reader: Reader, is_pretrained: bool) -> Reader:
    return replace(reader, context=pretrained.CONTEXT) if is_pretrained else reader


def _floored(distribution: Distribution, floors: Floats) -> Distribution:
    """Move what a recipe puts below the floor onto it."""
    curve = distribution.curve
    if (-curve.low.bound >= floors).all():
        return distribution
    curve = curve.through(curve.values, np.maximum(-curve.low.bound, floors), curve.high.bound)
    return replace(distribution, curve=curve, atoms=np.maximum(distribution.atoms, floors[:, None]))
