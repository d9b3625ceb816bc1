"""The preparation that a careful user gives a table before handing it to a peer."""

import numpy as np
import pandas as pd

STOPPING_SHARE = 0.15
PATIENCE = 30


class Columns:
    """Turns text into categories and dates into numbers, as the training rows define them."""

    def __init__(self, x: pd.DataFrame) -> None:
        self.dates = list(x.select_dtypes("datetime"))
        self.categories = {
            name: pd.CategoricalDtype(sorted(x[name].dropna().unique()))
            for name in x.select_dtypes(exclude=["number", "bool", "datetime"])
        }
        self.medians = self.typed(x).select_dtypes("number").median().fillna(0)

    def typed(self, x: pd.DataFrame) -> pd.DataFrame:
        """Return floats and categories, with gaps left in."""
        x = x.astype(self.categories)
        for name in self.dates:
            x[f"{name}_month"], x[f"{name}_weekday"] = x[name].dt.month, x[name].dt.weekday
            x[name] = (x[name] - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return x.astype({name: float for name in x if name not in self.categories})

    def coded(self, x: pd.DataFrame) -> pd.DataFrame:
        """Return floats with gaps left in, and each category as a whole number."""
        x = self.typed(x)
        return x.assign(**{name: x[name].cat.codes + 1 for name in self.categories})

    def filled(self, x: pd.DataFrame) -> pd.DataFrame:
        """Return ``coded`` with the training median in each gap."""
        return self.coded(x).fillna(self.medians)


def stopping_split(x, y: np.ndarray) -> tuple[tuple, tuple]:
    """Set aside the last rows for early stopping. The rows arrive shuffled."""
    n = int(len(y) * (1 - STOPPING_SHARE))
    return (x[:n], y[:n]), (x[n:], y[n:])
