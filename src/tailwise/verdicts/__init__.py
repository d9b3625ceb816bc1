"""The one scoring path: from outcomes beside their predictions, to figures, to a verdict in words.

Held-out scores, audits, backtests and experiments all take it.
"""
