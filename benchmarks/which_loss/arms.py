"""What is compared. Each arm fits once, and gives one or more named sets of test points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.machine import n_threads
from benchmarks.which_loss.sets import Split
from tailwise import TailRegressor
from tailwise.engine.dataset import Rows, Settings, TrainingCurve
from tailwise.recipes.mlp import MLP, learn_mlp, table_inputs
from tailwise.recipes.networks import Networks
from tailwise.recipes.recipe import with_delta
from tailwise.recipes.scaling import Scaling
from tailwise.recipes.task import Task
from tailwise.regression.preparing import TrainingRows, prepare

_KEPT_OF_THE_MIDDLE = 0.25


@dataclass(frozen=True)
class Outcome:
    points: dict[str, np.ndarray]  # By what follows the arm's name in the tables.
    curves: list[TrainingCurve]


def mlp(
    split: Split,
    seed: int,
    loss: object = "mse",
    widths: tuple[int, int] = MLP.widths,
    batch_factor: int = 1,
    scaled: bool = True,
) -> Outcome:
    """The point of ``TailRegressor(model="mlp")``, with choices that it does not offer."""
    settings = Settings(model="mlp", loss=loss, seed=seed)
    known = TrainingRows.of(split.x, split.y, None, None, settings)
    prepared = prepare(known, None, None, [], settings)
    sample, test = prepared.data, Rows(prepared.features.encode(split.x_test))
    rows, folds = sample.rows, sample.folds
    task = with_delta(learn_mlp, Task.of(sample, settings))
    if scaled:
        inputs, x = table_inputs(task)
        x_test = inputs.encode(test.x)
    else:
        task = replace(task, sample=sample, scaling=Scaling(0.0, 1.0, 0.0))
        x, x_test = np.nan_to_num(rows.x), np.nan_to_num(test.x)
    design = MLP(x.shape[1], widths)
    usual_batch = design.schedule(int((folds > 0).sum())).batch_size
    design = replace(design, batch_size=batch_factor * usual_batch)
    networks, *_ = Networks.fit(design, [x], np.arange(len(x))[:, None], None, task)
    return Outcome({"": task.scaling.restore(test, networks.predict(x_test))}, networks.curves)


def undersampled(split: Split, seed: int) -> Outcome:
    """Keep a quarter of the rows between the 15th and the 85th percentile."""
    low, high = np.quantile(split.y, [0.15, 0.85])
    lucky = np.random.default_rng(seed).random(len(split.y)) < _KEPT_OF_THE_MIDDLE
    kept = lucky | (split.y < low) | (split.y > high)
    return mlp(replace(split, x=split.x.filter(kept), y=split.y[kept]), seed)


def default_model(split: Split, seed: int) -> Outcome:
    model = TailRegressor(random_state=seed, n_jobs=n_threads()).fit(split.x, split.y)
    predicted = model.predict_distribution(split.x_test)
    names = ("mean", "median", "extremes")
    return Outcome({f": {name}": model.point_of(predicted, name) for name in names}, [])


def true_mean(split: Split, seed: int) -> Outcome:
    return Outcome({} if split.true_mean is None else {"": split.true_mean}, [])


ARMS: dict[str, Callable[[Split, int], Outcome]] = {
    "MSE": mlp,
    "MAE": partial(mlp, loss="mae"),
    "Huber": partial(mlp, loss="huber"),
    "Log-cosh": partial(mlp, loss="log_cosh"),
    "Quantile 0.9": partial(mlp, loss={"name": "quantile", "quantile": 0.9}),
    "Stretched MSE": partial(mlp, loss="stretched_mse"),
    "Density-weighted": partial(mlp, loss="density_weighted"),
    "Balanced MSE": partial(mlp, loss="balanced_mse"),
    "Twice the width": partial(mlp, widths=(256, 128)),
    "Four times the batch": partial(mlp, batch_factor=4),
    "Unscaled": partial(mlp, scaled=False),
    "Undersampled middle": undersampled,
    "Default model": default_model,
    "True mean": true_mean,
}
