"""What ``torch.optim.AdamW`` would add to a fit, in place of our optimiser.

python -m benchmarks.optimiser
"""

import time
from unittest import mock

import torch

from tailwise import TailRegressor
from tailwise.datasets import make_prices
from tailwise.engine import trainer


class Library:
    """The same steps, by torch's fused AdamW."""

    def __init__(self, parameters, weight_decay):
        self.parameters = list(parameters)
        decays = [weight_decay * (p.ndim > 1 and p.shape[-1] > 1) for p in parameters]
        groups = [
            {
                "params": [p for p, own in zip(parameters, decays, strict=True) if own == decay],
                "weight_decay": decay,
            }
            for decay in set(decays)
        ]
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.97), fused=True)

    def step(self, grads, rate, max_norm):
        for parameter, grad in zip(self.parameters, grads, strict=True):
            parameter.grad = grad.contiguous()
        for group in self.adam.param_groups:
            group["lr"] = rate
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, max_norm)
        self.adam.step()
        return norm


def seconds(optimiser, sales):
    with mock.patch.object(trainer, "Optimiser", optimiser):
        start = time.process_time()
        TailRegressor(random_state=0, n_jobs=1).fit(sales.X, sales.y)
        return time.process_time() - start


def main():
    sales, ours = make_prices(3000, random_state=0), trainer.Optimiser
    seconds(ours, sales)
    first = seconds(Library, sales)
    pairs = [(seconds(ours, sales), seconds(Library, sales)) for _ in range(3)]
    own, library = map(min, zip(*pairs, strict=True))
    print(f"A fit takes {first / own:.2f} times as long at first, and {library / own:.2f} later.")


if __name__ == "__main__":
    main()
