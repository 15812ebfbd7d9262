"""Reads an indexable data set with a dict for each step, such as LeRobot's, which decodes its own frames."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._arguments import log_of
from ._images import Array, stacked, to_numpy
from ._logged import Logged, Sensor, nested
from ._options import flags, names

_ROOTS = ("observations", "obs", "observation")
_COUNTERS = ("index", "frame_index", "timestamp")
# Vectors of one step are seldom longer, and episodes seldom this short.
_LONGEST_STEP = 64
_CHANNELS = (1, 3, 4)
_TAKEN = ("observations", "features", "exclude", "actions", "episodes")
_REFUSED = ("shift", "every", "drop_missing")


def leaves(item: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested dicts, named as the datasets of a file are."""
    for key, value in item.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def is_dataset(x: Any) -> bool:
    """Whether each of its items is one step, and not an episode."""
    is_table = isinstance(x, Mapping | str) or any(
        hasattr(x, attribute) for attribute in ("shape", "columns", "num_rows")
    )
    if is_table or not (hasattr(x, "__getitem__") and hasattr(x, "__len__") and len(x)):
        return False
    if not isinstance(first := x[0], Mapping):
        return False
    shapes = {
        name: tuple(getattr(value, "shape", None) or np.shape(np.asarray(value, dtype=object)))
        for name, value in leaves(first)
    }
    arrays = [shape for shape in shapes.values() if shape]
    lengths = [shape[0] for shape in arrays]
    is_frame = (
        len(shape) == 3
        and min(shape[1], max(shape[0], shape[2])) > 4
        and (shape[0] in _CHANNELS or shape[2] in _CHANNELS)
        for shape in arrays
    )
    are_vectors = all(len(shape) == 1 and shape[0] <= _LONGEST_STEP for shape in arrays)
    return (
        any(shapes.get(counter) == () for counter in _COUNTERS)
        or are_vectors
        or any(is_frame)
        or max(lengths) > min(lengths) + 1
    )


def gathered(name: str, items: list[dict[str, Any]]) -> Array:
    if any(name not in item for item in items):
        raise ValueError(f"some steps of the data set lack {name}")
    values = stacked(name, [to_numpy(item[name]) for item in items])
    return values.astype(object) if values.dtype.kind in "UST" else values


def _named(option: str, typed: Any, known: list[str]) -> list[str]:
    found = {name: _native.matching(name, known) for name in names(typed)} if typed is not None else {}
    if missing := [name for name, places in found.items() if not places]:
        raise ValueError(f"`{option}`: the data set holds nothing called {missing[0]}. It holds {', '.join(known)}")
    return [known[place] for places in found.values() for place in places]


class Dataset:
    """The states of a data set of steps. It removes the options that choose its inputs and episodes from `options`."""

    def __init__(self, items: Any, options: dict[str, Any], needs_episodes: bool) -> None:
        if refused := [option for option in _REFUSED if options.get(option)]:
            raise ValueError(f"`{refused[0]}` does not apply to a data set of steps")
        typed = {option: options.pop(option, None) for option in _TAKEN}
        episodes = typed.pop("episodes")
        self._items = items
        first = dict(leaves(items[0]))
        known = list(first)
        named = {option: _named(option, value, known) for option, value in typed.items()}
        marks = _named("episodes", episodes, known) if isinstance(episodes, str) else []
        chosen = named["observations"] + named["features"]
        root = next((root for root in _ROOTS if any(name.startswith(f"{root}/") for name in known)), None)
        reasons = {name: _native.reason_to_withhold(name, known) for name in known}
        reasons |= {
            name: "not an observation"
            for name in known
            if root and not name.startswith(f"{root}/") and not reasons[name]
        }
        reasons |= {name: None if name in chosen else "not selected" for name in known if chosen}
        reasons |= dict.fromkeys(named["exclude"] + named["actions"] + marks, "not selected")
        self.sensors = [self._sensor(name, gathered(name, [first])) for name in known if not reasons[name]]
        if not self.sensors:
            raise ValueError(
                f"no inputs are left: name them with `observations`. The data set holds {', '.join(known)}"
            )
        uses = Counter(label for sensor in self.sensors for label in sensor.labels)
        for sensor in self.sensors:
            sensor.labels = [
                label if uses[label] == 1 or label == sensor.name else f"{sensor.name}/{label}"
                for label in sensor.labels
            ]
        given = [sensor.name for sensor in self.sensors]
        self._root = next((root for root in _ROOTS if all(name.split("/")[0] == root for name in given)), None)

        marks += [name for name in known if _native.holds_episode_ids(name)]
        if isinstance(episodes, str) or episodes is None and marks:
            episodes = self._column(marks[0], needs_episodes or episodes is not None)
        # The engine sorts numbered rows into episodes, as it does those of any log.
        reading = {"episodes": episodes}
        _, held = log_of(np.arange(1.0, len(items) + 1), reading, None, reads_images=False)
        numbered = Logged(_native.open_observations([], held, flags(reading)))
        self._positions = numbered.positions
        self.about: dict[str, Any] = numbered.about | {
            "layout": type(items).__name__,
            "inputs": [sensor.describe() for sensor in self.sensors],
            "extremes": [None] * sum(len(sensor.labels) for sensor in self.sensors),
            "left_out": [{"name": name, "reason": reason} for name, reason in reasons.items() if reason],
        }

    def _column(self, name: str, is_needed: bool) -> Any:
        """Read one column if that is cheap or needed. A pass through a lazy data set would decode every frame."""
        table = getattr(self._items, "hf_dataset", None)
        if table is not None:
            return np.asarray(table.with_format("arrow")[name])
        if is_needed or isinstance(self._items, list | tuple):
            return np.array([to_numpy(dict(leaves(self._items[row]))[name]).item() for row in range(len(self._items))])
        return None

    def _sensor(self, name: str, values: Array) -> Sensor:
        if _native.reason_to_leave_out(values.shape) == "images":
            return Sensor(name, [name], [], "image", [None])
        labels = [f"{name}[{index}]" for index in range(values.size)] if values.ndim > 1 else [name]
        # LeRobot names the columns, in a list or in a dict of lists.
        described = getattr(getattr(self._items, "meta", None), "features", {}).get(name, {}).get("names") or []
        declared = (
            [label for part in described.values() for label in part] if isinstance(described, Mapping) else described
        )
        if values.ndim == 2 and len(set(declared)) == len(declared) == len(labels):
            labels = list(declared)
        return Sensor(
            name, labels, list(values.shape[1:]), "text" if values.dtype == object else "real", [None] * len(labels)
        )

    def read(self, steps: Array) -> list[Array]:
        rows, places = np.unique(self._positions[steps], return_inverse=True)
        items = [dict(leaves(self._items[row])) for row in rows.tolist()]
        return [gathered(sensor.name, [items[place] for place in places]) for sensor in self.sensors]

    def batch(self, arrays: list[Array]) -> Any:
        return nested({sensor.name: array for sensor, array in zip(self.sensors, arrays, strict=True)}, self._root)
