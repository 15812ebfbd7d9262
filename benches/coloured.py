"""Closed-loop logs drawn at random, in which the agent's noise persists and the decoys record what it has moved."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from common import Array
from plants import Columns, Steps, rollout, wander

LENGTH = 120
LAGS = np.arange(40)
FILTERS = [
    0.6**LAGS,
    0.9**LAGS,
    1.0 * (LAGS < 6),
    (LAGS + 0.4) ** -0.5,
    0.9**LAGS * np.sin(0.45 * (LAGS + 1)),
    0.98**LAGS * np.cos(0.35 * LAGS),
]
CURVES: list[Callable[[Array], Array]] = [lambda x: x, lambda x: x, lambda x: np.tanh(2 * x)]
# The last three are choices between two, three and seven levels.
COMMANDS: list[Callable[[Array], Array]] = [
    lambda u: u,
    lambda u: np.clip(u, -1, 1),
    lambda u: np.tanh(u),
    lambda u: np.where(u > 0, 1, -1),
    lambda u: np.clip(np.round(u), -1, 1).astype(int),
    lambda u: np.clip(np.round(2 * u), -3, 3).astype(int),
]


def coloured_noise(random: Generator) -> Columns:
    """A random command, curve and plant, under noise of a random spectrum"""
    weights = FILTERS[random.integers(len(FILTERS))]
    curve, command = CURVES[random.integers(len(CURVES))], COMMANDS[random.integers(len(COMMANDS))]
    size, white = random.uniform(0.4, 1), random.choice([0, 0.2, 0.6])
    inertia, shock, jitter = random.choice([0, 0.6]), random.choice([0.1, 0.3]), random.choice([0, 0.02, 0.1])
    delay, shown = random.integers(1, 6), random.permutation(4)[: random.integers(1, 5)]

    def play(random: Generator, n: int) -> Steps:
        x, goal, speed, effort, sensor = random.normal(size=(5, n))
        draws, earlier = random.normal(size=(len(LAGS), n)), [x] * delay
        while True:
            draws = np.vstack([random.normal(size=n), draws[:-1]])
            noise = weights @ draws / np.linalg.norm(weights) + white * random.normal(size=n)
            action = command(0.6 * goal - curve(x) + size * noise)
            decoys = {"speed": speed, "effort": effort, "sensor": sensor, "late": earlier[0]}
            named = [(f"unused_{name}", values + jitter * random.normal(size=n)) for name, values in decoys.items()]
            yield {"used_x": x, "used_goal": goal, **dict(named[index] for index in shown), "action": action}
            force = action / np.abs(command(np.array(1.5)))
            earlier, sensor, effort = [*earlier[1:], x], 0.7 * sensor + 0.3 * x, 0.9 * effort + 0.2 * force
            speed = inertia * speed + 0.25 * force + shock * random.normal(size=n)
            x, goal = 0.95 * x + (1 - inertia) * speed, wander(random, goal, 0.9)

    return rollout(int(random.choice([10, 30, 100])), LENGTH)(play)(random)
