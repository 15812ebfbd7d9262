"""Measures how time and memory grow with the log, the basis and the number of agents. Needs GNU time."""

import subprocess
from pathlib import Path

import numpy as np

from common import Psi, check_agreement, main, median_time, read, row, statistics


def peak_mebibytes(psi: Psi, log: Path, *options: str) -> float:
    # A child forked from this process would count this process's own memory.
    command = ["/usr/bin/time", "-f", "%M", psi.program, "identify", str(log), "--backend", "cpu", *options]
    return int(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1]) / 1024


def streaming(psi: Psi) -> None:
    for policy in ("boltzmann", "gaussian"):
        small = psi.timed(psi.synth("--rows", "6e5", "--features", 32, "--policy", policy))[0]
        log = psi.synth("--rows", "6e6", "--features", 32, "--policy", policy)
        large, held = median_time(lambda log=log: psi.identify(log), 1)  # type: ignore[misc]
        slower, streamed = median_time(lambda log=log: psi.identify(log, "--memory", "64M"), 1)  # type: ignore[misc]
        check_agreement(statistics(streamed), statistics(held), 0.01, 1e-4)
        size, peak = log.stat().st_size / 2**20, peak_mebibytes(psi, log, "--memory", "64M")
        row([policy, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}×"])
        row([policy, f"{size:.0f} MiB", f"{slower:.2f} s under --memory 64M", f"peak {peak:.0f} MiB"])


def basis(psi: Psi) -> None:
    log = psi.synth("--rows", "5e5", "--features", 8, "--actions", 2)
    row(f"poly:{degree} peaks at {peak_mebibytes(psi, log, '--basis', f'poly:{degree}'):.0f} MiB" for degree in (2, 3))


def agents(psi: Psi) -> None:
    for policy, features in (("boltzmann", 16), ("boltzmann", 32), ("gaussian", 16)):
        x, actions = read(psi.synth("--rows", "1e6", "--features", features, "--policy", policy))
        log = psi.write(observations=x, actions=actions, agent=np.arange(len(x)) // 5000)
        (one, _), (many, report) = psi.timed(log), psi.timed(log, "--by", "agent")
        alone = psi.identify(psi.write(observations=x[-5000:], actions=actions[-5000:]))
        check_agreement(statistics(report["agents"]["199"]), statistics(alone), 0.01, 1e-4)
        row([policy, features, f"{one:.2f} s", f"{many:.2f} s", f"{many / one:.1f}×"])


if __name__ == "__main__":
    main(__doc__, [streaming, basis, agents])
