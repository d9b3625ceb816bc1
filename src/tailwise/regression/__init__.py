"""Regression on tables."""

from tailwise.regression.explain import Explanation
from tailwise.regression.regressor import TailRegressor
from tailwise.regression.totals import Totals

__all__ = ["Explanation", "TailRegressor", "Totals"]
