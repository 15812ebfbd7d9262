"""Writes drone.h5: a deep agent that has learned to hover over a pad from its position and speed alone.

The log also holds the wind, the battery and the last commands, none of which reach the network.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

NAMES = ["offset", "height", "drift", "climb", "wind", "battery", "last_tilt", "last_thrust"]
SEEN = 4
# Two hidden layers of 32, each with a row of biases.
SHAPES = [(SEEN + 1, 32), (33, 32), (33, 2)]
STEPS, TIME_STEP = 60, 0.1
NOISE = 0.15
HOVER_HEIGHT = 1.0


def network(layers: list[Array], x: Array) -> Array:
    """Layers may have a leading axis, for many networks at once."""
    for depth, layer in enumerate(layers):
        x = (np.tanh(x) if depth else x) @ layer[..., :-1, :] + layer[..., -1:, :]
    return x


def fly(policy: Callable[[Array], Array], episodes: int, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Each step's features and commands."""
    position = random.uniform([-3, 0.3], [3, 4], (episodes, 2))
    speed = random.normal(size=(episodes, 2))
    wind = random.normal(size=(episodes, 1))
    battery = random.uniform(0.6, 1, (episodes, 1))
    command = np.zeros((episodes, 2))
    for _ in range(STEPS):
        features = np.concatenate(
            [broadcast(values, speed) for values in (position, speed, wind, battery, command)], -1
        )
        command = np.tanh(policy(features[..., :SEEN]) + NOISE * random.normal(size=(episodes, 2)))
        yield features, command
        tilt, lift = 0.8 * command[..., :1], (1 + command[..., 1:]) * (2 + 2 * battery)
        push = np.concatenate([lift * np.sin(tilt) + 0.6 * wind, lift * np.cos(tilt) - 3.5], -1)
        speed = speed + TIME_STEP * (push + 1.5 * random.normal(size=(episodes, 2)))
        position = position + TIME_STEP * speed
        wind = 0.95 * wind + 0.3 * random.normal(size=(episodes, 1))
        battery = battery - 0.001 * lift


def broadcast(columns: Array, like: Array) -> Array:
    return np.broadcast_to(columns, (*like.shape[:-1], columns.shape[-1]))


def train(random: np.random.Generator) -> list[Array]:
    """By evolution strategies, with mirrored trials."""
    layers = [random.normal(size=shape) / np.sqrt(shape[0]) for shape in SHAPES]
    for _ in range(200):
        halves = [random.normal(size=(40, *shape)) for shape in SHAPES]
        nudges = [np.concatenate([half, -half]) for half in halves]
        trials = [layer + 0.05 * nudge for layer, nudge in zip(layers, nudges, strict=True)]
        flight = list(fly(partial(network, trials), 8, random))[1:]
        cost = sum(np.hypot(x[..., 0], x[..., 1] - HOVER_HEIGHT).mean(axis=1) for x, _ in flight)
        ranks = np.argsort(np.argsort(cost)) / 79 - 0.5
        layers = [layer - 0.002 * np.tensordot(ranks, nudge, 1) for layer, nudge in zip(layers, nudges, strict=True)]
    return layers


def main() -> None:
    random = np.random.default_rng(1)
    layers = train(random)
    steps = zip(*fly(partial(network, layers), 80, random), strict=True)
    features, commands = (np.concatenate(np.stack(values, axis=1)) for values in steps)
    with h5py.File(Path(__file__).with_name("drone.h5"), "w") as file:
        file.create_dataset("observations", data=features, dtype="f4", compression="gzip", shuffle=True)
        file["observations"].attrs["feature_names"] = NAMES
        file.create_dataset("actions", data=commands, dtype="f4", compression="gzip", shuffle=True)
        file["timeouts"] = np.arange(1, len(commands) + 1) % STEPS == 0
        file.attrs["true_features"] = np.arange(SEEN)


if __name__ == "__main__":
    main()
