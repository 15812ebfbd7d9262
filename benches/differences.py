"""Measures false differences between agents, and the power to find real ones: PSI_LOGS pairs of each kind, or 40."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from common import Array, Psi, Report, main, row
from plants import KINDS

NAMES = ["position", "speed", "light", "wind"]
SEEDS = range(int(os.environ.get("PSI_SEED", "0")), 1_000_000)[: int(os.environ.get("PSI_LOGS", "40"))]


def linear(x: Array) -> Array:
    return -x[:, 0] + 0.5 * x[:, 1]


def curved(x: Array) -> Array:
    result: Array = -2 * np.tanh(x[:, 0]) + np.sin(x[:, 0] * x[:, 1]) + np.abs(x[:, 1])
    return result


@dataclass(frozen=True)
class Agent:
    """Its action pushes the position, which its score holds near zero. The other features are correlated with that."""

    score: Callable[[Array], Array] = linear
    light: float = 0.0
    noise: float = 0.5
    action_count: int = 0
    episodes: int = 40
    steps: int = 60
    # The mean and standard deviation of the speed that it meets.
    centre: float = 0.0
    spread: float = 1.0
    # How much of its last noise it keeps, and how much its weights vary between episodes.
    persistence: float = 0.0
    variation: float = 0.0

    def log(self, random: np.random.Generator) -> Array:
        """Rows of the episode, the features and the action."""
        shocks, noise = random.normal(size=(self.episodes, 4)), random.normal(size=self.episodes)
        position, tastes = shocks[:, 0], self.variation * random.normal(size=self.episodes)
        rows = []
        for _ in range(self.steps):
            shocks = 0.8 * shocks + 0.6 * random.normal(size=shocks.shape)
            noise = self.persistence * noise + np.sqrt(1 - self.persistence**2) * random.normal(size=self.episodes)
            speed = self.centre + self.spread * shocks[:, 1]
            x = np.c_[position, speed, shocks[:, 2] + 0.3 * speed, shocks[:, 3] + 0.5 * position]
            score = self.score(x) + self.light * x[:, 2] + tastes * speed
            action = push = score + self.noise * noise
            if self.action_count:
                levels = np.linspace(-1, 1, self.action_count)
                drawn = self.noise * random.gumbel(size=(self.episodes, self.action_count))
                action = (np.outer(score, levels) - 0.3 * levels**2 + drawn).argmax(axis=1)
                push = levels[action]
            rows.append(np.c_[np.arange(self.episodes), x, action])
            position = 0.9 * position + 0.2 * push + 0.5 * random.normal(size=self.episodes)
        return np.stack(rows, axis=1).reshape(-1, 6)


PLAIN, CURVED, CHOOSING = Agent(), Agent(curved, noise=0.2), Agent(action_count=3, noise=1)
PAIRS = {
    "Linear": (PLAIN, PLAIN),
    "… in other states, with other noise": (PLAIN, replace(PLAIN, centre=1, spread=2, noise=1)),
    "… with persistent noise": (replace(PLAIN, persistence=0.8), replace(PLAIN, persistence=0.5)),
    "… whose weights vary by episode": (replace(PLAIN, variation=0.2),) * 2,
    "… in 6 episodes": (replace(PLAIN, episodes=6, steps=400),) * 2,
    "Three choices": (CHOOSING, replace(CHOOSING, centre=1, episodes=160)),
    "… without noise": (replace(CHOOSING, noise=0), replace(CHOOSING, noise=0, centre=1)),
    "Curved": (CURVED, CURVED),
    "… in other states": (CURVED, replace(CURVED, centre=1, spread=1.5)),
    "… in other states, without noise": (replace(CURVED, noise=0), replace(CURVED, noise=0, centre=1, spread=1.5)),
    "… in other states, among choices": (
        replace(CHOOSING, score=curved, noise=0.5),
        replace(CHOOSING, score=curved, noise=0.5, centre=1),
    ),
}


def differing(report: Report) -> set[str]:
    found = [*report["differences"], report["overall_difference"]]
    return {difference["name"] for difference in found if difference["differs"]}


def compared(psi: Psi, pair: tuple[Agent, ...], seed: int) -> set[str]:
    random = np.random.default_rng(seed)
    logs = [agent.log(random) for agent in pair]
    columns = dict(zip(["episode", *NAMES, "action"], np.concatenate(logs).T, strict=True))
    columns["agent"] = np.repeat([0, 1], [len(log) for log in logs])
    return differing(psi.identify(psi.write_table(columns), "--by", "agent"))


def pairs(psi: Psi) -> None:
    row(["Agents", "Equal: any difference", "One adds the light: found", "… and another unit too"])
    for name, (first, second) in PAIRS.items():
        if os.environ.get("PSI_KIND", "") not in name:
            continue
        equal = [compared(psi, (first, second), seed) for seed in SEEDS]
        changed = [compared(psi, (first, replace(second, light=0.4)), seed) for seed in SEEDS]
        counts = [map(bool, equal), ("light" in names for names in changed)]
        counts.append(bool(names - {"light", "all units"}) for names in changed)
        row([name, *(f"{sum(flags)} of {len(SEEDS)}" for flags in counts)])


def halves(psi: Psi) -> None:
    """The even episodes of one agent in a closed loop, against its odd ones."""
    wrong, logs = 0, 0
    for kind in KINDS:
        for seed in SEEDS[::10]:
            table = kind(np.random.default_rng(seed))
            if "episode" in table and "agent" not in table:
                report = psi.identify(psi.write_table(table | {"agent": table["episode"] % 2}), "--by", "agent")
                wrong, logs = wrong + bool(report["overall_difference"] and differing(report)), logs + 1
    row(["Halves of the logs of plants.py", f"{wrong} of {logs}"])


if __name__ == "__main__":
    main(__doc__, [pairs, halves])
