"""Where ``preprocessing.panel`` finds this function."""

from tailwise.values.totals import find_totals

__all__ = ["find_totals"]
