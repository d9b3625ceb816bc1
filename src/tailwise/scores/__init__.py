"""Proper scores, calibration, errors by segment, and the interval on a gain.

Scores come back one for each row, in the target's units, and lower is better.
"""

from tailwise.scores.calibration import Ranks, coverage, ranks
from tailwise.scores.gains import Gain, gain
from tailwise.scores.proper import LEVELS, TAIL_LEVELS, crps, deviance, pinball, tail_score
from tailwise.scores.ratios import RatioStudy, ratio_study
from tailwise.scores.segments import EXTREME_LEVEL, Errors, Segments, point_errors, segment_errors

__all__ = [
    "EXTREME_LEVEL",
    "LEVELS",
    "TAIL_LEVELS",
    "Errors",
    "Gain",
    "Ranks",
    "RatioStudy",
    "Segments",
    "coverage",
    "crps",
    "deviance",
    "gain",
    "pinball",
    "point_errors",
    "ranks",
    "ratio_study",
    "segment_errors",
    "tail_score",
]
