"""Times the simplified rule on wide Boltzmann policies, beside numpy's matrix product and batched PyTorch.

A unit of time is what numpy takes for 1e12 flops. PyTorch fits the full policy and a few subsets, whose statistics
must agree, and its time for those is scaled up.
"""

import numpy as np

from common import Psi, check_agreement, main, median_time, numpy_gflops, row, statistics

# PyTorch holds several square matrices for each subset.
SAMPLED_VALUES = 1 << 26


def beside_numpy(psi: Psi, rows: int, features: int, actions: int, repeats: int) -> None:
    log = psi.synth("--rows", rows, "--features", features, "--actions", actions)
    before = numpy_gflops()
    seconds, peak = median_time(lambda: psi.peak_mebibytes(log), repeats)
    gflops = (before + numpy_gflops()) / 2
    cells = [
        f"{seconds:.1f} s",
        f"numpy {gflops:.0f} GFLOP/s",
        f"{seconds * gflops / 1e3:.2f} units",
        f"{peak:.0f} MiB",
    ]
    row([f"{rows} × {features} × {actions}", *cells])


def beside_torch(psi: Psi, rows: int, features: int, actions: int) -> None:
    import torch_baseline  # PyTorch is large, and the other parts run without it.

    log = psi.synth("--rows", rows, "--features", features, "--actions", actions)
    seconds, report = median_time(lambda: psi.identify(log), 1)
    count = max(2, SAMPLED_VALUES // (features * actions) ** 2)
    sample = np.arange(count) * (features // count | 1) % features
    theirs, their_statistics = torch_baseline.timed_statistics(log, 1 - np.eye(features)[sample], features)
    check_agreement(statistics(report)[sample], their_statistics, 0.05, 2e-4)
    row([f"{rows} × {features} × {actions}", f"{seconds:.1f} s", f"PyTorch {theirs:.0f} s, from {count} subsets"])


def actions(psi: Psi) -> None:
    beside_numpy(psi, 200_000, 128, 18, 3)


def features(psi: Psi) -> None:
    beside_numpy(psi, 100_000, 1024, 4, 3)


def atari(psi: Psi) -> None:
    beside_numpy(psi, 100_000, 512, 18, 1)


def actions_torch(psi: Psi) -> None:
    beside_torch(psi, 200_000, 128, 18)


def features_torch(psi: Psi) -> None:
    beside_torch(psi, 100_000, 1024, 4)


if __name__ == "__main__":
    main(__doc__, [actions, features, atari, actions_torch, features_torch])
