"""What each preset trains."""

from tailwise.models.network import Body
from tailwise.models.shape import Design
from tailwise.models.stack import Plan
from tailwise.models.trees import Boosting

SHAPE = Design("shape network", Body(48, 2), 300, 256, 0.01, sparsity=0.3)

PRESETS = {
    "default": Plan((Boosting(rate=0.14),), (SHAPE,)),
    "best": Plan((Boosting(rate=0.05),), (SHAPE,)),
}
BANDS = Plan((), (Design("bands", Body(16, 2), 100, 512, 0.02),))
