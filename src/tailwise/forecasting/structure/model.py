"""The structural model of a panel, which forecasts from any origin in one pass over its past."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from tailwise.arrays import Bools, Floats, Ints
from tailwise.distribution import rowwise
from tailwise.forecasting.structure import mixing
from tailwise.forecasting.structure.ceilings import Ceilings
from tailwise.forecasting.structure.design import Design, KnownEffects, Scoring
from tailwise.forecasting.structure.kalman import N_TREND_STATES, Dynamics
from tailwise.forecasting.structure.occurrence import Occurrence
from tailwise.forecasting.structure.outlook import Outlook
from tailwise.forecasting.structure.recurrences import Recurrences
from tailwise.forecasting.structure.search import search
from tailwise.forecasting.structure.segments import Stretches, cut_segments, find_stretches
from tailwise.forecasting.structure.shared import (
    fit_shared,
    relative_values,
    season_length,
    steps_in_year,
)
from tailwise.forecasting.structure.sweep import sweep
from tailwise.preprocessing.frequency import DAY
from tailwise.preprocessing.panel import Panel
from tailwise.storage import stored

_MAX_HARMONICS, _YEAR_HARMONICS = 6, 3
_MIN_LOOKBACK, _MAX_LOOKBACK, _N_CYCLES, _N_YEARS = 150, 1200, 8, 3.2
# Work is counted in cells of covariance that are updated: for each setting tried, and for a pass.
_SEARCH_WORK, _PASS_WORK, _N_SETTINGS = 1.2e6, 8e7, (7, 8)
_TRAINING_WORK, _STEP_WORK = 1.4e9, 200
_MAX_SEARCHED_CELLS = 4000
_BLOCK_COVARIANCES, _BLOCK_CELLS = 200_000, 600_000  # The first fits the processor's cache.
_LEAST_SCALE = 1e-12  # A few thousand times the precision of a float64.
_UNKNOWN_SCALE = 0.4  # Where no series has two values.
_LEAST_EFFECT = 0.02  # As a share of the noise. A smaller effect is not worth a response.


@stored("panel/structure")
@dataclass(frozen=True)
class Structure:
    """A mixture of settings for the size of a value, and another for the chance of a zero."""

    design: Design
    dynamics: Dynamics
    weights: Floats
    scoring: Scoring
    occurrence: Occurrence
    ceilings: Ceilings
    recurrences: Recurrences
    usual_size: Floats  # The mean and the variance of the log, for a series of zeros.
    lookback: int
    compounded_error: float = 0.5  # A larger error of the logarithm no longer compounds.

    def forecast(
        self, known: KnownEffects, origins: Ints, ahead: Ints, folds: Ints | None = None
    ) -> Outlook:
        """Forecast the cells ``ahead``, (n, S), of ``origins`` from the values up to each.

        With ``folds``, (n,), the shared effects are those that were fitted without that fold.
        """
        folds = np.full(len(origins), len(self.design.shared) - 1) if folds is None else folds
        n_settings, n_states = self.dynamics.initial.shape
        limits = _BLOCK_COVARIANCES // (n_settings * n_states**2), _BLOCK_CELLS // n_settings
        blocks = list(cut_segments(known.panel, origins, folds, self.lookback, *limits))
        asked, parts = [], []
        while blocks:  # Each block is let go with its arrays.
            segments = blocks.pop()
            asked.append(segments.asked)
            parts.append(self._forecast(known, segments, ahead[segments.asked]))
        return rowwise.take(rowwise.concatenate(parts), np.argsort(np.concatenate(asked)))

    def affordable(
        self,
        panel: Panel,
        origins: Ints,
        folds: Ints,
        worth: Floats,
        n_wanted: int,
        rng: np.random.Generator,
    ) -> Bools:
        """Pick whole stretches, by ``worth``, up to ``n_wanted`` origins or a limit on work."""
        starts, ends, _, rows = find_stretches(panel, origins, folds, self.lookback)
        n_settings, n_states = self.dynamics.initial.shape
        work = (ends - starts + 1) * n_settings * (n_states**2 + _STEP_WORK)
        order = np.argsort(rng.standard_exponential(len(work)) * work / np.bincount(rows, worth))
        n_picked = 1 + min(
            np.searchsorted(work[order].cumsum(), _TRAINING_WORK),
            np.searchsorted(np.bincount(rows)[order].cumsum(), n_wanted),
        )
        return np.isin(rows, order[:n_picked])

    def _forecast(self, known: KnownEffects, segments: Stretches, ahead: Ints) -> Outlook:
        rows, steps, ceilings = segments.rows, segments.steps, self.ceilings.find(segments.values)
        swept = sweep(self.design, self.dynamics, self.scoring, known, segments, ceilings, ahead)
        self.recurrences.add(swept.parts, swept.events, segments, ahead)
        evidence = mixing.evidence(swept.scores, self.scoring.memory)[steps, rows]
        evidence[self.dynamics.is_log & segments.is_signed[steps, rows, None]] = -np.inf
        outlook = Outlook.of_mixture(
            swept.parts,
            swept.variances,
            special.softmax(evidence + np.log(self.weights), axis=1),
            self.dynamics.is_log,
            swept.units[rows],
            self.occurrence.chances(segments.hits, steps, rows, ahead),
            ceilings[steps, rows],
            swept.has_shifted[steps, rows],
            self.compounded_error,
        )
        return outlook.or_usual(swept.counts[steps, rows] == 0, self.usual_size)


def fit_structure(
    known: KnownEffects,
    seasons: tuple[int, ...],
    horizon: int,
    fold_of: Callable[[Ints], Ints],
    n_folds: int,
    rng: np.random.Generator,
) -> Structure:
    """Learn the shared effects, and then the settings from a sample of the series."""
    panel, scoring = known.panel, Scoring.of(horizon)
    z = relative_values(panel)
    noise, covariates = _noise(panel, z), known.effect_at(np.arange(len(z)), np.zeros(1, np.int64))
    shared = fit_shared(panel, z - covariates, seasons, fold_of, n_folds)

    season, year = season_length(panel.frequency, seasons[0]), steps_in_year(panel.frequency)
    has_year = 1 < season < year < min(panel.lengths.max(), _MAX_LOOKBACK / 2)
    own = np.arange(1, min(season // 2, _MAX_HARMONICS) + 1)
    yearly = np.arange(1, _YEAR_HARMONICS * has_year + 1)
    wanted = max(_N_CYCLES * season, _N_YEARS * year if has_year else 0, 4 * horizon)
    lookback = max(int(np.clip(wanted, _MIN_LOOKBACK, _MAX_LOOKBACK)), 2 * seasons[0])
    latest = panel.last_ticks.max() - panel.frequency.size * np.arange(-horizon, lookback)
    sizes = np.r_[shared[-1].at(latest).std(axis=1), covariates.std()]
    sizes[sizes < _LEAST_EFFECT * noise] = 0
    # Within a day a covariate acts with a delay, as heat does on a building. A filter would read
    # its response off the changes from step to step, and find too little.
    sizes[2] *= not 0 < panel.frequency.length < DAY
    design = Design(shared, sizes, np.r_[season / own, year / yearly])
    orders = np.tile(np.r_[own, -yearly], 2)[design.is_state].astype(np.int64)
    n_responses = int((sizes > 0).sum())
    work = (N_TREND_STATES + len(orders) + n_responses) ** 2

    n_cells = int(min(_SEARCH_WORK / work, _MAX_SEARCHED_CELLS))
    sample, wide = (_sample(panel, lookback, n, n_folds, rng) for n in (n_cells, 4 * n_cells))
    ceilings = Ceilings.fit(wide.values)
    found, no_steps = ceilings.find(sample.values), np.zeros((0, 1), np.int64)

    def trial(dynamics: Dynamics) -> tuple[Floats, Floats, Ints]:
        swept = sweep(design, dynamics, scoring, known, sample, found, no_steps)
        return swept.scores, swept.scales, swept.counts[-1]

    n_steps = np.minimum(panel.lengths, 2 * lookback).sum()
    n_settings = int(np.clip(_PASS_WORK / work / n_steps, *_N_SETTINGS))
    chosen = search(trial, (orders, n_responses), noise, n_settings, scoring.memory, rng)
    # The first setting is a robust one, whose events are what the others would call noise too.
    first = sweep(
        design, rowwise.take(chosen[0], slice(1)), scoring, known, sample, found, no_steps
    )
    recurrences = Recurrences.fit(
        seasons, np.count_nonzero(first.events) / max(first.counts[-1].sum(), 1)
    )
    rate = float(np.count_nonzero(~np.isnan(z)) / panel.n_seen.sum())
    occurrence = Occurrence.fit(wide.hits, rate, seasons[0])
    logs = np.log(wide.sizes[wide.sizes > 0])
    usual = np.array([np.median(logs), logs.var()]) if len(logs) else np.zeros(2)
    return Structure(design, *chosen, scoring, occurrence, ceilings, recurrences, usual, lookback)


def _sample(
    panel: Panel, lookback: int, n_cells: int, fold: int, rng: np.random.Generator
) -> Stretches:
    """Return about ``n_cells`` in stretches that do not overlap, the latest ones first."""
    counts = np.maximum(panel.lengths // lookback, 1)
    series = np.repeat(np.arange(len(panel)), counts)
    ages = np.arange(len(series)) - np.repeat(counts.cumsum() - counts, counts)
    ends = panel.bounds[series + 1] - 1 - ages * lookback
    starts = np.maximum(ends - lookback + 1, panel.bounds[series])
    order = np.argsort(ages + rng.random(len(ages)) + (panel.sizes[series] == 0))
    rows = order[: np.searchsorted((ends - starts + 1)[order].cumsum(), n_cells) + 1]
    none = np.zeros(0, np.int64)
    return Stretches(panel, starts[rows], ends[rows], np.full(len(rows), fold), none, none, none)


def _noise(panel: Panel, z: Floats) -> float:
    """Return the median relative change in one step, among those that are not zero."""
    changes = np.abs(np.diff(z, prepend=np.nan))
    changes[panel.bounds[:-1]] = np.nan
    if (changes > 0).any():
        return max(float(np.median(changes[changes > 0])), _LEAST_SCALE)
    return _LEAST_SCALE if (changes == 0).any() else _UNKNOWN_SCALE
