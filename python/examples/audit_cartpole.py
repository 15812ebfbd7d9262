"""Trains a Stable-Baselines3 agent on CartPole, and asks it which inputs it reads.

Its observation gains two inputs. A mask hides `hidden` from the network, and `noise` is visible but of no use.
Training leaves small weights on `noise`, so the agent does read it, and `min_effect` sets that apart.
"""

from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor

import policyspace

FEATURES = ["position", "velocity", "angle", "spin", "noise", "hidden"]
RANDOM = np.random.default_rng(0)


class Masked(FlattenExtractor):
    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations * torch.tensor([name != "hidden" for name in FEATURES])


def environment() -> Any:
    """`hidden` is a copy of the angle, so no log could tell which of the two the agent reads."""
    space = gymnasium.spaces.Box(-np.inf, np.inf, (len(FEATURES),))

    def observe(state: Any) -> Any:
        return np.append(state, [0.05 * RANDOM.normal(), state[2]]).astype(np.float32)

    return gymnasium.wrappers.TransformObservation(gymnasium.make("CartPole-v1"), observe, space)


def main() -> policyspace.Result:
    world = environment()
    model = PPO("MlpPolicy", world, policy_kwargs={"features_extractor_class": Masked}, seed=0, device="cpu")
    model.learn(10_000)

    states, episodes = [], []
    for episode in range(20):
        state, is_over = world.reset(seed=episode)[0], False
        while not is_over:
            states.append(state)
            episodes.append(episode)
            state, _, has_fallen, is_late, _ = world.step(model.predict(state)[0])
            is_over = has_fallen or is_late

    return policyspace.audit(
        model, np.array(states), episodes, feature_names=FEATURES, forbid=["hidden"], min_effect=0.02
    )


if __name__ == "__main__":
    print(main())
