"""Forecasts of one series or many, with joint paths and backtests."""

from tailwise.forecasting.backtest import Backtest
from tailwise.forecasting.forecast import Forecast
from tailwise.forecasting.forecaster import TailForecaster

__all__ = ["Backtest", "Forecast", "TailForecaster"]
