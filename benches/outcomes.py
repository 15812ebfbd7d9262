"""Measures the errors that choosing rows by an outcome causes, and the price of the guard: PSI_LOGS logs, or 6."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from common import Array, Psi, Report, main, row
from differences import PLAIN, differing

SEEDS = range(int(os.environ.get("PSI_SEED", "0")), 1_000_000)[: int(os.environ.get("PSI_LOGS", "6"))]
Table = dict[str, Array]


@dataclass(frozen=True)
class Drone:
    """It steers toward zero. A wind pushes it, and its weight for that wind is `feel`."""

    episodes: int = 1200
    steps: int = 5
    push: float = 0.15
    is_discrete: bool = False
    grades: int = 2
    noise: float = 0.5
    feel: float = 0.0
    # How much its noise grows with its distance from zero, and how much of its last noise it keeps.
    tremor: float = 0.0
    persistence: float = 0.0

    def log(self, random: np.random.Generator) -> Table:
        """`kind` grades each episode by how far from zero it ends."""
        x, wind, noise = random.normal(size=(3, self.episodes))
        rows = []
        for _ in range(self.steps):
            mean = -0.5 * x - self.feel * wind
            noise = self.persistence * noise + np.sqrt(1 - self.persistence**2) * random.normal(size=self.episodes)
            action = thrust = mean + (self.noise + self.tremor * abs(x)) * noise
            if self.is_discrete:
                action = 3 * mean + 2 * self.noise * random.logistic(size=self.episodes) > 0
                thrust = action - 0.5
            rows.append(np.c_[np.arange(self.episodes), x, wind, action])
            x = x + 0.3 * thrust + self.push * wind + 0.05 * random.normal(size=self.episodes)
        grade = np.argsort(np.argsort(abs(x))) * self.grades // self.episodes
        table = dict(zip(["episode", "x", "wind", "action"], np.stack(rows, axis=1).reshape(-1, 4).T, strict=True))
        return table | {"kind": np.repeat(grade, self.steps)}


DRONES = [Drone(), Drone(300, 30, 0.1), Drone(push=0), Drone(1500, 8, 0.08, is_discrete=True), Drone(grades=4)]
DRONES += [Drone(noise=0.2, tremor=0.6), Drone(300, 30, 0.1, persistence=0.7)]


def picked(table: Table, rows: Array) -> Table:
    return {name: values[rows] for name, values in table.items()}


def joined(*tables: Table) -> Table:
    """The tables are the checkpoints, and their episodes are numbered on."""
    lengths = [len(table["episode"]) for table in tables]
    checkpoint = np.repeat(np.arange(len(tables)), lengths)
    whole = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return whole | {"checkpoint": checkpoint, "episode": whole["episode"] + max(lengths) * checkpoint}


def errors(report: Report, blind: str = "") -> tuple[bool, bool]:
    """Whether an agent whose name starts with `blind` is said to use the wind, and whether any agents differ."""
    agents = (agent for name, agent in report["agents"].items() if name.startswith(blind))
    units = (unit for agent in agents for unit in agent.get("units", []))
    return any(unit["name"] == "wind" and unit["verdict"] == "used" for unit in units), bool(differing(report))


def in_order(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    return errors(psi.identify(psi.write_table(drone.log(random)), "--by", "kind"))


def sorted_and_renumbered(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    table = drone.log(random)
    table = picked(table, np.argsort(table["kind"], kind="stable")) | {"episode": table["episode"]}
    return errors(psi.identify(psi.write_table(table), "--by", "kind"))


def named_like_an_id(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    table = drone.log(random)
    table["cluster_id"] = table.pop("kind")
    return errors(psi.identify(psi.write_table(table), "--by", "cluster_id"))


def in_two_files(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    table = drone.log(random)
    is_close = table.pop("kind") == 0
    parts = {"successes.csv": is_close, "failures.csv": ~is_close}
    logs = [psi.write_table(picked(table, rows)).rename(psi.folder / name) for name, rows in parts.items()]
    return errors(psi.run("compare", *logs, "--backend", "cpu"))


def beside_a_checkpoint_that_feels(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    """Only the second checkpoint uses the wind, so a difference in that is true."""
    table = joined(drone.log(random), replace(drone, feel=0.2).log(random))
    report = psi.identify(psi.write_table(table), "--by", "checkpoint,kind")
    return errors(report, "0/")[0], "x" in differing(report)


def kept_from_two_checkpoints(psi: Psi, drone: Drone, random: np.random.Generator) -> tuple[bool, bool]:
    """The checkpoints have the same weights, and the second has more noise. Discrete actions cannot show that."""
    drone = replace(drone, is_discrete=False)
    table = joined(replace(drone, noise=0.2).log(random), replace(drone, noise=1).log(random))
    return errors(psi.identify(psi.write_table(table), "--by", "checkpoint", "--where", "kind == 0"))


def logs(test: Callable[[Psi, Drone, np.random.Generator], tuple[bool, bool]], psi: Psi) -> Iterator[tuple[bool, bool]]:
    return (test(psi, drone, np.random.default_rng(seed)) for drone in DRONES for seed in SEEDS)


def false(psi: Psi) -> None:
    row(["An outcome", "Logs", "A false claim", "A false difference"])
    tests = [in_order, sorted_and_renumbered, named_like_an_id, in_two_files]
    for test in [*tests, beside_a_checkpoint_that_feels, kept_from_two_checkpoints]:
        found = list(logs(test, psi))
        row([test.__name__.replace("_", " "), len(found), *np.sum(found, axis=0)])


def price(psi: Psi) -> None:
    """Two real agents, of which the second has started to use a light, under a name that says nothing."""
    row(["The light's weight", "Options", "Claimed", "Differs"])
    for light in (0.05, 0.1, 0.2, 0.4):
        counts = np.zeros((2, 2), dtype=int)
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            pair = [agent.log(random) for agent in (PLAIN, replace(PLAIN, light=light))]
            names = ["episode", "position", "speed", "light", "wind", "action"]
            table = joined(*(dict(zip(names, log.T, strict=True)) for log in pair))
            table["kind"] = table.pop("checkpoint")
            for at, options in enumerate([[], ["--exogenous"]]):
                report = psi.identify(psi.write_table(table), "--by", "kind", *options)
                counts[at] += [report["agents"]["1"]["units"][2]["verdict"] == "used", "light" in differing(report)]
        for name, found in zip(["none", "--exogenous"], counts, strict=True):
            row([light, name, *(f"{count} of {len(SEEDS)}" for count in found)])


if __name__ == "__main__":
    main(__doc__, [false, price])
