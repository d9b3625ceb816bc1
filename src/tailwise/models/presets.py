"""What each preset trains."""

from dataclasses import replace

from tailwise.models.network import Body
from tailwise.models.shape import Design
from tailwise.models.stacking import Plan
from tailwise.models.trees import Boosting

_QUICK = Design("shape network", Body(48, 2), 150, 384, 0.025, n_members=2, sparsity=0.3)
_THOROUGH = Design("shape network", Body(48, 2, n_waves=4), 450, 256, 0.015, 0.1, sparsity=0.4)
# These learn their own centre. Smooth and frugal, the first wins where rows are few or noisy.
_SMALL = Design(
    "small network",
    Body(24, 3),
    steps=500,
    batch_size=256,
    learning_rate=0.015,
    weight_decay=0.1,
    anchored=False,
    max_epochs=100,
    shape_freedom=0.15,
    sparsity=0.8,
)
_MEDIUM = Design(
    "medium network",
    Body(32, 3),
    steps=900,
    batch_size=256,
    learning_rate=0.02,
    weight_decay=0.1,
    anchored=False,
    max_epochs=80,
    sparsity=0.5,
)
_WIDE = Design(
    "wide network",
    Body(96, 2, n_waves=8, frequency=1.5, dropout=0.1),
    steps=1000,
    batch_size=256,
    learning_rate=0.01,
    weight_decay=0.2,
    anchored=False,
    max_epochs=45,
    sparsity=0.15,
)
_SLOW_TREES = Boosting(rate=0.06, depth=7, row_share=0.8, max_rounds=1200, tolerance=0.0005)

_FEW_ROWS = range(5000)
_ON_FEW_ROWS = (
    replace(_QUICK, n_members=None, learning_rate=0.02, row_counts=_FEW_ROWS),
    replace(_SMALL, steps=300, learning_rate=0.025, row_counts=range(100, _FEW_ROWS.stop)),
)

PRESETS = {
    "default": Plan(
        (Boosting(rate=0.16),),
        (replace(_QUICK, row_counts=range(_FEW_ROWS.stop, _QUICK.row_counts.stop)), *_ON_FEW_ROWS),
    ),
    "best": Plan(
        (_SLOW_TREES, replace(_SLOW_TREES, rate=0.07, depth=5)),
        (_THOROUGH, _SMALL, _MEDIUM, _WIDE),
        max_judged_rows=20_000,
    ),
}
BANDS = Plan((), (Design("bands", Body(16, 2), 100, 512, 0.02),))
