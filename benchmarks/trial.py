"""Fit one contender on one set, and predict. Imports and the loading of data are not timed."""

import pkgutil
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import fingerprint, load_case


def fit_and_predict(contender: str, name: str, data: str | None, seed: int) -> dict:
    case = load_case(name, Path(data) if data else None)
    fit, training = pkgutil.resolve_name(contender), case.training()
    start = time.perf_counter()
    model = fit(*training, seed)
    fit_seconds = time.perf_counter() - start

    answers, predict_seconds = [], 0.0
    for query in case.queries():
        start = time.perf_counter()
        answers.append(model.predict(query))
        predict_seconds += time.perf_counter() - start

    result = {key: np.concatenate([answer[key] for answer in answers]) for key in answers[0]}
    result |= {"fit_seconds": fit_seconds, "predict_seconds": predict_seconds}
    result["fingerprint"] = fingerprint(case)
    return result | (model.untimed(query) if hasattr(model, "untimed") else {})
