"""Gives the states of a log that the engine reads, in the shapes that a policy takes."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from ._images import Array, unpacked
from ._native import Images, Observations

# A log with no more numbers than this beside its images stays in memory.
_MOST_HELD = 1 << 24
_VALUES_AT_ONCE = 1 << 20
_LARGEST_EXACT = 2**53

Form = Literal["array", "dict", "frame"]


@dataclass
class Sensor:
    """One array of observations. src/data/log/sensors.rs describes its fields."""

    name: str
    labels: list[str]
    axes: list[int]
    kind: str
    levels: list[list[Any] | None]
    dtype: Any = np.float64

    def describe(self) -> dict[str, Any]:
        """Return the fields of `Input`, in src/audit/subject.rs."""
        return {"name": self.name, "labels": self.labels, "is_image": self.kind == "image"}

    def array(self, values: Array, images: Images) -> Array:
        """Restore the array from the engine's numbers, which have a column for each label."""
        if self.kind == "image":
            return unpacked(self.name, *images.read(self.name, values[:, 0].astype(np.int64).tolist()))
        if any(self.levels):
            codes = zip(values.T, self.levels, strict=True)
            values = np.stack(
                [
                    column if levels is None else np.array(levels, object)[column.astype(int)]
                    for column, levels in codes
                ],
                1,
            )
            values = values if self.kind == "text" else values.astype(np.float64)
        axes = self.axes if math.prod(self.axes) == len(self.labels) else [len(self.labels)]
        return values.astype(object if self.kind == "text" else self.dtype).reshape(-1, *axes)


class States(Protocol):
    """Steps are numbered episode after episode."""

    sensors: list[Sensor]
    # These are the fields of `Setup`, in src/audit/subject.rs, that describe the log.
    about: dict[str, Any]

    def read(self, steps: Array) -> list[Array]:
        """Return a new array for each sensor."""

    def batch(self, arrays: list[Array]) -> Any:
        """Arrange the sensors' arrays as the policy takes them."""


def nested(named: Mapping[str, Any], root: str | None) -> Any:
    """Turn names with slashes into nested dicts, below the group `root`."""
    if root is not None and root in named:
        return named[root]
    tree: dict[str, Any] = {}
    for name, values in named.items():
        *groups, leaf = name.removeprefix(f"{root}/" if root else "").split("/")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[leaf] = values
    return tree


class Logged:
    """`form`, `dtypes` and a frame's `columns` say how the caller held the log, where that is known."""

    def __init__(
        self,
        reader: Observations,
        form: Form | None = None,
        dtypes: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> None:
        self._reader, self._images, self._columns = reader, reader.images(), columns or {}
        described = json.loads(reader.describe())
        sensors = [Sensor(**fields) for fields in described["sensors"]]
        self._root: str | None = described["root"]
        self._width = sum(len(sensor.labels) for sensor in sensors)
        self.about: dict[str, Any] = {name: described[name] for name in ("has_episodes", "paths", "layout", "left_out")}
        self.about["inputs"] = [sensor.describe() for sensor in sensors]
        is_image = np.repeat([sensor.kind == "image" for sensor in sensors], [len(sensor.labels) for sensor in sensors])
        are_singles = self._scan(described["rows"], is_image)
        for sensor, sizes in zip(sensors, self._split(self._sizes, sensors), strict=True):
            if sensor.kind == "integer" and sizes.max() >= _LARGEST_EXACT:
                raise ValueError(
                    f"{sensor.name} holds whole numbers beyond 2^53, which would reach the policy rounded. Split them "
                    "into smaller ones, or exclude it"
                )
        for sensor, singles in zip(sensors, self._split(are_singles, sensors), strict=True):
            usual = np.int64 if sensor.kind == "integer" else np.float32 if singles.all() else np.float64
            sensor.dtype = (dtypes or {}).get(sensor.name, usual)
            if hasattr(sensor.dtype, "categories"):
                values = {str(category): category for category in sensor.dtype.categories}
                sensor.levels = [[values.get(level, level) for level in levels or []] for levels in sensor.levels]
        are_columns = all(not sensor.axes and sensor.kind in ("real", "integer") for sensor in sensors)
        is_matrix = are_columns and described["is_table"] and self._root is None if form is None else form == "array"
        if is_matrix and (len(sensors) > 1 or form is None):
            labels = [label for sensor in sensors for label in sensor.labels]
            levels = [levels for sensor in sensors for levels in sensor.levels]
            reals = [sensor.dtype for sensor in sensors if sensor.kind == "real"]
            dtype = (dtypes or {}).get("x", np.result_type(*reals or [np.int64]))
            sensors = [Sensor("x", labels, [len(labels)], "real", levels, dtype)]
        self.sensors = sensors
        self._form = "array" if is_matrix else form

    @staticmethod
    def _split(columns: Array, sensors: list[Sensor]) -> list[Array]:
        return np.split(columns, np.cumsum([len(sensor.labels) for sensor in sensors[:-1]], dtype=int), axis=-1)

    def _rows(self, rows: Array) -> Array:
        return np.frombuffer(self._reader.read(rows.astype(np.uintp))).reshape(-1, 2 + self._width)

    def _scan(self, rows: int, is_image: Array) -> Array:
        """Find the steps, their episodes and each feature's extremes in one pass.

        Returns which features fit float32.
        """
        marks, held = [], []
        are_singles = np.ones(self._width, bool)
        # These track the minima of the values and of their negatives, and the steps at which they occur.
        least, places, seen = np.full((2, self._width), np.inf), np.zeros((2, self._width), int), 0
        at_once = max(_VALUES_AT_ONCE // self._width, 1)
        for start in range(0, rows, at_once):
            block = self._rows(np.arange(start, min(start + at_once, rows)))
            values = block[:, 2:]
            if not len(block):
                continue
            found = np.stack([values.min(axis=0), -values.max(axis=0)])
            places = np.where(found < least, seen + np.stack([values.argmin(axis=0), values.argmax(axis=0)]), places)
            least, seen = np.minimum(least, found), seen + len(block)
            with np.errstate(over="ignore"):
                are_singles &= (values.astype(np.float32) == values).all(axis=0)
            marks.append(block[:, :2].astype(np.min_scalar_type(max(rows, int(block[:, 1].max())))))
            held += [values] if rows * self._width <= _MOST_HELD else []
        self._sizes = -least.min(axis=0)
        positions, episodes = np.concatenate(marks or [np.zeros((0, 2), int)]).T
        order = np.argsort(episodes, kind="stable")
        self.positions: Array = positions[order]
        self._held = np.concatenate(held)[order] if held else None
        steps = np.argsort(order)[places.T].tolist() if seen else places.T.tolist()
        self.about["extremes"] = [None if image else pair for pair, image in zip(steps, is_image, strict=True)]
        self.about["lengths"] = np.unique(episodes, return_counts=True)[1].tolist()
        return are_singles

    def read(self, steps: Array) -> list[Array]:
        if self._held is None:
            rows, places = np.unique(self.positions[steps], return_inverse=True)
            values = self._rows(rows)[places, 2:]
        else:
            values = self._held[steps]
        return [
            sensor.array(columns, self._images)
            for sensor, columns in zip(self.sensors, self._split(values, self.sensors), strict=True)
        ]

    def batch(self, arrays: list[Array]) -> Any:
        if self._form == "array":
            return arrays[0]
        named = {sensor.name: array for sensor, array in zip(self.sensors, arrays, strict=True)}
        if self._form == "frame" and self._root is None and all(array.ndim == 1 for array in arrays):
            import pandas

            categories = {sensor.name: sensor.dtype for sensor in self.sensors if hasattr(sensor.dtype, "categories")}
            frame = pandas.DataFrame(named)
            return (frame.astype(categories) if categories else frame).rename(columns=self._columns)
        return nested(named, self._root)
