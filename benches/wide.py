"""Times the simplified rule on wide Boltzmann policies, beside numpy's matrix product and batched PyTorch.

A unit of time is what numpy takes for 1e12 flops. PyTorch fits the full policy and a few subsets, whose statistics
must agree, and its time for those is scaled up.
"""

import numpy as np

import torch_baseline
from common import Psi, check_agreement, main, median_time, numpy_gflops, row, statistics

# PyTorch holds several square matrices for each subset.
SAMPLED_VALUES = 1 << 26


def measure(psi: Psi, rows: int, features: int, actions: int) -> None:
    log = psi.synth("--rows", rows, "--features", features, "--actions", actions)
    peak = psi.peak_mebibytes(log)
    unit = 1e3 / numpy_gflops()
    seconds, report = median_time(lambda: psi.identify(log), 3)

    count = max(2, SAMPLED_VALUES // (features * actions) ** 2)
    sample = np.arange(count) * (features // count | 1) % features
    theirs, their_statistics = torch_baseline.timed_statistics(log, 1 - np.eye(features)[sample], features)
    check_agreement(statistics(report)[sample], their_statistics, 0.05, 2e-4)
    ours = [f"{seconds:.1f} s", f"{seconds / unit:.2f} units", f"{peak:.0f} MiB"]
    row([f"{rows} × {features} × {actions}", *ours, f"PyTorch {theirs:.0f} s, from {count} subsets"])


def actions(psi: Psi) -> None:
    measure(psi, 200_000, 128, 18)


def features(psi: Psi) -> None:
    measure(psi, 100_000, 1024, 4)


def atari(psi: Psi) -> None:
    """The last layer of an Atari agent, whose Newton steps would take PyTorch too long. One run."""
    log = psi.synth("--rows", 100_000, "--features", 512, "--actions", 18)
    unit = 1e3 / numpy_gflops()
    seconds, peak = median_time(lambda: psi.peak_mebibytes(log), 1)
    row(["100000 × 512 × 18", f"{seconds:.1f} s", f"{seconds / unit:.2f} units", f"{peak:.0f} MiB"])


if __name__ == "__main__":
    main(__doc__, [actions, features, atari])
