"""Proper scores, calibration, errors by segment, and the interval on a gain.

Scores come back one for each row, in the target's units, and lower is better.
"""

from tailwise.scores.calibration import Ranks, coverage, ranks
from tailwise.scores.gains import Gain, gain
from tailwise.scores.proper import LEVELS, TAIL_LEVELS, crps, pinball, tail_score
from tailwise.scores.segments import EXTREME_LEVEL, Errors, Segments, point_errors, segment_errors

__all__ = [
    "EXTREME_LEVEL",
    "LEVELS",
    "TAIL_LEVELS",
    "Errors",
    "Gain",
    "Ranks",
    "Segments",
    "coverage",
    "crps",
    "gain",
    "pinball",
    "point_errors",
    "ranks",
    "segment_errors",
    "tail_score",
]
