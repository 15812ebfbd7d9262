"""A model or a policy of Stable-Baselines3, or a recurrent one of its contrib package."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .pytorch import Module


class StableBaselines(Module):
    """It gives the probabilities of discrete actions where it has them, and otherwise its most likely action."""

    def __init__(self, model: Any) -> None:
        super().__init__(getattr(model, "policy", model))
        self.phrase = f"Stable-Baselines3's {type(model).__name__} on {self.device}"
        self.has_memory = hasattr(self.policy, "lstm_actor")
        is_discrete = type(self.policy.action_space).__name__ == "Discrete"
        self._has_probabilities = is_discrete and hasattr(self.policy, "get_distribution") and not self.has_memory
        self._state = None

    def reset(self) -> None:
        self._state = None

    def __call__(self, batch: Any) -> Any:
        spaces = getattr(self.policy.observation_space, "spaces", None)
        is_dict = spaces is not None and isinstance(batch, Mapping)
        observation = {key: batch[key] for key in spaces or ()} if is_dict else np.asarray(batch)
        if not self._has_probabilities:
            actions, self._state = self.policy.predict(observation, self._state, deterministic=True)
            return actions
        with self.torch.no_grad():
            return self.policy.get_distribution(self.policy.obs_to_tensor(observation)[0]).distribution.probs
