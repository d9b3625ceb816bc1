"""Judge predictions: figures, a report, an audit of any model, and accepted ranges."""

from tailwise.evaluation.acceptance import CheckResult, check, read_ranges
from tailwise.evaluation.audits import audit
from tailwise.evaluation.context import Context
from tailwise.evaluation.evaluation import REPORT_FILE, Evaluation
from tailwise.evaluation.forecasts import evaluate_forecast
from tailwise.evaluation.holdout import evaluate
from tailwise.verdicts.metrics import measure
from tailwise.verdicts.outcomes import Outcomes

__all__ = [
    "REPORT_FILE",
    "CheckResult",
    "Context",
    "Evaluation",
    "Outcomes",
    "audit",
    "check",
    "evaluate",
    "evaluate_forecast",
    "measure",
    "read_ranges",
]
