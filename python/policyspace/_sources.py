"""Converts a caller's arrays, frames, Arrow streams and episodes to what the engine takes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np

from ._columns import Column, Roles, columns, depth, first_present, is_frame, named_arrays
from ._images import Frames
from ._native import rows_are_episodes

# Vectors of one step are seldom longer, and episodes that all have one length seldom this short.
_LONGEST_STEP = 64


@dataclass
class Source:
    kind: Literal["columns", "table", "arrays", "episodes", "logs", "path"]
    columns: list[Column] = field(default_factory=list)
    # The capsule of an Arrow stream.
    stream: object = None
    # The columns that are a frame's index, the names of several logs, or a path.
    index: list[str] = field(default_factory=list)
    # Episodes, or whole logs.
    episodes: list["Source"] = field(default_factory=list)

    def add(self, role: str, given: list[Column]) -> list[Column]:
        """Adds the columns that were passed as `role`, and gives them under the names that they took."""
        known = {name: values for name, _, values, _ in self.columns}
        taken = []
        for name, kind, values, labels in given:
            if role == "episodes" and kind != "text" and np.isin(values, (0, 1)).all():
                # Under this name the engine tells flags from ids by their values.
                name = "episode marks"
            elif name != role and name in known and not _are_equal(known[name], values):
                name, labels = f"{role}/{name}", None
            taken.append((name, kind, values, labels))
        replaced = {name for name, *_ in chain(taken, given if role == "episodes" else [])}
        self.columns = [column for column in self.columns if column[0] not in replaced] + taken
        return taken


def _are_equal(one: Any, other: Any) -> bool:
    are_numbers = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return np.array_equal(one, other, equal_nan=are_numbers)


class Logs(dict[str, Any]):
    """A log for each agent, by name."""


def source(x: Any, roles: Roles) -> Source:
    if isinstance(x, Logs):
        each = [
            Source("path", index=[os.fspath(log)]) if isinstance(log, str | os.PathLike) else source(log, roles)
            for log in x.values()
        ]
        return Source("logs", index=list(x), episodes=each)
    if is_dataclass(x):
        return _episodes([x], roles)
    if (whole := _named_source(x, roles)) is not None:
        return whole
    if isinstance(x, Iterable) and not hasattr(x, "__array__"):
        items = iter(x)
        first = next(items, None)
        if first is None:
            raise ValueError("the log is empty")
        if isinstance(first, tuple) and any(np.ndim(part) > 1 for part in first) and not hasattr(first, "_asdict"):
            if not is_frame(first[-1]):
                raise ValueError('name the arrays of each episode, as in {"observations": x, "actions": a}')
            # A frame's groups come with their keys.
            return _episodes((group for _, group in chain([first], items)), roles)
        if _is_named(first):
            return _episodes(x if isinstance(x, list | tuple) else chain([first], items), roles)
        if not isinstance(x, Sequence):
            x = [first, *items]
    return Source("columns", list(columns("x", x, roles)))


def _is_stream(x: Any) -> bool:
    return hasattr(x, "__arrow_c_stream__") and not hasattr(x, "dtype")


def _is_named(x: Any) -> bool:
    has_fields = is_dataclass(x) or hasattr(x, "_asdict") and any(np.ndim(part) for part in x)
    return has_fields or isinstance(x, Mapping) or is_frame(x) or _is_stream(x)


def _named_source(x: Any, roles: Roles) -> Source | None:
    """Return None for a log that does not name its arrays."""
    if hasattr(x, "collect_schema") and hasattr(x, "collect"):
        x = x.collect()  # A lazy frame of polars.
    elif hasattr(x, "with_format") and hasattr(x, "num_rows"):
        x = x.with_format("arrow")[:]  # A HuggingFace dataset.
    elif is_dataclass(x):
        x = {member.name: getattr(x, member.name) for member in fields(x)}
    elif hasattr(x, "_asdict"):
        x = x._asdict()
    if is_frame(x):
        return _frame(x, roles)
    if _is_stream(x):
        return Source("table", stream=x.__arrow_c_stream__())
    return Source("arrays", list(named_arrays(x, roles))) if isinstance(x, Mapping) else None


def _frame(frame: Any, roles: Roles) -> Source:
    depths = [
        (str(name), depth(first_present(series)) if series.dtype == object else 0) for name, series in frame.items()
    ]
    if rows_are_episodes(depths):
        return _episodes(frame.to_dict("records"), roles)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    index = list(columns("x", frame.index.to_frame()[levels], roles)) if levels else []
    return Source("table", [*columns("x", frame, roles), *index], index=[name for name, *_ in index])


def _episodes(items: Iterable[Any], roles: Roles) -> Source:
    episodes = list(_each_episode(items, roles))
    if len(episodes) > 1 and _are_steps(episodes):
        raise ValueError(
            "each item holds only vectors of one size, as a step does, and not an episode. Gather the steps into "
            "a frame. If they are episodes, give the observations a second axis"
        )
    return Source("episodes", episodes=episodes)


def _each_episode(items: Iterable[Any], roles: Roles) -> Iterator[Source]:
    for number, item in enumerate(items):
        episode = _named_source(item, roles)
        if episode is None:
            raise ValueError(f"episode {number} is a {type(item).__name__}, not a dict of arrays")
        # A generator may write each episode into the same arrays.
        if not isinstance(items, list | tuple):
            episode.columns = [(name, kind, _copied(values), labels) for name, kind, values, labels in episode.columns]
        yield episode


def _copied(values: Any) -> Any:
    if isinstance(values, Frames):
        return Frames(_copied(values.images), values.shape)
    return values.copy() if isinstance(values, np.ndarray) else values


def _are_steps(episodes: list[Source]) -> bool:
    def shapes(episode: Source) -> list[tuple[int, ...]]:
        return [np.shape(values) for _, kind, values, _ in episode.columns if kind != "left out"]

    first = shapes(episodes[0])
    are_vectors = episodes[0].kind == "arrays" and all(len(shape) == 1 and shape[0] <= _LONGEST_STEP for shape in first)
    return are_vectors and all(shapes(episode) == first for episode in episodes)
