"""Score one contender's stored predictions on one set."""

import numpy as np

from benchmarks.cases import LEVELS, Panel, Table, fingerprint
from tailwise import scores

Figures = dict[str, float]

_IN_TAIL = np.isin(LEVELS, scores.TAIL_LEVELS)
_MOST_TIED = 0.03


def score(case: Table | Panel, result: dict[str, np.ndarray]) -> Figures:
    if result["fingerprint"] != fingerprint(case):
        raise ValueError("These predictions were made for other data, or for another split.")
    return score_panel(case, result) if isinstance(case, Panel) else score_table(case, result)


def score_panel(panel: Panel, result: dict[str, np.ndarray]) -> Figures:
    y, sizes = panel.y_test, panel.sizes
    quantiles = _tidied(result["quantiles"], panel.y) / sizes[:, None]
    seen = ~np.isnan(y)
    return _quantile_figures((y / sizes)[seen], quantiles[seen])


def score_table(table: Table, result: dict[str, np.ndarray]) -> Figures:
    y, quantiles = table.y_test, _tidied(result["quantiles"], table.y)
    figures = _quantile_figures(y, quantiles) | {"n_train": len(table.y), "n_test": len(y)}
    figures["rmse"] = scores.point_errors(y, result["mean"]).rmse
    if table.truth:
        figures["excess"] = excess_tail_score(table, quantiles)
    if table.y.min() > 0:
        figures |= _segment_figures(table, result.get("extremes", result["mean"]))
    # With many ties, a band that is right can still hold more than its share.
    if np.unique(table.y, return_counts=True)[1].max() <= _MOST_TIED * len(table.y):
        top = result["mean"] >= np.quantile(result["mean"], 0.9)
        figures["inside_90_top"] = _quantile_figures(y[top], quantiles[top])["inside_90"]
        if "quantile_999" in result:
            figures["above_999"] = np.mean(y > result["quantile_999"])
    return figures


def excess_tail_score(table: Table, quantiles: np.ndarray) -> float:
    """Return the expected tail score of quantiles at ``LEVELS``, less that of the truth."""
    return float(table.truth.excess_pinball(quantiles[:, _IN_TAIL], LEVELS[_IN_TAIL]).mean())


def _tidied(quantiles: np.ndarray, training_y: np.ndarray) -> np.ndarray:
    """Uncross the quantiles, and floor them at zero where the target never is negative."""
    floor = 0 if np.nanmin(training_y) >= 0 else -np.inf
    return np.maximum(np.sort(quantiles.astype(float), axis=1), floor)


def _quantile_figures(y: np.ndarray, quantiles: np.ndarray) -> Figures:
    at = dict(zip(LEVELS, quantiles.T, strict=True))
    return {
        "tail": scores.tail_score(y, quantiles, LEVELS).mean(),
        "crps": scores.crps(y, quantiles, LEVELS).mean(),
        "inside_90": np.mean((at[0.05] <= y) & (y <= at[0.95])),
        "above_99": np.mean(y > at[0.99]),
    }


def _segment_figures(table: Table, point: np.ndarray) -> Figures:
    threshold = np.quantile(table.y, scores.EXTREME_LEVEL)
    errors = scores.segment_errors(table.y_test, point, by="actual", threshold=threshold)
    return {"mape_normal": errors.normal.mape, "mape_extreme": errors.extreme.mape}
