"""Everything that is learned from one history, and how it answers at any origin."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tailwise.arrays import Floats, Ints
from tailwise.distribution import Distribution
from tailwise.engine.dataset import Model, Settings
from tailwise.engine.support import Support
from tailwise.forecasting import pretrained
from tailwise.forecasting.baselines import Baseline
from tailwise.forecasting.blend import Blend, HeldOutSteps, blend_of, fit_blend, with_member
from tailwise.forecasting.covariates import CovariateGrid, Covariates
from tailwise.forecasting.dependence import Dependence, learn_dependence
from tailwise.forecasting.examples import Amount, Examples, Folds, TooShortError, draw_examples
from tailwise.forecasting.pretrained import Chronos
from tailwise.forecasting.recipes.fitting import fit_window_recipe
from tailwise.forecasting.windows import BASELINES, Reader, WindowRows
from tailwise.parallel import map_blocks
from tailwise.preprocessing.panel import Panel
from tailwise.registry.models import MODELS
from tailwise.storage import stored

# Neighbouring origins say nearly the same, so a few in each horizon of history are enough.
_WINDOWS_PER_HORIZON, _N_WINDOWS = 4, (2000, 10_000)
_N_STEPS = 8
_ROWS_PER_BLOCK = 12_000


@stored("panel")
@dataclass(eq=False)
class PanelModel:
    """A fitted model, with the history that it learned from."""

    panel: Panel
    reader: Reader
    covariates: Covariates
    folds: Folds
    model: Model
    baselines: dict[str, Model]
    support: Support
    seed: int
    learned_dependence: Dependence | None = None

    def predict(
        self, grid: CovariateGrid, origins: Ints, ahead: Ints, model: Model | None = None
    ) -> tuple[Distribution, Floats | None]:
        """Forecast the cells ``ahead`` (n, S) of ``origins``. Also give a recipe's own points."""
        model = model or self.model

        def answer(block: slice) -> tuple[Distribution, Floats | None]:
            rows = WindowRows.of(self.reader.read(grid, origins[block], ahead[block]), self.support)
            return model.predict(rows), model.point(rows)

        size = max(_ROWS_PER_BLOCK // ahead.shape[1], 1)
        blocks = [slice(start, start + size) for start in range(0, len(origins), size)]
        # A pretrained model, which alone reads a context, keeps the cores busy by itself.
        answers = map_blocks(answer, blocks, 1 if self.reader.context else torch.get_num_threads())
        points = [point for _, point in answers if point is not None]
        distribution = Distribution.concatenate([part for part, _ in answers])
        return distribution, np.concatenate(points) if points else None

    def dependence(self) -> Dependence:
        """Return how errors go together. It is learned when paths or a file first need it."""
        if self.learned_dependence is None:
            grid, model = self.covariates.on(self.panel, None, None), self.model
            if isinstance(model, Blend) and isinstance(model.members[-1], Chronos):
                own = model.pipeline.weights[:-1]  # It would take longer than the whole fit.
                own = own / own.sum() if own.any() else np.eye(len(own))[0]
                model = Blend(model.members[:-1], replace(model.pipeline, weights=own))

            def backtest(origins: Ints, ahead: Ints) -> Distribution:
                windows, folds = (
                    self.reader.read(grid, origins, ahead),
                    self.folds.of(self.panel, origins),
                )
                return model.predict(WindowRows.of(windows, self.support, folds))

            rng = np.random.default_rng([self.seed, 4])
            self.learned_dependence = learn_dependence(
                self.panel, self.reader.horizon, backtest, rng
            )
        return self.learned_dependence


def fit_panel(
    panel: Panel, reader: Reader, settings: Settings, pretrained_name: str | None
) -> PanelModel:
    """Fit the model that ``settings`` names, and the baselines."""
    covariates = Covariates.fit(panel, reader.horizon, reader.seasons[0])
    grid, folds = covariates.on(panel, None, None), Folds.fit(panel, reader.horizon)
    amount = Amount.of(panel, reader)
    n_windows = int(np.clip(_WINDOWS_PER_HORIZON * amount.n_horizons, *_N_WINDOWS))
    examples = draw_examples(grid, reader, folds, n_windows, _N_STEPS, settings.rng(1))
    support = Support.of_series(panel.values)

    def hold_out(examples: Examples | None) -> HeldOutSteps | None:
        if examples is None or not examples.fills_folds:
            return None
        return HeldOutSteps.of(examples, amount, support, settings.rng(3))

    held_out, simple = hold_out(examples), [Baseline.fit(name, examples) for name in BASELINES]
    baselines: dict[str, Model] = {
        b.name: blend_of([b], held_out, support, settings) for b in simple
    }
    name = settings.model or "default"
    if name in baselines:
        model = baselines[name]
    elif MODELS[name].role == "recipe":
        if examples is None or not examples.fills_folds:
            raise TooShortError(
                f"The history is too short to train model={settings.model!r}. "
                "Give more of it, or use the default model."
            )
        model = fit_window_recipe(MODELS[name].function("panel"), examples, support, settings)
    else:
        model = blend = fit_blend(examples, held_out, amount, simple, support, settings)
        if pretrained_name is not None:
            reader = replace(reader, context=pretrained.CONTEXT)
            sizes = pretrained.N_CHECKED_WINDOWS, reader.horizon
            checks = draw_examples(grid, reader, folds, *sizes, settings.rng(6))
            model = with_member(blend, Chronos(pretrained_name), hold_out(checks))
    return PanelModel(panel, reader, covariates, folds, model, baselines, support, settings.seed)
