"""The data sets and their fixed splits. Imported in the peers' environment too."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.simulators import SIMULATORS, simulate
from benchmarks.simulators.truth import Draw

LEVELS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
MAX_ROWS = 40_000
TRAIN_SHARE = 0.75
MIN_HISTORY = 18


@dataclass(frozen=True)
class Table:
    """Training and test rows. A simulated table also has the test rows' true distribution."""

    x: pd.DataFrame
    y: np.ndarray
    x_test: pd.DataFrame
    y_test: np.ndarray
    truth: Draw | None = None

    def training(self) -> tuple:
        return self.x, self.y

    def queries(self) -> Iterator[pd.DataFrame]:
        yield self.x_test


@dataclass(frozen=True)
class Calendar:
    """What every forecaster is told about a panel."""

    freq: str
    horizon: int
    season: int


@dataclass(frozen=True)
class Panel:
    """Series on a regular grid, sorted by id and time, with NaN in the gaps.

    The last ``n_origins`` horizons of each series are held out. A model is fitted once before
    the first of them, and then forecasts each from the history up to its start.
    """

    rows: pd.DataFrame
    calendar: Calendar
    n_origins: int

    @property
    def y(self) -> np.ndarray:
        return self.history(0)["y"].to_numpy()

    @property
    def y_test(self) -> np.ndarray:
        """The held-out values, ordered by origin, then series, then step."""
        horizon = self.calendar.horizon
        held = self.rows.groupby("unique_id").tail(self.n_origins * horizon)["y"].to_numpy()
        return held.reshape(-1, self.n_origins, horizon).swapaxes(0, 1).ravel()

    @property
    def sizes(self) -> np.ndarray:
        """The mean size of each held-out value's series in training: the unit of its score."""
        history = self.history(0)
        sizes = history["y"].abs().groupby(history["unique_id"]).mean().to_numpy()
        return np.tile(sizes.repeat(self.calendar.horizon), self.n_origins)

    def history(self, origin: int) -> pd.DataFrame:
        n_held = (self.n_origins - origin) * self.calendar.horizon
        return self.rows.groupby("unique_id").head(-n_held).reset_index(drop=True)

    def training(self) -> tuple:
        return self.history(0), self.calendar

    def queries(self) -> Iterator[pd.DataFrame]:
        return map(self.history, range(self.n_origins))


def list_cases(data: Path | None) -> dict[str, str]:
    """Map each set's name to its kind: tables, panels or simulated."""
    kinds = {
        name: entry["kind"] + "s"
        for name, entry in _manifest(data).items()
        if entry["kind"] == "table" or "backtest_origins" in entry
    }
    return kinds | dict.fromkeys(SIMULATORS, "simulated")


def load_case(name: str, data: Path | None) -> Table | Panel:
    if name in SIMULATORS:
        train, test = simulate(name)
        return Table(train.x, train.y, test.x, test.y, truth=test)
    entry = _manifest(data)[name]
    if entry["kind"] == "table":
        return split_table(*read_table(name, data))
    frame = pd.read_parquet(data / entry["file"])
    calendar = Calendar(entry["freq"], entry["horizon"], entry["season_length"])
    return split_panel(frame, calendar, entry["backtest_origins"], entry.get("backtest_last_steps"))


def read_table(name: str, data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the features and the target of a real table's rows that have one."""
    entry = _manifest(data)[name]
    x = pd.read_parquet(data / entry["file"]).dropna(subset=entry["target"])
    return x, x.pop(entry["target"]).to_numpy(float)


def split_table(x: pd.DataFrame, y: np.ndarray) -> Table:
    # The legacy generator's stream never changes, so every machine gets the same split.
    order = np.random.RandomState(0).permutation(len(y))[:MAX_ROWS]
    train, test = np.split(order, [int(TRAIN_SHARE * len(order))])
    x_train, x_test = (x.iloc[rows].reset_index(drop=True) for rows in (train, test))
    return Table(x_train, y[train], x_test, y[test])


def split_panel(
    frame: pd.DataFrame, calendar: Calendar, n_origins: int, last_steps: int | None = None
) -> Panel:
    """Keep the series that are long enough, and that vary before the first origin."""
    n_held, kept = n_origins * calendar.horizon, []
    for name, values in frame.set_index("ds").groupby("unique_id")["y"]:
        values = values.astype(float).asfreq(calendar.freq)
        values = values.tail(last_steps or len(values))
        before = values.head(-n_held)
        if len(before) >= MIN_HISTORY and before.nunique() > 1:
            kept.append(pd.DataFrame({"unique_id": name, "ds": values.index, "y": values.array}))
    return Panel(pd.concat(kept, ignore_index=True), calendar, n_origins)


def fingerprint(case: Table | Panel) -> str:
    """Identify the targets and the split, so that a result is never scored on other data."""
    return hashlib.sha256(np.r_[case.y, case.y_test].astype(np.float32).tobytes()).hexdigest()


def _manifest(data: Path | None) -> dict[str, dict]:
    return json.loads((data / "manifest.json").read_text(encoding="utf-8")) if data else {}
