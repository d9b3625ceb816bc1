"""Carry models from one set of library versions to another.

``python tests/exchange.py save FOLDER`` fits some models, and records their answers. ``check``, run
in another environment, loads them and fails unless they answer the same.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from recorded import HORIZON, PANELS, SIMULATED, TABLES, answers, history, read

from tailwise import TailForecaster, TailRegressor, load

# Between them they hold trees under each objective, and each kind of network.
TABLE_MODELS = ("default", "map", "exposure", "counts", "glm", "xgboost", "hybrid", "regimes")
PANEL_MODELS = ("default", "counts", "covariates", "xgboost", "lstm", "transformer")


def fitted_models():
    for name in TABLE_MODELS:
        file, target, features, n_rows, arguments = TABLES[name]
        rows, model = read(file)[:n_rows], TailRegressor(random_state=0, **arguments)
        yield f"table-{name}", model.fit(rows.select(features), rows[target])
    for name in PANEL_MODELS:
        model = TailForecaster(HORIZON, random_state=0, **PANELS[name][-1])
        yield f"panel-{name}", model.fit(history(name))


def save(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in fitted_models():
        model.save(folder / f"{name}.tailwise")
        np.savez(folder / name, **answers(name, model))


def check(folder):
    files = sorted(folder.glob("*.tailwise"))
    assert len(files) == len(TABLE_MODELS) + len(PANEL_MODELS)
    for file in files:
        found = answers(file.stem, load(file))
        with np.load(file.with_suffix(".npz")) as recorded:
            for question, expected in recorded.items():
                if not question.startswith(SIMULATED):  # NumPy does not promise the same draws.
                    tiny = 1e-6 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
                    where = f"{file.stem}: {question}"
                    assert_allclose(found[question], expected, 1e-4, tiny, err_msg=where)
    print(f"The {len(files)} models in {folder} give their recorded answers.")


if __name__ == "__main__":
    {"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))
