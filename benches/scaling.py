"""Measures how time and memory grow with the log, features, basis, agents and test. Needs GNU time."""

from functools import partial
from itertools import product

import numpy as np

from common import Psi, alternating, check_agreement, main, read, row, statistics
from kinds import act

CAPPED = ("--memory", "64M")


def streaming(psi: Psi) -> None:
    for policy in ("boltzmann", "gaussian"):
        small = psi.synth("--rows", "6e5", "--features", 32, "--policy", policy).rename(psi.folder / "small.h5")
        log = psi.synth("--rows", "6e6", "--features", 32, "--policy", policy)
        check_agreement(statistics(psi.identify(log, *CAPPED)), statistics(psi.identify(log)), 0.01, 1e-4)
        row([policy, f"{log.stat().st_size / 2**20:.0f} MiB", f"peak {psi.peak_mebibytes(log, *CAPPED):.0f} MiB"])
        for options in ((), CAPPED):
            tenth, whole = alternating(partial(psi.identify, small, *options), partial(psi.identify, log, *options), 3)
            row([policy, " ".join(options), f"{tenth:.2f} s", f"{whole:.2f} s", f"{whole / tenth:.1f}×"])


def pruning(psi: Psi) -> None:
    """The fits that the combinatorial rule needs among 128 features, with enough rows for clear signals."""
    for policy, actions, used, rows in (
        ("gaussian", 4, 64, "1e5"),
        ("gaussian", 4, 8, "1e5"),
        ("boltzmann", 4, 64, "1.2e6"),
        ("boltzmann", 3, 8, "1e5"),
        ("boltzmann", 4, 8, "1e5"),
    ):
        log = psi.synth("--rows", rows, "--features", 128, "--used", used, "--actions", actions, "--policy", policy)
        report = psi.identify(log, "--rule", "combinatorial", "--max-fits", 8000)
        right = report["identified"] == [[f"x{index}" for index in range(0, 128, 128 // used)]]
        least = min(unit["statistic"] for unit in report["units"][:: 128 // used])
        row([policy, actions, used, rows, f"{least:.0f}", report["subsets_fitted"], right, report["complete"]])


def basis(psi: Psi) -> None:
    log = psi.synth("--rows", "5e5", "--features", 8, "--actions", 2)
    row(f"poly:{degree} peaks at {psi.peak_mebibytes(log, '--basis', f'poly:{degree}'):.0f} MiB" for degree in (2, 3))


def agents(psi: Psi) -> None:
    for policy, features in (("boltzmann", 16), ("boltzmann", 32), ("gaussian", 16)):
        x, actions = read(psi.synth("--rows", "1e6", "--features", features, "--policy", policy))
        log = psi.write(observations=x, actions=actions, agent=np.arange(len(x)) // 5000)
        one, many = alternating(partial(psi.identify, log), partial(psi.identify, log, "--by", "agent"), 5)
        report = psi.identify(log, "--by", "agent")
        alone = psi.identify(psi.write(observations=x[-5000:], actions=actions[-5000:]))
        check_agreement(statistics(report["agents"]["199"]), statistics(alone), 0.01, 1e-4)
        row([policy, features, f"{one:.2f} s", f"{many:.2f} s", f"{many / one:.1f}×"])


def robust(psi: Psi) -> None:
    """Sign flips and the default beside the plain test, on well-behaved logs in episodes of 100 steps."""
    row(["log", "actions", "rows", "--test lr", "default", "--test robust"])
    shapes = {"200 levels": (4, 200, 2), "64 features": (64, 0, 8)}
    for (name, (width, levels, actions)), discrete, rows in product(shapes.items(), (True, False), (20_000, 100_000)):
        random = np.random.default_rng(0)
        x = random.normal(size=(rows, width)).astype("f4")
        scores = x[:, : width // 2] @ random.normal(size=(width // 2, actions - discrete)) / np.sqrt(4 * width)
        options = ["--categorical", f"observations[{width}]"] if levels else []
        x = np.c_[x, random.integers(levels, size=rows).astype("f4")] if levels else x
        log = psi.write(observations=x, actions=act(random, scores, discrete), episode=np.arange(rows) // 100)
        plain, *others = (partial(psi.identify, log, *options, "--test", test) for test in ("lr", "auto", "robust"))
        for other in others:
            check_agreement(statistics(other()), statistics(plain()), 0.01, 1e-4)
        times = [alternating(plain, other, 5) for other in others]
        ratios = [f"{theirs / ours:.1f}×" for ours, theirs in times]
        row([name, f"{actions} {'choices' if discrete else 'amounts'}", rows, f"{times[0][0]:.2f} s", *ratios])


if __name__ == "__main__":
    main(__doc__, [streaming, pruning, basis, agents, robust])
