"""TailRegressor on a table, as it comes."""

from benchmarks.cases import LEVELS
from benchmarks.machine import n_threads
from tailwise import TailRegressor


class Default:
    preset = "default"

    def __init__(self, x, y, seed):
        self.model = TailRegressor(preset=self.preset, random_state=seed, n_jobs=n_threads())
        self.model.fit(x, y)
        self.is_positive = y.min() > 0

    def predict(self, x):
        predicted = self.model.predict_distribution(x)
        return {"quantiles": predicted.quantile(LEVELS), "mean": predicted.mean()}

    def untimed(self, x):
        """Return the answers that no peer gives."""
        answers = {"quantile_999": self.model.predict_distribution(x).quantile([0.999])[:, 0]}
        if self.is_positive:
            answers["extremes"] = self.model.predict(x, point="extremes")
        return answers


class Best(Default):
    preset = "best"
