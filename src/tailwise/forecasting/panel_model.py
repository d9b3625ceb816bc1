"""Everything that is learned from one history, and how it answers at any origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Model, Settings
from tailwise.engine.support import Support
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.blend import Blend, HeldOutSteps, blend_of, fit_blend, with_member
from tailwise.forecasting.covariates import CovariateGrid, Covariates
from tailwise.forecasting.dependence import Dependence, learn_dependence
from tailwise.forecasting.examples import TooShortError, count_horizons, make_examples
from tailwise.forecasting.origins import (
    N_FOLDS,
    WINDOWS_PER_HORIZON,
    Folds,
    draw_origins,
    draw_shared_origins,
)
from tailwise.forecasting.pretrained import Chronos
from tailwise.forecasting.reader import Reader, WindowReader
from tailwise.forecasting.recipes.fitting import fit_window_recipe
from tailwise.forecasting.seasons import find_seasons
from tailwise.forecasting.simple import BASELINES
from tailwise.forecasting.structure.model import fit_structure
from tailwise.forecasting.windows import WindowRows
from tailwise.parallel import map_blocks, torch_threads
from tailwise.preprocessing.panel import Panel
from tailwise.registry.models import MODELS
from tailwise.storage import stored

_N_WINDOWS = (2000, 10_000)
_N_STEPS = 8
_N_PRETRAINED_WINDOWS = 128
_ROWS_PER_BLOCK = 12_000

#: The distribution of each step, and a recipe's or a baseline's own prediction of it.
Answer = tuple[Distribution, Floats | None]


@stored("panel")
@dataclass(eq=False)
class PanelModel:
    """A fitted model, with the history that it learned from."""

    panel: Panel
    reader: WindowReader
    covariates: Covariates
    folds: Folds
    model: Model
    baselines: dict[str, Model]
    support: Support
    seed: int
    learned_dependence: Dependence | None = None

    def predict(
        self,
        grid: CovariateGrid,
        origins: Ints,
        ahead: Ints,
        n_threads: int,
        models: Sequence[Model] = (),
    ) -> list[Answer]:
        """Forecast the cells ``ahead`` (n, S) of ``origins``, by its model and then by others."""

        def answer(block: slice) -> list[Answer]:
            windows = self.reader.read(grid, origins[block], ahead[block])
            rows = replace(WindowRows.of(windows, self.support), grid=grid, origins=origins[block])
            return [(model.predict(rows), model.point(rows)) for model in (self.model, *models)]

        def joined(parts: Sequence[Answer]) -> Answer:
            points = [point for _, point in parts if point is not None]
            distribution = Distribution.concatenate([part for part, _ in parts])
            return distribution, np.concatenate(points) if points else None

        size = max(_ROWS_PER_BLOCK // ahead.shape[1], 1)
        blocks = [slice(start, start + size) for start in range(0, len(origins), size)]
        if self._has_chronos:  # It keeps the cores busy by itself.
            with torch_threads(n_threads):
                answers = [answer(block) for block in blocks]
        else:
            answers = map_blocks(answer, blocks, n_threads)
        return [joined(parts) for parts in zip(*answers, strict=True)]

    @torch_threads(1)
    def dependence(self) -> Dependence:
        """Return how errors go together. It is learned when paths or a file first need it."""
        if self.learned_dependence is None:
            grid, model = self.covariates.on(self.panel, None, None), self.model
            if self._has_chronos and isinstance(model, Blend):
                model = model.without_last()  # It would take longer than the whole fit.

            def backtest(origins: Ints, ahead: Ints) -> Distribution:
                folds = self.reader.folds_of(self.folds, self.panel, origins, ahead)
                windows = self.reader.read(grid, origins, ahead, folds)
                return model.predict(WindowRows.of(windows, self.support, folds))

            rng = np.random.default_rng([self.seed, 4])
            self.learned_dependence = learn_dependence(
                self.panel, self.reader.horizon, backtest, rng
            )
        return self.learned_dependence

    @property
    def _has_chronos(self) -> bool:
        return isinstance(self.model, Blend) and isinstance(self.model.members[-1], Chronos)


@dataclass(frozen=True)
class PanelSettings:
    """The arguments that only a forecaster has, checked."""

    horizon: int
    season: int | None
    windows: Sequence[int]
    pretrained: Chronos | None
    with_baselines: bool = False  # Only a backtest reads them.


def fit_panel(panel: Panel, own: PanelSettings, settings: Settings) -> PanelModel:
    """Fit the model that ``settings`` names."""
    horizon, seasons = own.horizon, find_seasons(panel, own.season)
    covariates = Covariates.fit(panel, horizon, seasons)
    grid, folds = covariates.on(panel, None, None), Folds.fit(panel, horizon)
    fold_of = partial(folds.of, panel)
    structure = fit_structure(grid, seasons, horizon, fold_of, N_FOLDS, settings.rng(8))
    reader = Reader.fit(panel, horizon, seasons, own.windows, structure)
    n_horizons, rng = count_horizons(panel, horizon), settings.rng(1)
    n_windows = int(np.clip(WINDOWS_PER_HORIZON * n_horizons, *_N_WINDOWS))
    origins = draw_origins(panel, reader, folds, n_windows, rng)
    examples = make_examples(grid, reader, folds, *origins, _N_STEPS, rng)
    support = Support.of_series(panel.values)
    is_enough = examples is not None and examples.fills_folds
    held_out = None
    if examples is not None and is_enough:
        held_out = HeldOutSteps.of(examples, n_horizons, support, settings.rng(3))

    simple = [Baseline.fit(name, examples) for name in BASELINES]
    name = settings.model or "default"
    baselines: dict[str, Model] = {
        b.name: blend_of([b], held_out, support, settings)
        for b in simple
        if own.with_baselines or b.name == name
    }
    if name in baselines:
        model = baselines[name]
    elif MODELS[name].role == "recipe":
        if examples is None or not is_enough:
            raise TooShortError(
                f"The history is too short to train model={settings.model!r}. "
                "Give more of it, or use the default model."
            )
        model = fit_window_recipe(MODELS[name].function("panel"), examples, support, settings)
    else:
        length = np.quantile(panel.lengths, 0.75)
        n_cycles = length / max(horizon, seasons[0] if seasons[0] < length else 1)
        model = blend = fit_blend(
            examples, held_out, n_horizons, n_cycles, simple, support, settings
        )
        if own.pretrained is not None:
            origins = draw_shared_origins(panel, horizon, folds, _N_PRETRAINED_WINDOWS, rng)
            checks = (
                make_examples(grid, reader, folds, *origins, horizon, rng) if is_enough else None
            )
            checked = None
            if checks is not None:
                checked = HeldOutSteps.of(checks, _N_PRETRAINED_WINDOWS, support, rng, grid)
            with torch_threads(settings.n_jobs):
                model = with_member(blend, own.pretrained, checked)
    return PanelModel(panel, reader, covariates, folds, model, baselines, support, settings.seed)
