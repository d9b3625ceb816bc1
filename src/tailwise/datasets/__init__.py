"""Simulated prices, claims and usage, for examples and for tests against a known truth."""

from tailwise.datasets.tables import SimulatedTable, make_claims, make_prices
from tailwise.datasets.usage import make_usage

__all__ = ["SimulatedTable", "make_claims", "make_prices", "make_usage"]
