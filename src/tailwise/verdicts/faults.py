"""What a right model promises of each figure, and the tests that find a promise broken.

A report looks at some twenty figures, so a few of their 95% intervals miss by chance. A figure is a
fault only if it also fails at its own share of the 5% (a weighted Bonferroni correction).
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tailwise.arrays import Floats
from tailwise.verdicts import estimates
from tailwise.verdicts.estimates import Estimate, Judgement, estimate_of, level_key
from tailwise.verdicts.outcomes import Scored

FALSE_ALARMS = 0.05  # The most runs in which a right model is found to have any fault.
FAULTS = ("low", "high")
_LEAST_EXPECTED = 5  # Misses, for their absence to mean anything.
_GROSS = 2  # Times the promised misses.


@dataclass(frozen=True)
class Promise:
    """The ``right`` value of the figure ``name``, and by how much it may be missed.

    An interval wider than ``widest`` confirms nothing. ``interval`` gives one at any level. A share
    has ``hits`` in its place, which gives each row's part in it.
    """

    name: str
    right: float
    tolerance: float
    widest: float
    interval: Callable[[Scored, float], Estimate] | None = None
    hits: Callable[[Scored], Floats] | None = None
    is_main_band: bool = False

    def judge(self, figures: Mapping[str, Any]) -> Judgement:
        """Return "low" or "high" for a fault that ``mark_faults`` found, or else how it stands."""
        if fault := figures.get("faults", {}).get(self.name):
            return fault
        is_fine = self.at_95(figures) == "fine"
        if self.hits and figures.get("n_rows", 0) * self._rarer < _LEAST_EXPECTED:
            is_fine = False
        return "fine" if is_fine else "unclear"

    def at_95(self, figures: Mapping[str, Any]) -> Judgement:
        """Judge the figure by its own 95% interval, as if it were the only one looked at."""
        return estimate_of(figures, self.name).judge(self.right, self.tolerance, self.widest)

    def fault(self, figures: Mapping[str, Any], rows: Scored, alpha: float) -> Judgement | None:
        """Return the side on which the promise is broken, with a false-alarm rate of ``alpha``."""
        if self.is_main_band and rows.normal_scores is not None:
            # A few series or origins give no usable interval. They can still show a gross fault.
            alpha /= 2
            if figures[self.name] < self.right and self._surprises(figures, rows, 2 * alpha):
                return "low"
        if self.at_95(figures) not in FAULTS:
            return None
        if rows.is_one_period and not self._surprises(figures, rows, alpha):
            return None
        if self.hits:
            return self._side(estimates.exact_share(rows, self.hits(rows), 1 - alpha))
        return self._side(self.interval(rows, 1 - alpha)) if self.interval else None

    def _surprises(self, figures: Mapping[str, Any], rows: Scored, alpha: float) -> bool:
        """Whether a calibrated model would hardly give these rows, whatever error they share.

        How much they share is itself estimated, so too many misses must be twice those promised.
        """
        if rows.normal_scores is None:
            return True
        count = estimates.count_if_calibrated(rows, rows.normal_scores)
        if not self.hits:
            return abs(rows.mean(rows.normal_scores)) * count**0.5 > special.ndtri(1 - alpha / 2)
        share = 1 - figures[self.name] if self.right > 0.5 else figures[self.name]
        misses = estimates.clopper_pearson(share, count, 1 - alpha)
        return misses.high < self._rarer or misses.low > _GROSS * self._rarer

    @property
    def _rarer(self) -> float:
        return min(self.right, 1 - self.right)

    def _side(self, found: Estimate) -> Judgement | None:
        return "low" if found.high < self.right else "high" if found.low > self.right else None


def of_band(band: float) -> Promise:
    """A band may miss a tenth more or fewer outcomes than it says."""
    name = level_key("coverage", band)
    return Promise(name, band, 0.1 * (1 - band), 0.2, hits=lambda rows: rows.covered[band])


def of_quantile(level: float) -> Promise:
    """A quantile may be passed a fifth more or less often than it says."""
    name, rarer = level_key("above", level), min(level, 1 - level)
    widest = min(4 * rarer, 0.2)
    return Promise(name, 1 - level, 0.2 * rarer, widest, hits=lambda rows: rows.exceeded[level])


def of_gain(score: str) -> Promise:
    """A model is not worse than the baseline. Being better is no fault."""

    def interval(rows: Scored, level: float) -> Estimate:
        return Estimate(high=estimates.gain(rows, score, level).high)

    return Promise(f"gain_{score}", 0, 0, np.inf, interval)


def _of_the_point(figure: Callable[..., Estimate]) -> Callable[[Scored, float], Estimate]:
    return lambda rows, level: figure(rows, rows.point, level, by_model=True)


TOTAL = Promise("bias", 0, 0.02, 0.3, _of_the_point(estimates.bias))
SLOPE = Promise("slope", 1, 0.05, 0.6, _of_the_point(estimates.slope))


def main_band(bands: Iterable[float]) -> float:
    """Return the band nearest to 90%, of those that can be judged."""
    return min(bands, key=lambda band: abs(band - 0.9))


def main_level(levels: Iterable[float]) -> float:
    """Return the level nearest to 0.99, of those that can be judged."""
    return min(levels, key=lambda level: abs(level - 0.99))


class Sample(NamedTuple):
    """Some scored rows, and their figures."""

    rows: Scored
    figures: dict[str, Any]


_Test = tuple[Promise, Sample]


def mark_faults(
    whole: Sample, segments: list[Sample], parts: list[Sample], latest: Sample | None
) -> int:
    """Enter each broken promise under ``faults`` in its own figures, and return how many there are.

    ``segments`` are the ranges of the prediction, and ``parts`` the groups or steps.
    """
    n_faults = 0
    for share, family in _families(whole, segments, parts, latest):
        tests = [(p, s) for p, s in family if p.name in s.figures and s.rows.weights.any()]
        for promise, (rows, figures) in tests:
            if side := promise.fault(figures, rows, FALSE_ALARMS * share / len(tests)):
                figures.setdefault("faults", {})[promise.name] = side
                n_faults += 1
    return n_faults


def _families(
    whole: Sample, segments: list[Sample], parts: list[Sample], latest: Sample | None
) -> Iterator[tuple[float, list[_Test]]]:
    """Yield each family of tests with its share of the false alarms. The shares add up to 1."""
    rows = whole.rows
    main = [replace(of_band(main_band(rows.covered)), is_main_band=True)] if rows.covered else []
    yield 0.4, [(band, whole) for band in main]
    far = [of_quantile(main_level(rows.exceeded))] if rows.exceeded else []
    others = [*map(of_band, rows.covered), *map(of_quantile, rows.exceeded), of_gain("tail_score")]
    named = {promise.name for promise in (*main, *far)}
    yield 0.05, [(level, whole) for level in far]
    yield 0.1, [(promise, whole) for promise in others if promise.name not in named]
    if rows.point_is_mean:
        yield 0.1, [(TOTAL, whole)]
        yield 0.05, [(SLOPE, whole)]
        main.append(TOTAL)
    yield 0.05, [(promise, segment) for segment in segments for promise in main]
    yield 0.05, [(promise, part) for part in parts for promise in main]
    if latest is not None:
        yield 0.2, [(promise, latest) for promise in (*main, *far, of_gain("crps"))]
