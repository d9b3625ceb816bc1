"""Each feature through Python. Each step is timed once, on its first call."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import machine
from benchmarks.cases import LEVELS
from benchmarks.timing import inputs
from tailwise import Distribution, Forecast, TailForecaster, TailRegressor, audit, load, read_table
from tailwise.losses import HuberLoss


class Watch:
    """Measures steps. A step's memory is the process's peak during it, less that of the imports."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.imports = folder, machine.peak_megabytes()
        self.figures = {"step": [], "seconds": [], "megabytes": []}

    def __call__(self, step: str, work: Callable) -> Any:
        machine.forget_peak()
        start = time.perf_counter()
        answer = work()
        self.figures["seconds"].append(time.perf_counter() - start)
        self.figures["megabytes"].append(machine.peak_megabytes() - self.imports)
        self.figures["step"].append(step)
        return answer


def table(n_rows: int, watch: Watch) -> None:
    frame = inputs.houses(n_rows)
    model, rows = _fit_table(frame, watch)
    watch("`mean`", rows.mean)
    watch("`std`", rows.std)
    watch("`quantile`, 13 levels", lambda: rows.quantile(LEVELS))
    watch("`interval`", rows.interval)
    watch("`prob_above`", lambda: rows.prob_above(5e5))
    watch("`prob_below`", lambda: rows.prob_below(5e5))
    watch("`expected_excess`", lambda: rows.expected_excess(5e5))
    watch("`expected_shortfall`", lambda: rows.expected_shortfall(0.99))
    watch("`sample`, 100 draws", lambda: rows.sample(100, random_state=0))
    watch("`best_point`, a tenth of the rows", lambda: rows[::10].best_point(HuberLoss(delta=5e4)))
    watch('`point="extremes"`', lambda: model.predict(frame, point="extremes"))
    watch("`predict_total`", lambda: model.predict_total(frame))
    watch("`predict_total`, 199 groups", lambda: model.predict_total(frame, by="door_number"))
    watch("`explain`, a hundredth of the rows", lambda: model.explain(frame[::100]))
    features, report = frame.drop("price"), watch.folder / "report.html"
    watch(
        "`audit` and its report",
        lambda: audit(frame["price"], rows, features=features).save(report),
    )


def columns(n_columns: int, watch: Watch) -> None:
    frame = inputs.houses(5000, n_columns)
    model, _ = _fit_table(frame, watch)
    watch("`predict_total`", lambda: model.predict_total(frame))
    watch("`explain`, 100 rows", lambda: model.explain(frame[:100]))


def categories(n_categories: int, watch: Watch) -> None:
    frame = inputs.houses_in_streets(n_categories)
    model, _ = _fit_table(frame, watch)
    watch("`predict_total`", lambda: model.predict_total(frame))


def panel(n_series: int, watch: Watch) -> None:
    history = inputs.accounts(n_series)
    forecast = _fit_panel(history, 6, watch)
    watch("`group`", lambda: forecast.group("region").to_frame())
    watch("`total`", lambda: forecast.total().to_frame())
    watch("`peak`", lambda: forecast.peak().to_frame())
    watch("`prob_any_above`", lambda: forecast.prob_any_above(100))
    watch("`sample_paths`, 100 paths", lambda: forecast.sample_paths(100, random_state=0))
    watch(
        "`backtest`", lambda: TailForecaster(horizon=6, random_state=0).backtest(history).scores()
    )


def series(n_steps: int, watch: Watch) -> None:
    _fit_panel(inputs.hourly_series(n_steps), 24, watch)


def _fit_table(frame: pl.DataFrame, watch: Watch) -> tuple[TailRegressor, Distribution]:
    frame.write_csv(watch.folder / "table.csv")
    watch("`read_table`", lambda: read_table(watch.folder / "table.csv"))
    model = TailRegressor(random_state=0)
    watch("`fit`", lambda: model.fit(frame.drop("price"), frame["price"]))
    _save_and_load(model, watch)
    return model, watch("`predict_distribution`", lambda: model.predict_distribution(frame))


def _fit_panel(history: pl.DataFrame, horizon: int, watch: Watch) -> Forecast:
    model = TailForecaster(horizon=horizon, random_state=0)
    watch("`fit`", lambda: model.fit(history))
    _save_and_load(model, watch)
    forecast = watch("`predict`", model.predict)
    watch("`to_frame`", forecast.to_frame)
    return forecast


def _save_and_load(model: TailRegressor | TailForecaster, watch: Watch) -> None:
    watch("`save`", lambda: model.save(watch.folder / "model.tailwise"))
    watch("`load`", lambda: load(watch.folder / "model.tailwise"))


def measure(workload: str, size: int) -> dict[str, list]:
    with tempfile.TemporaryDirectory() as folder:
        watch = Watch(Path(folder))
        globals()[workload](size, watch)
    return watch.figures
