"""Measures false claims and power on seeded logs whose answer is known.

`door` needs the Minari folder door-human-v2, named by the variable PSI_DOOR.
"""

import os
from collections.abc import Callable
from itertools import product
from pathlib import Path

import h5py
import numpy as np
from scipy.signal import lfilter

from common import Array, Psi, Report, main, row

STEPS = 100


def drifting(random: np.random.Generator, shape: tuple[int, ...], memory: float) -> Array:
    """Unit-variance AR(1) noise along the second-last axis."""
    shocks = random.normal(size=shape)
    shocks[..., 1:, :] *= np.sqrt(1 - memory**2)
    return np.asarray(lfilter([1], [1, -memory], shocks, axis=-2))


def act(random: np.random.Generator, scores: Array, discrete: bool) -> Array:
    if not discrete:
        return np.asarray(scores + 0.5 * random.normal(size=scores.shape))
    scores = 2 * np.c_[np.zeros(len(scores)), scores]
    return np.asarray(np.argmax(scores + random.gumbel(size=scores.shape), axis=1))


def rates(reports: list[Report], used: int) -> str:
    """The share of logs with a false claim / the share of the first `used` features that are found.

    A feature is claimed when every returned set holds it.
    """
    claimed = [
        [all(unit["name"] in names for names in report["identified"]) for unit in report["units"]] for report in reports
    ]
    return f"{np.mean([any(own[used:]) for own in claimed]):.3f} / {np.mean([own[:used] for own in claimed]):.2f}"


def dependence(psi: Psi) -> None:
    """200 logs a row, half Boltzmann and half Gaussian, with 2 of 6 smooth features used."""
    row(["noise", "episodes", "--test lr", "default", "chose robust", "default, combinatorial"])
    for memory, (episodes, marked) in product((0.0, 0.95), ((10, True), (25, True), (100, True), (100, False))):
        found: list[list[Report]] = [[], [], []]
        for seed in range(200):
            random = np.random.default_rng(seed)
            x = drifting(random, (episodes, STEPS, 6), 0.95).reshape(-1, 6)
            x[:, 2:4] = 0.5 * x[:, :2] + 0.87 * x[:, 2:4]
            sway = drifting(random, (episodes, STEPS, 2), memory).reshape(-1, 2)
            actions = act(random, 0.5 * x[:, :2] + (0.7 * sway if memory or seed % 2 else 0), seed % 2 == 0)
            marks = {"timeouts": np.arange(1, len(x) + 1) % STEPS == 0} if marked else {}
            log = psi.write(observations=x, actions=actions, **marks)
            for reports, options in zip(found, (["--test", "lr"], [], ["--rule", "combinatorial"]), strict=True):
                reports.append(psi.identify(log, "--significance", 0.05, *options))
        robust = f"{np.mean([report['test'] == 'robust' for report in found[1]]):.2f}"
        label = ["smooth" if memory else "independent", episodes if marked else f"{episodes}, unmarked"]
        row([*label, rates(found[0], 2), rates(found[1], 2), robust, rates(found[2], 2)])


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
    """250 linear agents a row, half Boltzmann and half Gaussian, with effects from faint to strong."""
    shapes: dict[str, Callable[[Array], Array]] = {
        "normal": lambda x: x,
        "skewed": lambda x: np.exp(0.6 * x),
        "flags": lambda x: (x > 0.8).astype(float),
    }
    row(["features", "memory", "moved on", "false claims / power"])
    for (name, shape), memory in product(shapes.items(), (0.0, 0.9)):
        reports = []
        for seed in range(250):
            random = np.random.default_rng(seed)
            episodes, width = random.choice([15, 50, 300]), random.choice([5, 12])
            x = drifting(random, (episodes, STEPS, width), memory).reshape(-1, width)
            x[:, 1:] = 0.5 * x[:, :-1] + 0.87 * x[:, 1:]
            x = shape(x)
            weights = np.array([[0.5], [0.1], [0.03]]) * random.normal(size=(3, 2))
            actions = act(random, x[:, :3] @ weights, seed % 2 == 0)
            log = psi.write(observations=x, actions=actions, timeouts=np.arange(1, len(x) + 1) % STEPS == 0)
            reports.append(psi.identify(log))
        row([name, memory, moved_on(reports), rates(reports, 3)])


def door(psi: Psi) -> None:
    """Human demonstrations, with 4 smooth noise columns added in each of 75 trials."""
    if "PSI_DOOR" not in os.environ:
        print("door: skipped, as PSI_DOOR is not set")
        return
    with h5py.File(Path(os.environ["PSI_DOOR"]) / "data" / "main_data.hdf5") as file:
        episodes = [(episode["observations"][:-1], episode["actions"][:]) for episode in file.values()]
    x, actions = (np.vstack(parts) for parts in zip(*episodes, strict=True))
    ids = np.repeat(np.arange(len(episodes)), [len(taken) for _, taken in episodes])
    found: dict[str, list[Report]] = {"lr": [], "auto": []}
    for seed in range(75):
        random = np.random.default_rng(seed)
        noise = np.vstack([drifting(random, (len(taken), 4), 0.98) for _, taken in episodes])
        log = psi.write(observations=np.c_[x, noise], actions=actions, episode=ids)
        for test, reports in found.items():
            reports.append(psi.identify(log, "--policy", "gaussian", "--test", test))
    for test, reports in found.items():
        fooled = sum(unit["p_value"] < 0.05 for report in reports for unit in report["units"][-4:])
        real = np.mean([sum(unit["verdict"] == "used" for unit in report["units"][:-4]) for report in reports])
        row([test, f"{fooled} of 300 noise columns have p < 0.05", f"{real:.1f} of {x.shape[1]} real features used"])


if __name__ == "__main__":
    main(__doc__, [dependence, nonlinear, linear, door])
