"""A generalised linear model whose family suits the target."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.linear_model import TweedieRegressor

from tailwise.arrays import Bools, Floats, Floats32
from tailwise.engine.dataset import Dataset, Fitted, Rows, Settings, TrainingCurve
from tailwise.engine.inputs import InputScaler
from tailwise.recipes.mlp import table_inputs
from tailwise.recipes.recipe import fit_recipe
from tailwise.recipes.task import Learned, Task
from tailwise.storage import stored

# The power of the mean to which each family's variance is proportional.
_POWERS = {"normal": 0.0, "Poisson": 1.0, "Tweedie (power 1.5)": 1.5, "gamma": 2.0}
# A log link suits a target that leans to the right, and that varies by a fair share of its size.
_MIN_SKEW, _MIN_VARIATION = 0.5, 0.1
_MAX_MEAN_COUNT = 20.0
_PRIOR_DEVIATION = 0.5  # Of each coefficient, whose input has a deviation of about 1.
_MAX_NEWTON_INPUTS = 1000  # Newton's method costs the square of this for each row.


@stored("recipe/glm")
@dataclass(frozen=True)
class GLM:
    inputs: InputScaler
    coefficients: Floats
    intercept: float
    highest: float  # No row's log mean passes the highest in training by more than 1.
    mean: float | None  # The mean target in standard steps, for a log link; otherwise None.

    @property
    def curves(self) -> list[TrainingCurve]:
        return []

    def predict(self, rows: Rows) -> Floats:
        return self.of_inputs(self.inputs.encode(rows.x))

    def of_inputs(self, x: Floats32) -> Floats:
        linear = x @ self.coefficients + self.intercept
        return linear if self.mean is None else self.mean * np.expm1(linear.clip(max=self.highest))


def fit_glm(sample: Dataset, settings: Settings) -> Fitted:
    family = choose_family(sample.y)
    note = f"The GLM is {family}, with {'the identity' if family == 'normal' else 'a log'} link."
    task = Task.of(sample, settings)
    return fit_recipe(lambda task: _learn(task, _POWERS[family]), sample, task, (note,))


def choose_family(y: Floats) -> str:
    """Name the family for the target ``y``.

    Examples
    --------
    >>> choose_family(np.array([0, 0, 0, 0, 1250.0])), choose_family(np.array([0, 0, 1, 0, 3.0]))
    ('Tweedie (power 1.5)', 'Poisson')
    """
    if y.min() < 0 or y.std() <= _MIN_VARIATION * y.mean() or stats.skew(y) < _MIN_SKEW:
        return "normal"
    if (y == y.round()).all() and y[y > 0].mean() <= _MAX_MEAN_COUNT:
        return "Poisson"
    return "gamma" if y.min() > 0 else "Tweedie (power 1.5)"


def _learn(task: Task, power: float) -> Learned:
    inputs, x = table_inputs(task)
    scaling, weights = task.scaling, task.sample.weights
    y = task.y / scaling.centre if power else task.sample.y
    dispersion = (scaling.spread / scaling.centre) ** 2 if power else 1.0
    mean = scaling.centre / scaling.spread if power else None

    def fit(rows: Bools) -> GLM:
        if not rows.any() or not np.ptp(y[rows]):
            return GLM(inputs, np.zeros(x.shape[1]), 0.0, 0.0, mean)
        found = TweedieRegressor(
            power=power,
            alpha=dispersion / (_PRIOR_DEVIATION**2 * rows.sum()),
            solver="newton-cholesky" if x.shape[1] <= _MAX_NEWTON_INPUTS else "lbfgs",
            max_iter=1000,
        ).fit(x[rows].astype(float), y[rows], weights[rows])
        highest = (x[rows] @ found.coef_).max() + found.intercept_ + 1
        return GLM(inputs, found.coef_, float(found.intercept_), float(highest), mean)

    folds = list(task.held_out_folds())
    held_out = np.concatenate([fit(~held).of_inputs(x[held]) for held in folds])
    rows = np.concatenate([np.flatnonzero(held) for held in folds])
    return Learned(fit(np.ones(len(y), bool)), rows, held_out)
