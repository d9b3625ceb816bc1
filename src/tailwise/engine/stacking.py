"""Fitting the default model: each stage learns from what the ones before it say of unseen rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import special

from tailwise.arrays import Floats, Ints
from tailwise.distribution import SCORES, Curve, rowwise
from tailwise.engine.balance import balance, carry_over
from tailwise.engine.blend import blend_weights
from tailwise.engine.calibration import Calibration
from tailwise.engine.centre import Centre, Guess
from tailwise.engine.dataset import Dataset, Fitted, Settings
from tailwise.engine.shape import Design, Forecast, Outcomes, Shape, Start
from tailwise.engine.stack import Reader, Stack, blend, own_guess
from tailwise.engine.trees import Boosting
from tailwise.engine.units import Units
from tailwise.parallel import torch_threads

_MIN_ROWS_TO_ADJUST = 50
_ROWS_BALANCED = 2500
_ROWS_COMPARED = 300
_ONE_DEVIATION = np.searchsorted(SCORES, [-1.0, 0.0, 1.0])
# Folds differ this much more on new rows than on rows that they all trained on.
_UNSEEN_FACTOR = 1.5
_MAX_AVERAGED_AWAY = 0.25


@dataclass(frozen=True)
class Plan:
    """The trees and networks to train. Without trees, the one feature is itself the guess."""

    boostings: tuple[Boosting, ...]
    designs: tuple[Design, ...]
    max_judged_rows: int = 6000  # Held-out rows that blend and calibrate.


def fit_stack(sample: Dataset, settings: Settings, plan: Plan) -> Fitted:
    """Fit the stages that ``plan`` names."""
    # Torch's threads meet after every operation, which costs more than these small ones take.
    with torch_threads(1):
        return _fit_stack(sample, settings, plan)


def _fit_stack(sample: Dataset, settings: Settings, plan: Plan) -> Fitted:
    units, rows = Units.of(sample), sample.rows
    centre, guess, n_flags = None, own_guess(rows, units), 0
    if plan.boostings:
        centre, guess = Centre.fit(sample, units, plan.boostings, settings)
        n_flags = centre.hints.inputs.width - len(sample.n_categories)
    classes = units.support.classify(sample.y)
    body = classes == 0
    y = units.reduce(rows, units.support.smear(sample.y, settings.rng(3)))
    reader = Reader.fit(units, y[body], guess.size[body], sample.weights[body])
    outcomes = Outcomes(reader.transform.forward(y), classes, sample.weights, sample.folds)

    designs = [design for design in plan.designs if len(sample) in design.row_counts]
    n_members = min(design.n_members or sample.n_folds for design in designs)
    order = settings.rng(4).permutation(np.flatnonzero(sample.folds < n_members))
    # Where most rows are zero, a random few would leave too little of the body to judge.
    shown, judged = order[: plan.max_judged_rows], order[body[order]][: plan.max_judged_rows]
    held = np.union1d(shown, judged)

    def fit_shape(design: Design) -> tuple[Shape, Forecast]:
        start = reader.read(rows, guess, design.anchored)
        shape = Shape.fit(start, outcomes, start.x.shape[1] - n_flags, design, settings)
        return shape, _held_out(shape, start.take(held), sample.folds[held])

    with ThreadPoolExecutor(settings.n_jobs) as pool:
        each = pool.map if len(designs) > 1 and settings.n_jobs > 1 else map
        shapes, parts = zip(*each(fit_shape, designs), strict=True)

    places = np.searchsorted(held, judged)
    target, weights = outcomes.target[judged], sample.weights[judged]
    shares = blend_weights(
        [part.knots[places] for part in parts], target, weights, reader.transform
    )
    blended = blend(parts, shares)
    knots, shown = blended.knots[places], np.sort(shown)
    of_shown = Forecast(*(part[np.searchsorted(held, shown)] for part in blended))
    calibration = Calibration.fit(knots, target, weights)
    odds = _atom_odds(sample, reader, guess, shown, of_shown.atom_probs)
    model = Stack(
        centre, reader, list(compress(shapes, shares)), shares[shares > 0], calibration, odds
    )
    narrowing = 1.0
    if len(judged) >= _MIN_ROWS_TO_ADJUST:
        narrowing = _narrowing(model, sample[judged[:_ROWS_COMPARED]])
        some, in_total = judged[:_ROWS_BALANCED], sample.weights * body * units.exposure_scale(rows)

        def curve_under(calibration: Calibration) -> Curve:
            values = reader.transform.inverse(calibration.apply(knots[:_ROWS_BALANCED]))
            return units.reduced_curve(rows[some], values)

        carried, actual = carry_over(guess.size, in_total, some), np.average(y, weights=in_total)
        calibration = balance(calibration.narrowed(narrowing), curve_under, carried, actual)
    of_one_fold = replace(model, calibration=calibration.narrowed(1 / narrowing))
    held_out = of_one_fold.finish(rows[shown], of_shown)
    return Fitted(replace(model, calibration=calibration), held_out, shown)


def _atom_odds(
    sample: Dataset, reader: Reader, guess: Guess, shown: Ints, chances: Floats
) -> Floats:
    """Return each atom's actual odds against the body, over those that ``chances`` add up to."""
    if not chances.shape[1]:
        return np.ones(0)
    first = special.expit(reader.first_logits(sample.rows, guess)[:, 0])
    predicted = carry_over(first, sample.weights, shown) @ chances
    if not (predicted.min() > 0 and predicted.sum() < 1):
        return np.ones(len(predicted))
    return np.exp(reader.units.atom_logits) * (1 - predicted.sum()) / predicted


def _narrowing(model: Stack, some: Dataset) -> float:
    """Return how much smaller the errors of all folds together are than one fold's.

    Calibration sees one fold at a time. Their mean errs less, by their variance about it (Krogh
    and Vedelsby 1995), which is measured here among the folds that trained on the same row.
    """
    n_folds = len(model.centre.size_trees[0].folds) if model.centre else 0
    if n_folds < 3:
        return 1.0
    knots = np.stack([model.forecast(some.rows, fold).knots for fold in range(n_folds)])
    low, middle, high = np.moveaxis(knots[..., _ONE_DEVIATION], -1, 0)
    saw = np.arange(n_folds)[:, None] != some.folds
    variances = middle.var(axis=0, ddof=1, where=saw) * (1 - 1 / n_folds)
    shares = variances / np.maximum(((high - low) ** 2).mean(axis=0) / 4, np.finfo(float).tiny)
    averaged_away = _UNSEEN_FACTOR * np.minimum(shares, 1).mean()
    return float(np.sqrt(1 - min(averaged_away, _MAX_AVERAGED_AWAY)))


def _held_out(shape: Shape, start: Start, folds: Ints) -> Forecast:
    """Predict each row with the member that was not trained on it."""
    knots, probs = np.empty((len(folds), len(SCORES))), np.empty(start.atom_logits.shape)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        for block in rowwise.blocks(len(held), len(SCORES)):
            knots[held[block]], probs[held[block]] = shape.predict(start.take(held[block]), fold)
    return Forecast(knots, probs)
