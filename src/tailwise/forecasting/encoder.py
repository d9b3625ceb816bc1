"""Covariate columns as finite numbers of about unit size."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailwise.arrays import Floats32, Ints
from tailwise.preprocessing.features import Features
from tailwise.storage import stored

_MAX_LABELS = 12
_N_PROBED_ROWS = 100_000


@stored("panel/covariate-inputs")
@dataclass(frozen=True)
class Encoder:
    """Output j reads slot ``slots[j]`` of the features: as a number, or as a flag for one label.

    A missing number counts as the median, and a new label raises no flag.
    """

    features: Features
    slots: Ints
    centres: Floats32  # A number's median, or a flag's label.
    scales: Floats32  # 0 for a flag.
    max_value: float = 4.0  # In deviations.

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> "Encoder":
        features = Features.fit(frame)
        rng = np.random.default_rng(0)
        probe = rng.choice(len(frame), min(len(frame), _N_PROBED_ROWS), replace=False)
        x = features.encode(frame[probe])
        outputs: list[tuple[int, float, float]] = []
        for slot, n_categories in enumerate(features.n_categories * bool(features.used)):
            seen = x[~np.isnan(x[:, slot]), slot]
            labels, counts = np.unique(seen, return_counts=True)
            if n_categories or len(labels) < 2:
                # One of two labels says all, and the commonest is the natural reference.
                common = labels[np.argsort(-counts, kind="stable")][int(len(labels) > 1) :]
                outputs += [(slot, label, 0) for label in common[:_MAX_LABELS]]
            else:
                outputs.append((slot, np.median(seen), seen.std(dtype=float)))
        slots, centres, scales = np.array(outputs, np.float32).reshape(-1, 3).T
        return cls(features, slots.astype(np.int64), centres, scales)

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, outputs: Ints) -> "Encoder":
        parts = self.slots[outputs], self.centres[outputs], self.scales[outputs]
        return Encoder(self.features, *parts)

    def encode(self, frame: pl.DataFrame) -> Floats32:
        """Return the outputs for each row, (rows, outputs)."""
        if not len(self):
            return np.empty((len(frame), 0), np.float32)
        x = self.features.encode(frame)[:, self.slots] - self.centres
        is_flag = self.scales == 0
        numbers = np.arcsinh(np.nan_to_num(x) / np.where(is_flag, 1, self.scales))
        return np.where(is_flag, x == 0, np.clip(numbers, -self.max_value, self.max_value))
