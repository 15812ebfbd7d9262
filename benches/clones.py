"""Compares the returns of two clones of a blinded agent that was logged with its previous action.

One clone may read every column, and the other only those that psi identifies. RECORDER is a script with the
zoo's `Agent` and `record`, and needs its simulators. This also needs the Python package, for `load_policy`.
"""

import argparse
import runpy
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np

import policyspace
from common import Array, Psi, row

EPISODES = 30
# As in the logs.
LONGEST = 300
# From a state and the previous action, to an action.
Actor = Callable[[Array, Array], Any]


def returns(environment: Any, act: Actor, action_width: int) -> Array:
    totals = np.zeros(EPISODES)
    for episode in range(EPISODES):
        state, _ = environment.reset(seed=10**6 + episode)
        previous = np.zeros(action_width)
        for _ in range(LONGEST):
            action = act(state, previous)
            state, reward, failed, timed_out, _ = environment.step(action)
            totals[episode] += reward
            previous = np.atleast_1d(action)
            if failed or timed_out:
                break
    return totals


def clone(path: Path) -> Actor:
    """It takes the mean of an amount, and draws a choice."""
    policy, random = policyspace.load_policy(path), np.random.default_rng(0)
    are_choices = all(action.isdigit() for action in policy.actions)

    def act(state: Array, previous: Array) -> Any:
        predicted = policy.predict(np.r_[state, previous])[0]
        return int(random.choice(policy.actions, p=predicted)) if are_choices else predicted

    return act


def compare(psi: Psi, recorder: dict[str, Any], agent: Path, seed: int, rows: int) -> None:
    log = psi.folder / "log.h5"
    recorder["record"](agent, log, seed=seed, rows=rows, last_action=True)
    environment = recorder["Agent"](agent, np.random.default_rng(seed)).env
    with h5py.File(log) as file:
        seen, action_width = len(file.attrs["true_features"]), file["actions"][0].size
    cells, out = [], psi.folder / "policy.npz"
    for options in (("--method", "ml", "--policy", "neural"), ()):
        fit = psi.run("imitate", log, "--out", out, *options)
        totals = returns(environment, clone(out), action_width)
        cells.append(f"{totals.mean():.0f} ± {totals.std(ddof=1) / np.sqrt(EPISODES):.0f}")
    row([agent.stem, seed, seen, len(fit["units"]), *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("psi", help="the program, built with --release")
    parser.add_argument("recorder")
    parser.add_argument("agents", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int, default=30_000)
    arguments = parser.parse_args()
    recorder = runpy.run_path(arguments.recorder)
    row(["Agent", "Seed", "Inputs seen", "Columns kept", "Return on all columns", "Return on those kept"])
    with TemporaryDirectory() as folder:
        for agent in arguments.agents:
            for seed in range(arguments.seeds):
                compare(Psi(arguments.psi, Path(folder)), recorder, agent, seed, arguments.rows)


if __name__ == "__main__":
    main()
