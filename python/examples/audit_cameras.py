"""Which of two cameras does a convolutional policy read?

Both show where the target is, and the policy is trained to reach it. The top camera is sharp, and the wrist camera
is nearly all noise. Pass a path, such as cameras.html, to see the heat map.
"""

import sys

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import policyspace

SIDE = 32
Log = dict[str, NDArray[np.float32]]


def record(steps: int, seed: int) -> tuple[Log, NDArray[np.float32]]:
    """Observations, and the moves that bring the hand to the target. That stays in the upper half of the frame."""
    random = np.random.default_rng(seed)
    target, hand = random.uniform([-0.7, -0.8], [-0.3, 0.8], (2, steps, 2))
    down, across = np.meshgrid(*2 * [np.linspace(-1, 1, SIDE)], indexing="ij")
    spot = np.exp(-((down - target[:, :1, None]) ** 2 + (across - target[:, 1:, None]) ** 2) / 0.02)[:, None]
    log = {
        "top": spot + 0.02 * random.normal(size=spot.shape),
        "wrist": 0.05 * spot + 0.1 * random.normal(size=spot.shape),
        "hand": hand,
    }
    return {name: values.astype(np.float32) for name, values in log.items()}, (target - hand).astype(np.float32)


def camera() -> nn.Module:
    layers = [nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 8, 5, stride=2), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8 * 5 * 5, 2))


class Reacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.top, self.wrist, self.hand = camera(), camera(), nn.Linear(2, 2)

    def forward(self, top: torch.Tensor, wrist: torch.Tensor, hand: torch.Tensor) -> torch.Tensor:
        move: torch.Tensor = self.top(top) + self.wrist(wrist) + self.hand(hand)
        return move


def main(html: str | None = None) -> policyspace.Result:
    torch.manual_seed(0)
    policy = Reacher()
    optimiser = torch.optim.Adam(policy.parameters(), 1e-2)
    for batch in range(500):
        log, moves = record(64, seed=batch)
        guess = policy(**{name: torch.from_numpy(values) for name, values in log.items()})
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(guess, torch.from_numpy(moves)))
        optimiser.step()

    log, _ = record(1000, seed=1000)
    return policyspace.audit(policy, log, unit="sensor", forbid=["wrist"], min_effect=0.05, html=html)


if __name__ == "__main__":
    print(main(*sys.argv[1:2]))
