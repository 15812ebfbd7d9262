"""Arrays, series and frames as the engine's columns. Contiguous float32 and float64 are not copied."""

from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np

Column = tuple[str, str, object, list[str] | None]


def is_frame(values: Any) -> bool:
    return hasattr(values, "columns") and hasattr(values, "items")


def _is_gap(value: Any) -> bool:
    # pandas' NA will not say whether it equals itself.
    return value is None or (value != value) is not False and str(value) in ("nan", "NaT", "<NA>")


def _objects(name: str, values: Any) -> Column:
    cells = [None if _is_gap(value) else value for value in values]
    present = [cell for cell in cells if cell is not None]
    numbers = sum(isinstance(cell, Number | np.bool_) for cell in present)
    if numbers == 0:
        return name, "text", [None if cell is None else str(cell) for cell in cells], None
    if numbers < len(present):
        row = next(row for row, cell in enumerate(cells) if not isinstance(cell, Number | np.bool_ | None))
        raise ValueError(f"{name} mixes numbers with other values, such as {cells[row]!r} in row {row}")
    whole = all(isinstance(cell, int | np.integer | np.bool_) for cell in present)
    return name, "integer" if whole else "real", np.array(cells, dtype=np.float64), None


def column(name: str, values: Any) -> Column:
    """One array, of one value or one vector per row."""
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "name", "") == "category":
        return name, "text", [None if _is_gap(value) else str(value) for value in values], None
    if np.ma.isMaskedArray(values):
        array = np.ma.filled(values.astype(np.float64), np.nan)
    else:
        array = np.asarray(values)
    if array.ndim == 0:
        raise ValueError(f"{name} must hold a value for each step")
    if array.dtype.kind == "O" and len(array) and np.ndim(array[0]) > 0:
        array = np.stack(list(array))
    if array.dtype.kind in "OUST" and array.size == len(array):
        return _objects(name, (array.astype(str) if array.dtype.kind == "S" else array).reshape(-1))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype}; give numbers, or a data frame with a column for each category")
    # pandas turns whole numbers with gaps into floats on the way out.
    kind = "integer" if array.dtype.kind != "f" or getattr(dtype, "kind", "f") in "biu" else "real"
    if array.dtype.itemsize == 8 and array.dtype.kind in "iu" and array.size and np.abs(array).max() >= 2**53:
        if name in ("episodes", "by"):
            return name, "text", [str(value) for value in array.reshape(-1)], None
    held = np.float32 if array.dtype.itemsize <= 2 or array.dtype == np.float32 else np.float64
    labels = [f"{name}[0]"] if array.ndim > 1 and array.shape[1:] == (1,) else None
    return name, kind, np.require(array, held, ["C", "A"]), labels


def columns(name: str, values: Any) -> Iterator[Column]:
    """A frame's columns under their own names, or an array under `name`."""
    if is_frame(values):
        for label, series in values.items():
            if series.dtype.kind in "Mm":
                continue
            yield column(str(label), series)
    elif isinstance(values, np.ndarray) and values.ndim == 2 and values.strides[0] < values.strides[1]:
        # Stored a column at a time, and so read that way.
        for index in range(values.shape[1]):
            yield column(f"{name}[{index}]", values[:, index])
    else:
        yield column(name, values)
