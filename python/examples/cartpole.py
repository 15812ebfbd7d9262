"""Does a CartPole agent see the cart's velocity? The usual environment cannot tell.

The cart starts at rest, so an agent that can see the velocity has no use for it. The probe makes the
cart start with a push, retrains the agent, and tests again. The agent never sees the position.
"""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import policyspace

Vector = NDArray[np.float64]
FEATURES = ["position", "velocity", "angle", "spin"]
SEEN = [2, 3, 1]
HORIZON = 120
ENVIRONMENT: Any = gymnasium.make("CartPole-v1").unwrapped


def start_state(omega: Vector, seed: int) -> Vector:
    """omega[0] is the greatest speed of the push."""
    spread = np.array([0.05, 0.05 + omega[0], 0.05, 0.05])
    return np.random.default_rng(seed).uniform(-spread, spread)


def rollout(weights: Vector, omega: Vector, seed: int) -> tuple[list[Vector], list[int], list[float]]:
    ENVIRONMENT.reset(seed=seed)
    state = ENVIRONMENT.state = start_state(omega, seed)
    observations, actions, rewards = [], [], []
    for chance in np.random.default_rng([seed, 1]).random(HORIZON):
        action = int(chance < 0.5 + 0.5 * math.tanh(0.5 * float(weights @ state)))
        observations.append(state)
        state, reward, fallen, _, _ = ENVIRONMENT.step(action)
        actions.append(action)
        rewards.append(reward)
        if fallen:
            break
    return observations, actions, rewards


def train(omega: Vector, seed: int) -> Vector:
    """Coordinate search that changes a weight only for a clear gain, so useless ones stay at zero."""

    def earned(weights: Vector) -> float:
        return float(np.mean([sum(rollout(weights, omega, seed + episode)[2]) for episode in range(12)]))

    weights = np.array([0.0, 0.0, 30.0, 6.0])
    best = earned(weights)
    for feature in SEEN * 2:
        for change in (-1.0, 1.0, 2.0):
            trial = weights.copy()
            trial[feature] += change * max(1.0, 0.3 * weights[feature])
            if (value := earned(trial)) > best + 2:
                weights, best = trial, value
    return weights


def main() -> policyspace.ProbeResult:
    return policyspace.probe(
        train, rollout, features=FEATURES, omega=[0.0], ranges=[(0.0, 2.0)], choices=2, episodes=40, rounds=2
    )


if __name__ == "__main__":
    print(main())
