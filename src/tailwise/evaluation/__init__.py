"""Judge predictions: figures, a report, an audit of any model, and accepted ranges."""

from tailwise.evaluation.acceptance import CheckResult, check, read_ranges
from tailwise.evaluation.audits import audit
from tailwise.evaluation.context import Context
from tailwise.evaluation.evaluation import Evaluation
from tailwise.evaluation.metrics import measure
from tailwise.evaluation.outcomes import Outcomes

__all__ = [
    "CheckResult",
    "Context",
    "Evaluation",
    "Outcomes",
    "audit",
    "check",
    "measure",
    "read_ranges",
]
