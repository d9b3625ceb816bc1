"""What each preset trains."""

import sys
from dataclasses import replace

from tailwise.engine.counts import fit_counts, holds_counts
from tailwise.engine.dataset import Dataset, Fitted, Settings
from tailwise.engine.mixture_network import NetworkSpec
from tailwise.engine.network import Body
from tailwise.engine.stacking import Preset, fit_table
from tailwise.engine.trees import Boosting

_FEW_ROWS, _MANY_ROWS = range(5000), range(5000, sys.maxsize)

# These start from the trees' estimate.
_QUICK = NetworkSpec(
    "shape network", Body((48, 48)), steps=150, batch_size=384, learning_rate=0.025, sparsity=0.3
)
_THOROUGH = NetworkSpec(
    "shape network",
    Body((48, 48), n_periodic=4),
    steps=450,
    batch_size=256,
    learning_rate=0.015,
    weight_decay=0.1,
    sparsity=0.4,
)

# These learn their own. Smooth and frugal, the first wins where rows are few or noisy.
_SMALL = NetworkSpec(
    "small network",
    Body((24, 24, 24)),
    steps=500,
    batch_size=256,
    learning_rate=0.015,
    weight_decay=0.1,
    anchored=False,
    max_epochs=100,
    component_gain=0.15,
    sparsity=0.8,
)
_MEDIUM = NetworkSpec(
    "medium network",
    Body((32, 32, 32)),
    steps=900,
    batch_size=256,
    learning_rate=0.02,
    weight_decay=0.1,
    anchored=False,
    max_epochs=80,
    sparsity=0.5,
)
_WIDE = NetworkSpec(
    "wide network",
    Body((96, 96), n_periodic=8, frequency=1.5, dropout=(0, 0.1, 0.1)),
    steps=1000,
    batch_size=256,
    learning_rate=0.01,
    weight_decay=0.2,
    anchored=False,
    max_epochs=45,
    sparsity=0.15,
)
_SLOW_TREES = Boosting(
    rate=0.06, depth=7, row_share=0.8, max_rounds=1200, tolerance=0.0005, signal_share=0.05
)

_DEFAULT = Preset(
    (Boosting(rate=0.16, signal_share=0.05, ridge_share=0.5),),
    (
        replace(_QUICK, n_members=2, row_counts=_MANY_ROWS),
        replace(_QUICK, learning_rate=0.02, row_counts=_FEW_ROWS),
        replace(_SMALL, steps=300, learning_rate=0.025, row_counts=_FEW_ROWS[100:]),
    ),
)
_BEST = Preset(
    (_SLOW_TREES, replace(_SLOW_TREES, rate=0.07, depth=5, ridge_share=1.0)),
    (
        _WIDE,  # The slowest come first, so that the cores finish together.
        replace(
            _MEDIUM,
            body=Body((40, 40, 40)),
            steps=2200,
            max_epochs=120,
            sparsity=0.6,
            row_counts=_MANY_ROWS,
        ),
        replace(_MEDIUM, row_counts=_FEW_ROWS),
        _THOROUGH,
        _SMALL,
    ),
)
PRESETS = {"default": _DEFAULT, "best": _BEST}
BANDS = Preset(
    (), (NetworkSpec("bands", Body((16, 16)), steps=100, batch_size=512, learning_rate=0.02),)
)


def fit_default(data: Dataset, settings: Settings) -> Fitted:
    """Fit the default model, as the settings' preset has it."""
    preset = PRESETS[settings.preset]
    if holds_counts(data):
        return fit_counts(data, settings, preset.boostings)
    return fit_table(data, settings, preset)
