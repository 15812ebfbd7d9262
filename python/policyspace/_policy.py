"""A fitted policy, from a result or from a file."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import is_frame
from ._native import Fitted

Array = NDArray[np.float64]


class FittedPolicy:
    """A policy of any family. It can be pickled.

    Attributes:
        family: `boltzmann`, `gaussian` or `neural`.
        features: The columns that `predict` takes: all the log's features, whether used or not.
        per_action_features: Those that have a value for each action.
        actions: The columns that `predict` gives.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self.family: str = fitted.family()
        self.features: list[str] = fitted.features()
        self.per_action_features: list[str] = fitted.per_action_features()
        self.actions: list[str] = fitted.actions()

    def __repr__(self) -> str:
        return f"<{self.family} policy from {len(self.features)} features to {len(self.actions)} actions>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `psi imitate` would: npz, or HDF5 if the name ends in .h5 or .hdf5."""
        self._fitted.save(path)

    def predict(self, x: Any = None, *, mask: Any = None, per_action: Any = None) -> Array:
        """Probabilities as rows × actions, or means as rows × dimensions.

        Args:
            x: An array of rows × `features`, or a frame or dict that holds them by name. One row may be a vector.
            mask: Which actions are on offer, as rows × actions. Without it, all are.
            per_action: An array of rows × actions × `per_action_features`, or a dict as for `identify`.
        """
        states = self._table(x, self.features, "x", axes=1)
        offers = self._table(per_action, self.per_action_features, "per_action", axes=2)
        flags = np.asarray([] if mask is None else mask)
        if not np.isin(flags, (0, 1)).all():
            raise ValueError("mask must be 1 for an action on offer, and 0 for any other")
        if mask is not None and flags.shape[-1:] != (len(self.actions),):
            raise ValueError(f"mask must have a column for each of the {len(self.actions)} actions")
        predicted = self._fitted.predict(states, offers, flags.astype(np.uint8).tobytes())
        return np.frombuffer(predicted, np.float64).reshape(-1, len(self.actions))

    def _table(self, given: Any, names: list[str], role: str, axes: int) -> Array:
        """Flatten `given`, with the named features on the last axis, after `axes` others."""
        if not names:
            return np.zeros(0)
        if given is None:
            raise ValueError(f"{role} must hold {', '.join(names)}")
        if hasattr(given, "to_dict") and getattr(given, "ndim", 0) == 1 and names[0] in given:
            # One row of a pandas frame.
            given = given.to_dict()
        is_named = isinstance(given, Mapping) or is_frame(given) or hasattr(given, "__arrow_c_stream__")
        if is_named:
            columns = [_named(given, name, axes) for name in names]
        else:
            array = np.asarray(given)
            if len(names) == 1 and array.ndim <= axes:
                array = array[..., None]
            if not axes <= array.ndim <= axes + 1 or array.shape[-1] != len(names):
                raise ValueError(f"{role} has the shape {array.shape}, and needs the columns {', '.join(names)}")
            columns = list(np.moveaxis(array, -1, 0))
        if axes == 2 and any(column.shape[-1:] != (len(self.actions),) for column in columns):
            raise ValueError(f"{role} must have a column for each of the {len(self.actions)} actions")
        return np.stack([self._numbers(*pair) for pair in zip(names, columns, strict=True)], axis=-1).ravel()

    def _numbers(self, name: str, values: NDArray[Any]) -> Array:
        """Text becomes its position among the levels."""
        levels = self._fitted.levels(name)
        if levels is None or values.dtype.kind in "biuf" or all(map(_is_number, levels)):
            return np.asarray(values, dtype=np.float64)
        positions = {level: float(position) for position, level in enumerate(levels)}
        unknown = {value for value in values.flat if isinstance(value, str)} - positions.keys()
        if unknown and self._fitted.reads(name):
            raise ValueError(f"{name} is {str(min(unknown))!r}, which the log never had")
        return np.array([positions.get(str(value), np.nan) for value in values.flat]).reshape(values.shape)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _named(table: Any, name: str, axes: int) -> NDArray[Any]:
    """`name[3]` may be a column of an array, and in a file of version 1 `name=level` is one of a category."""
    keys = {str(key): key for key in getattr(table, "column_names", getattr(table, "columns", table))}
    if name in keys:
        return np.asarray(table[keys[name]])
    array, _, index = name.removesuffix("]").rpartition("[")
    if array in keys and index.isdigit():
        return np.asarray(list(table[keys[array]]))[..., int(index)]
    category, _, level = name.partition("=")
    if category in keys and axes == 1:
        values = np.asarray(table[keys[category]])
        return np.asarray(values == float(level) if values.dtype.kind in "biuf" else values.astype(str) == level)
    raise ValueError(f"{name} is missing; the policy takes all the features of its log")


def load_policy(path: str | os.PathLike[str]) -> FittedPolicy:
    """Read a file of `psi imitate`, of any version."""
    return FittedPolicy(Fitted.load(path))
