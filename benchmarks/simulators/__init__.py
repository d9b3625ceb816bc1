"""Eight unlike simulated tables. They were fixed before any tuning: add to them, never edit."""

import numpy as np

from benchmarks.simulators import money, operations
from benchmarks.simulators.truth import Draw

# Each simulator with its number of training rows.
SIMULATORS = {
    "hospital_bills": (money.hospital_bills, 1500),
    "wages": (money.wages, 2200),
    "river_peaks": (operations.river_peaks, 3000),
    "trading_profits": (money.trading_profits, 4500),
    "shop_demand": (operations.shop_demand, 6000),
    "delivery_times": (operations.delivery_times, 8000),
    "rents": (money.rents, 10_000),
    "property_claims": (money.property_claims, 20_000),
}
N_TEST_ROWS = 4000


def simulate(name: str) -> tuple[Draw, Draw]:
    """Return the training rows and the test rows of one simulator."""
    simulator, n_rows = SIMULATORS[name]
    rng = np.random.default_rng(list(name.encode()))
    return simulator(n_rows, rng), simulator(N_TEST_ROWS, rng)
