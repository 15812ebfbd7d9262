"""Measures false claims and power on seeded logs whose answer is known.

`door` needs the Minari folder door-human-v2, named by the variable PSI_DOOR.
"""

import os
from collections.abc import Callable
from itertools import product
from pathlib import Path

import h5py
import numpy as np

from common import Array, Psi, Report, main, row
from kinds import KINDS, USED, act, drifting

STEPS = 100


def is_wrong(report: Report, used: int) -> bool:
    """Whether it claims a feature beyond the first `used`, or a group of them."""
    right = {unit["name"] for unit in report["units"][:used]}
    shared = set.intersection(*map(set, report["identified"] or [[]]))
    return bool(shared - right) or any(right.isdisjoint(group) for group in report["one_of"])


def rates(reports: list[Report], used: int) -> str:
    """The share of logs with a false claim / the share of the first `used` features that are found.

    A feature is claimed when every returned set holds it.
    """
    found = [
        all(unit["name"] in names for names in report["identified"])
        for report in reports
        for unit in report["units"][:used]
    ]
    return f"{np.mean([is_wrong(report, used) for report in reports]):.3f} / {np.mean(found):.2f}"


def share(reports: list[Report], holds: Callable[[Report], bool]) -> str:
    return f"{np.mean(list(map(holds, reports))):.2f}"


def kinds(psi: Psi) -> None:
    """PSI_LOGS logs of each kind, or 300, at the default significance of 0.01."""
    row(["Kind of log", "`--test lr`", "Default", "Default, combinatorial", "Took sign flips", "Doubtful"])
    for number, (name, make) in enumerate(KINDS.items()):
        found: list[list[Report]] = [[], [], []]
        for seed in range(int(os.environ.get("PSI_LOGS", "300"))):
            sample = make(np.random.default_rng([number, seed]))
            log = psi.write(**sample.arrays())
            for reports, options in zip(found, (["--test", "lr"], [], ["--rule", "combinatorial"]), strict=True):
                reports.append(psi.identify(log, *sample.options, *options))
        robust = share(found[1], lambda report: report["test"] == "robust")
        doubtful = share(found[1], lambda report: report["doubtful"])
        row([name, *(rates(reports, USED) for reports in found), robust, doubtful])


def nonlinear(psi: Psi) -> None:
    """100 random networks on 3 features, each with a decoy that is correlated with it and with its square."""
    families = {"default": [], "--test lr": ["--test", "lr"], "--basis poly:3": ["--basis", "poly:3"]}
    found: dict[str, list[Report]] = {name: [] for name in families}
    for seed in range(100):
        random = np.random.default_rng(seed)
        seen = random.normal(size=(5000, 3))
        decoys = 0.6 * seen + 0.2 * seen**2 + 0.7 * random.normal(size=seen.shape)
        hidden = np.tanh(seen @ random.normal(size=(3, 6)) + random.normal(size=6))
        actions = act(random, 0.5 * hidden @ random.normal(size=(6, 2)), seed % 2 == 0)
        log = psi.write(observations=np.c_[seen, decoys], actions=actions)
        for name, options in families.items():
            found[name].append(psi.identify(log, *options))
    row(["options", "false claims / power", "moved on", "doubtful"])
    for name, reports in found.items():
        row([name, rates(reports, 3), moved_on(reports), sum(report["doubtful"] for report in reports)])


def moved_on(reports: list[Report]) -> int:
    return sum(report["policy"] == "neural" for report in reports)


def linear(psi: Psi) -> None:
    """PSI_LOGS linear agents a row, or 250, half Boltzmann and half Gaussian, with effects from faint to strong."""
    shapes: dict[str, Callable[[Array], Array]] = {
        "normal": lambda x: x,
        "skewed": lambda x: np.exp(0.6 * x),
        "flags": lambda x: (x > 0.8).astype(float),
    }
    row(["features", "memory", "moved on", "with an unconfirmed unit", "false claims / power"])
    for (name, shape), memory in product(shapes.items(), (0.0, 0.9)):
        reports = []
        for seed in range(int(os.environ.get("PSI_LOGS", "250"))):
            random = np.random.default_rng(seed)
            episodes, width = random.choice([15, 50, 300]), random.choice([5, 12])
            x = drifting(random, (episodes, STEPS, width), memory).reshape(-1, width)
            x[:, 1:] = 0.5 * x[:, :-1] + 0.87 * x[:, 1:]
            x = shape(x)
            weights = np.array([[0.5], [0.1], [0.03]]) * random.normal(size=(3, 2))
            actions = act(random, x[:, :3] @ weights, seed % 2 == 0)
            log = psi.write(observations=x, actions=actions, timeouts=np.arange(1, len(x) + 1) % STEPS == 0)
            reports.append(psi.identify(log))
        unconfirmed = sum(any(unit["verdict"] == "unconfirmed" for unit in report["units"]) for report in reports)
        row([name, memory, moved_on(reports), unconfirmed, rates(reports, 3)])


def door(psi: Psi) -> None:
    """Human demonstrations, with 4 smooth noise columns added in each of 75 trials, or of 20 for a network."""
    if "PSI_DOOR" not in os.environ:
        print("door: skipped, as PSI_DOOR is not set")
        return
    with h5py.File(Path(os.environ["PSI_DOOR"]) / "data" / "main_data.hdf5") as file:
        episodes = [(episode["observations"][:-1], episode["actions"][:]) for episode in file.values()]
    x, actions = (np.vstack(parts) for parts in zip(*episodes, strict=True))
    ids = np.repeat(np.arange(len(episodes)), [len(taken) for _, taken in episodes])

    def trial(seed: int, options: str) -> Report:
        random = np.random.default_rng(seed)
        noise = np.vstack([drifting(random, (len(taken), 4), 0.98) for _, taken in episodes])
        return psi.identify(psi.write(observations=np.c_[x, noise], actions=actions, episode=ids), *options.split())

    row(["options", "noise columns at p < 0.05", "real features called used"])
    for options, trials in {"--test lr": 75, "--policy gaussian": 75, "--policy auto": 20}.items():
        reports = [trial(seed, options) for seed in range(trials)]
        fooled = sum(unit["p_value"] < 0.05 for report in reports for unit in report["units"][-4:])
        real = np.mean([sum(unit["verdict"] == "used" for unit in report["units"][:-4]) for report in reports])
        row([options, f"{fooled} of {4 * trials}", f"{real:.1f} of {x.shape[1]}"])


if __name__ == "__main__":
    main(__doc__, [kinds, nonlinear, linear, door])
