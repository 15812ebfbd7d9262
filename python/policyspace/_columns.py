"""Converts arrays, series and frames to the engine's columns. Contiguous float32 and float64 are not copied."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np

from ._images import Frames, is_picture, to_numpy
from ._native import holds_episode_ids, reason_to_leave_out

# A name; "real", "integer", "text", "images" or "left out"; the values or the reason; and any names for its columns.
Column = tuple[str, str, Any, list[str] | None]

_LONGEST_WORD = 64
_ACTIONS = ("actions", "action", "acts", "act")


@dataclass(frozen=True)
class Roles:
    """The names, in lower case, of the columns that the options give a use."""

    labels: set[str]
    per_action: set[str]
    reads_images: bool = False

    def is_label(self, name: str) -> bool:
        """Whether its values only need telling apart, whatever their type."""
        return name.lower() in self.labels or holds_episode_ids(name)

    def unusable(self, name: str, reason: str, values: Any) -> Column:
        """Leave out an array that is no table, unless it holds images and those are wanted."""
        if not (self.reads_images and reason.startswith("images")):
            return name, "left out", reason, None
        # A view of a tensor is far quicker to index than the tensor.
        is_view = str(getattr(values, "device", "")) == "cpu" and hasattr(values, "detach")
        rows = to_numpy(values) if is_view else getattr(values, "iloc", values)
        shape = getattr(values, "shape", ())
        return (
            name,
            "images",
            Frames(rows, shape if len(shape) > 1 else (len(values), *getattr(rows[0], "shape", ()))),
            None,
        )

    def reason_to_leave_out(self, name: str, shape: Sequence[int]) -> str | None:
        """Features for each action may be as many as the pixels of a picture."""
        return None if name.lower() in self.per_action else reason_to_leave_out(shape)


def depth(cell: Any) -> int:
    """Return how many lists deep a cell's values lie."""
    is_list = isinstance(cell, list | tuple) or isinstance(cell, np.ndarray) and cell.ndim > 0
    return 1 + depth(cell[0]) if is_list and len(cell) else 0


def is_frame(values: Any) -> bool:
    return hasattr(values, "columns") and hasattr(values, "items")


def check_order(named: Mapping[Any, Any]) -> None:
    """Rows are paired by position, and pandas pairs them by label. Where the two differ, either may be meant."""
    indexes = [
        (name, values.index) for name, values in named.items() if hasattr(getattr(values, "index", None), "equals")
    ]
    for (first, one), (name, other) in pairwise(indexes):
        if len(one) == len(other) and not one.equals(other) and one.isin(other).all() and other.isin(one).all():
            raise ValueError(
                f"the index of {name} is in another order than that of {first}. Pair the rows by label, with "
                ".reindex(), or by position, with .to_numpy()"
            )


def _is_gap(value: Any) -> bool:
    # pandas' NA will not say whether it equals itself.
    return value is None or (value != value) is not False and str(value) in ("nan", "NaT", "<NA>")


def _text(cell: Any) -> str:
    return cell.decode() if isinstance(cell, bytes) and _is_word(cell) else str(cell)


def _is_word(cell: bytes) -> bool:
    return len(cell) <= _LONGEST_WORD and "\ufffd" not in cell.decode(errors="replace")


def _objects(name: str, values: Any) -> Column:
    cells = [None if _is_gap(value) else value for value in values]
    present = [cell for cell in cells if cell is not None]
    numbers = sum(isinstance(cell, Number | np.bool_) for cell in present)
    if numbers == 0:
        return name, "text", [None if cell is None else _text(cell) for cell in cells], None
    if numbers < len(present):
        row = next(row for row, cell in enumerate(cells) if not isinstance(cell, Number | np.bool_ | None))
        raise ValueError(f"{name} mixes numbers with other values, such as {cells[row]!r} in row {row}")
    whole = all(isinstance(cell, int | np.integer | np.bool_) for cell in present)
    return name, "integer" if whole else "real", np.array(cells, dtype=np.float64), None


def first_present(values: Any) -> Any:
    return next((value for value in values if depth(value) or not _is_gap(value)), None)


def _stacked(name: str, rows: Any) -> Any:
    """Stack rows that are arrays, with NaN for those that are missing."""
    if depth(first := first_present(rows)) > 1 and getattr(first, "dtype", None) == np.dtype(object):
        rows = [row if not depth(row) else _stacked(name, row) for row in rows]
    shape = np.shape(first_present(rows))
    filled = [np.full(shape, np.nan) if np.ndim(row) == 0 and _is_gap(row) else row for row in rows]
    for index, row in enumerate(filled):
        if np.shape(row) != shape:
            raise ValueError(f"row {index} of {name} has the shape {np.shape(row)}, and the first has {shape}")
    return np.stack(filled)


def column(name: str, values: Any, is_label: bool = False) -> Column:
    """Convert one array, which has one value or one vector per row."""
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "name", "") == "category" or is_label and getattr(dtype, "kind", "") in ("M", "m"):
        return name, "text", [None if _is_gap(value) else str(value) for value in values], None
    if np.ma.isMaskedArray(values):
        array = np.ma.filled(values.astype(np.float64), np.nan)
    else:
        array = np.asarray(values)
    if array.ndim == 0:
        raise ValueError(f"{name} must hold a value for each step")
    if array.dtype.kind == "O" and array.ndim == 1 and np.ndim(first_present(array)) > 0:
        array = _stacked(name, array)
    if array.dtype.kind in "OUST" and array.size == len(array):
        cells: Any = array.reshape(-1)
        return _objects(name, [cell.decode(errors="replace") for cell in cells] if array.dtype.kind == "S" else cells)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}; give numbers, or a data frame with a column for each category")
    # pandas turns whole numbers with gaps into floats on the way out.
    kind = "integer" if array.dtype.kind != "f" or getattr(dtype, "kind", "f") in "biu" else "real"
    if array.dtype.itemsize == 8 and array.dtype.kind in "iu" and array.size and np.abs(array).max() >= 2**53:
        if (is_label or name in _ACTIONS) and array.size == len(array):
            return name, "text", [str(value) for value in array.reshape(-1)], None
    held = np.float32 if array.dtype.itemsize <= 2 or array.dtype == np.float32 else np.float64
    labels = [f"{name}[0]"] if array.ndim > 1 and array.shape[1:] == (1,) else None
    return name, kind, np.require(array, held, ["C", "A"]), labels


def _reason_to_leave_out(name: str, values: Any, roles: Roles) -> str | None:
    """Apply the rules for such a column in a file."""
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if kind not in "OMm" or roles.is_label(name):
        return None
    first = first_present(values)
    if kind in "Mm" or isinstance(first, date | time | timedelta):
        return "dates or times"
    if first is None:
        return "it is empty" if len(values) else None
    if isinstance(first, bytes) and not _is_word(first) or is_picture(first):
        return "images or other data that is not numbers"
    if not depth(first):
        return None
    # pyarrow gives a nested list as an array of arrays.
    cell = np.array([*first])
    return roles.reason_to_leave_out(name, [1, *cell.shape]) if cell.dtype.kind in "biuf" else "lists of objects"


def _lists(name: str, values: Any) -> Column | None:
    """Convert a column of lists of text, or of ragged lists of whole numbers, such as choice sets."""
    if values.dtype.kind != "O" or name in _ACTIONS or depth(first_present(values)) != 1:
        return None
    item = next((cell[0] for cell in values if depth(cell) and len(cell)), None)
    is_ragged = isinstance(item, int | np.integer) and len({len(cell) for cell in values if depth(cell)}) > 1
    if not (is_ragged or isinstance(item, str)):
        return None
    joined = [",".join(map(str, cell)) if depth(cell) else None for cell in values]
    return name, "ragged" if is_ragged else "lists of text", joined, None


def _frame_column(name: str, values: Any, roles: Roles) -> Iterator[Column]:
    if not roles.is_label(name) and (lists := _lists(name, values)):
        yield lists
    elif reason := _reason_to_leave_out(name, values, roles):
        yield roles.unusable(name, reason, values)
    elif values.dtype.kind == "O" and isinstance(first := first_present(values), Mapping):
        for key in first:
            members = np.empty(len(values), dtype=object)
            members[:] = [cell.get(key) if isinstance(cell, Mapping) else None for cell in values]
            yield from _frame_column(f"{name}/{key}", members, roles)
    else:
        yield column(name, values, roles.is_label(name))


def _reason_for_list(name: str, values: Any, roles: Roles) -> str | None:
    """Say why an array, or a list of rows, is no table, without stacking it."""
    if not isinstance(values, list):
        return roles.reason_to_leave_out(name, values.shape) if hasattr(values, "shape") else None
    if values and is_picture(values[0]):
        return "images"
    return roles.reason_to_leave_out(name, [len(values), *getattr(values[0], "shape", ())]) if values else None


def columns(name: str, values: Any, roles: Roles) -> Iterator[Column]:
    """Yield a frame's columns under their own names, or an array under `name`."""
    if is_frame(values):
        for label, series in values.items():
            yield from _frame_column(str(label), series, roles)
    elif roles.reads_images and name == "x" and (reason := _reason_for_list(name, values, roles)):
        yield roles.unusable(name, reason, values)
    elif isinstance(values, np.ndarray) and values.ndim == 2 and values.strides[0] < values.strides[1]:
        # A column-major array is read a column at a time, which avoids a copy.
        for index in range(values.shape[1]):
            yield column(f"{name}[{index}]", values[:, index])
    else:
        yield column(name, values, roles.is_label(name))


def _listed(name: str, cells: list[Any]) -> Any:
    """numpy alone would spell the gaps among words as `nan`, and refuse ragged rows without naming them."""
    objects = np.fromiter(cells, dtype=object, count=len(cells))
    return _stacked(name, objects) if depth(first_present(objects)) else objects


def named_arrays(
    arrays: Mapping[Any, Any], roles: Roles, prefix: str = "", batch: int | None = None
) -> Iterator[Column]:
    """Yield a dict's arrays, named as the datasets of a file are. `batch` is the second axis of the actions."""
    check_order(arrays)
    for key in _ACTIONS:
        shape: Any = getattr(arrays.get(key), "shape", ())
        batch = shape[1] if batch is None and len(shape) > 1 else batch
    for key, values in arrays.items():
        name = f"{prefix}{key}"
        if isinstance(values, tuple) and all(isinstance(part, np.ndarray | Mapping | tuple) for part in values):
            values = {f"_index_{index}": part for index, part in enumerate(values)}
        if isinstance(values, list) and roles.reads_images and (reason := _reason_for_list(name, values, roles)):
            yield roles.unusable(name, reason, values)
            continue
        if isinstance(values, list):
            values = _listed(name, values)
        if isinstance(values, Mapping):
            yield from named_arrays(values, roles, f"{name}/", batch)
            continue
        shape = getattr(values, "shape", None) or np.shape(np.asarray(values, dtype=object))
        is_batched = len(shape) in (3, 4) and shape[1] == batch
        if reason := roles.reason_to_leave_out(name, shape[is_batched:]):
            yield roles.unusable(name, reason, values)
        elif np.asarray(values).dtype.kind in "OMm":
            yield from _frame_column(name, np.asarray(values), roles)
        else:
            yield column(name, values, roles.is_label(name))
