"""Time a training step under each loss, and ``model="mlp"`` against the textbook loop.

python -m benchmarks.loss_speed step
python -m benchmarks.loss_speed loop [--seeds 3]
"""

import argparse
import copy
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.machine import describe_machine
from benchmarks.markdown import number, table
from tailwise import TailRegressor, losses

N_COLUMNS = 20


class GeneralHuberLoss(losses.HuberLoss):
    """Always takes the path that is safe from overflow, to show what the fast path saves."""

    def _plain_mean(self, prediction: Tensor, target: Tensor) -> None:
        return None


STEP_LOSSES = {
    "nn.MSELoss": nn.MSELoss(),
    "nn.MSELoss, again": nn.MSELoss(),  # Shows the noise of the measurement.
    "HuberLoss": losses.HuberLoss(),
    "HuberLoss, general path": GeneralHuberLoss(),
    "LogCoshLoss": losses.LogCoshLoss(),
    # Errors that are small beside delta need a dearer formula.
    "LogCoshLoss(delta=10)": losses.LogCoshLoss(delta=10),
    "QuantileLoss": losses.QuantileLoss(0.9),
}
_STEPS_PER_TURN = 3  # Only the last is timed.
_PATIENCE, _MAX_EPOCHS = 10, 200


def textbook_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(N_COLUMNS, 128), nn.ReLU(), nn.Dropout(0.2)),
        *(nn.Linear(128, 64), nn.ReLU()),
        nn.Linear(64, 1),
    )


def simulate(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Simulated prices: 20 normal columns, of which 8 matter, with bends and 10% noise."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n_rows, N_COLUMNS))
    log_price = x[:, :4] @ [0.25, 0.15, 0.1, 0.05] + 0.1 * x[:, 4] * x[:, 5]
    log_price += 0.15 * np.sin(2 * x[:, 6]) + 0.2 * (x[:, 7] > 1)
    return x, 300_000 * np.exp(log_price + 0.1 * rng.standard_normal(n_rows))


def standard_tensors(x: np.ndarray, y: np.ndarray) -> tuple[Tensor, Tensor]:
    return torch.tensor(x).float(), torch.tensor((y - y.mean()) / y.std()).float()[:, None]


def stepper(network: nn.Module) -> Callable[[nn.Module, Tensor, Tensor], None]:
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)

    def step(loss: nn.Module, x: Tensor, y: Tensor) -> None:
        optimiser.zero_grad()
        loss(network(x), y).backward()
        optimiser.step()

    return step


def time_steps(batch_size: int, n_rounds: int) -> dict[str, object]:
    """Take steps under each loss in a shuffled turn, and return each one's median ratio."""
    step, rng = stepper(textbook_network()), np.random.default_rng(0)
    x, y = standard_tensors(*simulate(64_000, 0))
    chosen, seconds = list(STEP_LOSSES.values()), np.empty((n_rounds, len(STEP_LOSSES)))
    for times in seconds:
        for index in rng.permutation(len(chosen)):
            rows = torch.randint(len(x), (batch_size,))
            batch = x[rows], y[rows]
            # As in a real loop, the loss's code is in the processor's cache from earlier steps.
            for _ in range(_STEPS_PER_TURN):
                start = time.perf_counter()
                step(chosen[index], *batch)
                times[index] = time.perf_counter() - start
    ratios = np.median(seconds / seconds[:, :1], axis=0)
    return {
        "Batch": batch_size,
        "nn.MSELoss, ms": number(1000 * np.median(seconds[:, 0])),
        **{name: f"{ratio:.3f}" for name, ratio in list(zip(STEP_LOSSES, ratios, strict=True))[1:]},
    }


def textbook_loop(x: np.ndarray, y: np.ndarray) -> tuple[Callable, int]:
    """Train on 75% of the rows, and stop by the others. Return the predictor and its epochs."""
    inputs, target = standard_tensors(x, y)
    n_train, network, loss = 3 * len(y) // 4, textbook_network(), nn.MSELoss()
    loader = DataLoader(TensorDataset(inputs[:n_train], target[:n_train]), 32, shuffle=True)
    step, best, best_epoch = stepper(network), np.inf, 0
    for epoch in range(1, _MAX_EPOCHS + 1):
        network.train()
        for batch in loader:
            step(loss, *batch)
        with torch.no_grad():
            held_out = loss(network.eval()(inputs[n_train:]), target[n_train:]).item()
        if held_out < best:
            best, best_epoch, weights = held_out, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(weights)

    def predict(new: np.ndarray) -> np.ndarray:
        return y.mean() + y.std() * network(torch.tensor(new).float()).detach().numpy()[:, 0]

    return predict, epoch


def our_recipe(x: np.ndarray, y: np.ndarray) -> tuple[Callable, int]:
    """The whole fit is timed: features, the network and its calibrated bands."""
    model = TailRegressor(model="mlp", random_state=torch.initial_seed(), device="cpu").fit(x, y)
    return model.predict, len(model.curves_[0].train_loss)


def race(seed: int) -> list[dict[str, object]]:
    """Fit both on the same 80,000 rows, and score them on 80,000 others."""
    (x, y), (x_test, y_test) = simulate(80_000, 2 * seed), simulate(80_000, 2 * seed + 1)
    rows = []
    for name, fit in (("Textbook loop", textbook_loop), ('model="mlp"', our_recipe)):
        torch.manual_seed(seed)
        start, cpu_start = time.perf_counter(), time.process_time()
        predict, n_epochs = fit(x, y)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        error = np.mean((predict(x_test) - y_test) ** 2) / y_test.var()
        rows.append(
            {
                "Seed": seed,
                "Training": name,
                "Seconds": number(seconds),
                "CPU seconds": number(cpu_seconds),
                "Epochs": n_epochs,
                "Test MSE, to the variance": f"{error:.4f}",
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loss_speed", description=__doc__)
    parser.add_argument("what", choices=["step", "loop"])
    parser.add_argument("--seeds", type=int, default=3, help="for loop")
    arguments = parser.parse_args()
    print(describe_machine())
    torch.manual_seed(0)
    stepper(textbook_network())  # The first optimiser imports much, and imports are not timed.
    if arguments.what == "step":
        print(table([time_steps(256, 700), time_steps(4096, 80)]))
    else:
        print(table([row for seed in range(arguments.seeds) for row in race(seed)]))


if __name__ == "__main__":
    main()
