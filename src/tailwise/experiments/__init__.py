"""Compare, tune and track models, on local cores or on Ray."""

from tailwise.experiments.comparison import compare
from tailwise.experiments.results import Results
from tailwise.experiments.running import experiment

__all__ = ["Results", "compare", "experiment"]
