"""A policy that is a plain function."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def _generators() -> list[Any]:
    """Return PyTorch's default generator on each device that is in use."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    return [torch.default_generator, *(torch.cuda.default_generators if torch.cuda.is_initialized() else ())]


class Adapter:
    """Calls a policy on a batch of numpy arrays, shaped as the log's are."""

    phrase = "a function"
    device = "cpu"
    path: str | None = None

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.has_memory: bool = callable(getattr(policy, "reset", None))

    def prepare(self, batch: Any) -> None:
        """Sees what the log holds, before the first call."""

    def __call__(self, batch: Any) -> Any:
        return self.policy(batch)

    def reset(self) -> None:
        self.policy.reset()

    def restart(self, seed: int) -> None:
        """Noise that starts from one seed is the same for a state and for its swap, and so cancels."""
        np.random.seed(seed % 2**32)
        for generator in _generators():
            generator.manual_seed(seed)
        if self.has_memory:
            self.reset()

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Restore the global random generators afterwards, since an audit seeds them."""
        state, states = np.random.get_state(), [(generator, generator.get_state()) for generator in _generators()]
        try:
            yield
        finally:
            np.random.set_state(state)
            for generator, saved in states:
                generator.set_state(saved)
