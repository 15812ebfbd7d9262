"""An audit's calls and time, beside Captum's FeaturePermutation. Usage: audit.py

Each policy is a PyTorch module that is blind to some inputs. Captum gives scores and no verdicts, so an input counts as
found if its score is not zero. Both must find exactly the inputs that the policy sees.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import FeaturePermutation
from torch import nn

import policyspace

RUNS = 3
# Captum permutes within a batch, and its calls then have this many rows.
CAPTUM_BATCH = 250

Tensors = dict[str, torch.Tensor]


class Policy(nn.Module):
    """It counts its own calls, rows and time."""

    def __init__(self, cameras: dict[str, nn.Module], mask: torch.Tensor) -> None:
        super().__init__()
        self.cameras, self.mask = nn.ModuleDict(cameras), mask
        self.head = nn.Sequential(nn.LazyLinear(256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 7))
        self.calls, self.rows, self.seconds = 0, 0, 0.0

    def forward(self, batch: Tensors) -> torch.Tensor:
        start = time.perf_counter()
        seen = [camera(batch[name] / 255) for name, camera in self.cameras.items()]
        actions: torch.Tensor = self.head(torch.cat([*seen, batch["joints"] * self.mask], dim=1))
        self.calls, self.rows = self.calls + 1, self.rows + len(actions)
        self.seconds += time.perf_counter() - start
        return actions


def encoder() -> nn.Module:
    """The network of Mnih and others (2015), which is small for a robot's."""
    layers = [nn.Conv2d(3, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(512), nn.ReLU())


@dataclass
class Case:
    name: str
    policy: Policy
    log: Tensors

    def seen(self) -> set[str]:
        return {*self.policy.cameras, *(f"joints[{joint}]" for joint in self.policy.mask.nonzero()[:, 0].tolist())}


def cases() -> list[Case]:
    torch.manual_seed(0)
    frames = {name: torch.randint(256, (2000, 3, 96, 96), dtype=torch.uint8) for name in ("top", "wrist")}
    cameras = Policy({"top": encoder()}, torch.arange(14) % 4 > 0)
    vectors = Policy({}, torch.arange(376) % 4 > 0)
    return [
        Case("2 cameras of 96 × 96 and 14 joints, 2,000 steps", cameras, frames | {"joints": torch.randn(2000, 14)}),
        Case("376 numbers, 10,000 steps", vectors, {"joints": torch.randn(10_000, 376)}),
    ]


def by_audit(case: Case) -> set[str]:
    return set(policyspace.audit(case.policy, case.log, regions=1, progress=False).identified[0])


def by_captum(case: Case) -> set[str]:
    cameras = [name for name in case.log if name != "joints"]
    joints = case.log["joints"].shape[1]
    masks = [torch.full((1, *case.log[name].shape[1:]), joints + at) for at, name in enumerate(cameras)]

    def forward(*inputs: torch.Tensor) -> torch.Tensor:
        actions: torch.Tensor = case.policy(dict(zip([*cameras, "joints"], inputs, strict=True)))
        return actions.sum(dim=1)

    found: set[str] = set()
    for start in range(0, len(case.log["joints"]), CAPTUM_BATCH):
        inputs = tuple(case.log[name][start : start + CAPTUM_BATCH].float() for name in [*cameras, "joints"])
        with torch.no_grad():
            *images, scores = FeaturePermutation(forward).attribute(
                inputs, feature_mask=(*masks, torch.arange(joints)[None])
            )
        found |= {name for name, attribution in zip(cameras, images, strict=True) if attribution.any()}
        found |= {f"joints[{joint}]" for joint in np.flatnonzero(scores.any(dim=0))}
    return found


def measure(case: Case, tool: str, find: Callable[[Case], set[str]]) -> None:
    policy, runs = case.policy, []
    for _ in range(RUNS):
        policy.calls, policy.rows, policy.seconds = 0, 0, 0.0
        start = time.perf_counter()
        if (found := find(case)) != case.seen():
            raise SystemExit(f"{tool} errs on {sorted(found ^ case.seen())}")
        runs.append((time.perf_counter() - start, policy.seconds))
    seconds, in_policy = statistics.median_low(runs)
    overhead = seconds / in_policy - 1
    print(f"| {case.name} | {tool} | {policy.calls:,} | {policy.rows:,} | {seconds:.1f} s | {overhead:.0%} |")


def main() -> None:
    print("| Policy | Tool | Calls | States | Time | Overhead |\n|---|---|---|---|---|---|")
    for case in cases():
        case.policy({name: values[:2] for name, values in case.log.items()})
        measure(case, "`audit`", by_audit)
        measure(case, "Captum", by_captum)


if __name__ == "__main__":
    main()
