"""The parts that a report is made of. They know nothing about models, and escape all text."""

from tailwise.evaluation.report.charts import Band, Bars, Chart, Dots, Line, Rule
from tailwise.evaluation.report.page import Report, Section, Text

__all__ = [
    "Band",
    "Bars",
    "Chart",
    "Dots",
    "Line",
    "Report",
    "Rule",
    "Section",
    "Text",
]
