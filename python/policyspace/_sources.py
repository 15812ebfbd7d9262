"""What a caller holds, as the engine takes it: arrays, frames, Arrow streams and episodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import numpy as np

from ._columns import Column, IsLabel, columns, is_frame, named_arrays

_REWARDS = {"reward", "rewards", "rew", "rews"}


@dataclass
class Source:
    kind: Literal["columns", "table", "arrays", "episodes"]
    columns: list[Column] = field(default_factory=list)
    # The capsule of an Arrow stream.
    stream: object = None
    episodes: list[list[Column]] = field(default_factory=list)

    def add(self, given: list[Column]) -> None:
        """Columns that were passed by themselves replace those of their names."""
        replaced = {name for name, *_ in given}
        self.columns = [column for column in self.columns if column[0] not in replaced] + given


def source(x: Any, is_label: IsLabel) -> Source:
    if is_frame(x):
        return Source("table", list(columns("x", x, is_label)))
    if hasattr(x, "__arrow_c_stream__") and not hasattr(x, "dtype"):
        return Source("table", stream=x.__arrow_c_stream__())
    if isinstance(x, Mapping):
        return Source("arrays", list(named_arrays(x, is_label)))
    if isinstance(x, Iterable) and not hasattr(x, "__array__"):
        items = iter(x)
        first = next(items, None)
        if first is None:
            raise ValueError("the log is empty")
        if _members(first) is not None:
            episodes = [_episode(number, episode, is_label) for number, episode in enumerate(chain([first], items))]
            return Source("episodes", episodes=episodes)
        if not isinstance(x, Sequence):
            x = [first, *items]
    return Source("columns", list(columns("x", x, is_label)))


def _members(episode: Any) -> Mapping[Any, Any] | None:
    """Of a dict, a frame, or an object such as Minari's and imitation's episodes."""
    if isinstance(episode, Mapping):
        return episode
    if is_frame(episode):
        return dict(episode.items())
    if hasattr(episode, "__dataclass_fields__"):
        return {name: getattr(episode, name) for name in episode.__dataclass_fields__}
    return None


def _episode(number: int, episode: Any, is_label: IsLabel) -> list[Column]:
    members = _members(episode)
    if members is None:
        raise TypeError(f"episode {number} is a {type(episode).__name__}, not a dict of arrays")
    if any(name in _REWARDS and np.isscalar(values) for name, values in members.items()):
        raise ValueError(f"item {number} has a single reward, as a step has; gather the steps into a frame")
    # A generator may write each episode into the same arrays.
    return [
        (name, kind, values.copy() if isinstance(values, np.ndarray) else values, labels)
        for name, kind, values, labels in named_arrays(members, is_label)
    ]
