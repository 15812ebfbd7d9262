"""A LeRobot policy, between its processors."""

from collections.abc import Callable
from typing import Any

from .pytorch import Module

Processor = Callable[[Any], Any]


class LeRobot(Module):
    """A policy that reads a single step returns the whole chunk that it would play.

    Any other is replayed through episodes.
    """

    def __init__(self, policy: Any, preprocessor: Processor | None, postprocessor: Processor | None) -> None:
        super().__init__(policy)
        config = getattr(policy, "config", None)
        # Since version 0.4 the statistics lie outside the policy, which would then meet unscaled states.
        if (
            preprocessor is None
            and hasattr(config, "normalization_mapping")
            and not hasattr(policy, "normalize_inputs")
        ):
            raise ValueError(
                "this LeRobot policy needs its processors: pass `preprocessor` and `postprocessor`, as "
                "lerobot.policies.factory.make_pre_post_processors(policy.config, checkpoint) gives them"
            )
        self.phrase = f"LeRobot's {type(policy).__name__} on {self.device}"
        self._before = preprocessor or (lambda batch: batch)
        self._after = postprocessor or (lambda action: action)
        self._is_chunked = getattr(config, "n_obs_steps", None) == 1
        self._chunk: int = getattr(config, "n_action_steps", 1)
        self.has_memory = self.has_memory and not self._is_chunked

    def _as_in_training(self, values: Any) -> Any:
        """Convert frames read from a file, which are bytes with their channels last, to what training gave."""
        if getattr(values, "dtype", None) == self.torch.uint8 and values.ndim == 4:
            return (values.permute(0, 3, 1, 2) if values.shape[-1] < values.shape[1] else values) / 255
        return values

    def __call__(self, batch: Any) -> Any:
        with self.torch.no_grad():
            given = self._before({key: self._as_in_training(values) for key, values in self.tensors(batch).items()})
            if not self._is_chunked:
                return self._after(self.policy.select_action(given))
            self.policy.reset()
            return self.torch.stack(
                [self._after(self.policy.select_action(dict(given))) for _ in range(self._chunk)], dim=1
            )
