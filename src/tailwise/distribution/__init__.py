"""Predictive distributions with real tails."""

from tailwise.distribution.curve import SCORES, Curve
from tailwise.distribution.distribution import Distribution

__all__ = ["SCORES", "Curve", "Distribution"]
