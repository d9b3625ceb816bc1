"""What each preset trains."""

from tailwise.models.network import Body
from tailwise.models.shape import Design
from tailwise.models.stack import Plan
from tailwise.models.trees import Boosting

SHAPE = Design("shape network", Body(48, 2), 8, 150, 1500, 256, 0.01, sparsity=0.3)

PRESETS = {
    "default": Plan(Boosting(), (SHAPE,)),
    "best": Plan(Boosting(rate=0.05), (SHAPE,)),
}
BANDS = Plan(None, (Design("bands", Body(16, 2), 3, 80, 300, 512, 0.02),))
