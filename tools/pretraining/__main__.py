"""Train one of the default model's twin networks on simulated series, and save its weights."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pretraining.examples import mixed_examples
from tauband.forecasters.mlp.moments import Inputs
from tauband.forecasters.mlp.network import WEIGHTS, Network, loss

BATCH, PASSES, LEARNING_RATE = 384, 4, 5e-3


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal, so that no direction of a matrix lags.

    This is Keller Jordan's method. torch's own works in bfloat16, which most processors emulate.
    """

    def __init__(self, matrices):
        super().__init__(matrices, {"lr": LEARNING_RATE})

    @torch.no_grad()
    def step(self):
        [group] = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            step = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
            tall = step.shape[0] > step.shape[1]
            step = (step.T if tall else step) / (step.norm() + 1e-9)
            for _ in range(5):  # Newton-Schulz iterations draw the singular values towards 1.
                square = step @ step.T
                step = 3.4445 * step + (2.0315 * square @ square - 4.775 * square) @ step
            matrix.mul_(1 - 0.03 * group["lr"])
            matrix.sub_(step.T if tall else step, alpha=0.2 * group["lr"] * max(step.shape) ** 0.5)


def fresh_network():
    """A network that starts as a plain average of its guesses, with a sensible width."""
    network = Network()
    with torch.no_grad():
        for name in ("rules", "bends", "wishes", "trust", "head.linear"):
            network.get_submodule(name).weight.mul_(0.1)
            network.get_submodule(name).bias.zero_()
        network.rules.bias.normal_(0, 0.5)  # Rules that started alike would stay alike.
        # Special days are rare, and so learnt slowly. They start out trusted.
        network.trust.bias[1:4] = torch.tensor([2, 1, 2])
        network.head.linear.bias[1:] = -0.7
    return network


def batches(rng, groups):
    """Endless batches. Simulating costs more than learning, so each example is used a few times."""
    while True:
        tensors = mixed_examples(rng, groups)
        order = torch.cat([torch.randperm(len(tensors[0])) for _ in range(PASSES)])
        for rows in order.split(BATCH):
            *inputs, observed = (tensor.index_select(0, rows) for tensor in tensors)
            yield Inputs(*inputs), observed


def save(network, path):
    """As plain arrays in half precision, which load without pickle."""
    np.savez(path, **{name: value.half().numpy() for name, value in network.state_dict().items()})


def pretrain(steps, path, seed):
    """Train for so many steps, and return the loss of each."""
    torch.manual_seed(seed)
    network, losses = fresh_network(), []
    large = {p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 16}
    optimisers = [
        Muon([p for p in network.parameters() if p in large]),
        torch.optim.AdamW([p for p in network.parameters() if p not in large], betas=(0.9, 0.98)),
    ]
    stream = islice(batches(np.random.default_rng(seed), groups=min(steps, 300)), steps)
    progress = tqdm(stream, total=steps, disable=None, position=seed)
    for step, (inputs, observed) in enumerate(progress):
        network.zero_grad()
        error = loss(network(inputs), observed, inputs)
        error.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1, error_if_nonfinite=True)
        for optimiser in optimisers:
            pace = min((step + 1) / 100, 1, (steps - step) / (0.9 * steps))
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace
            optimiser.step()
        losses.append(error.item())
    save(network, path)
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twin", type=int, choices=range(len(WEIGHTS)), help="it is the seed too")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--out", type=Path, help="a folder; by default the package's own")
    options = parser.parse_args()
    path = Path(str(WEIGHTS[options.twin]))
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        path = options.out / path.name
    torch.set_num_threads(1)  # The tensors are too small to share, and the run is then repeatable.
    torch.set_flush_denormal(True)
    losses = pretrain(options.steps, path, seed=options.twin)
    print(f"Wrote {path}. Final loss: {np.mean(losses[-1000:]):.4f}")
