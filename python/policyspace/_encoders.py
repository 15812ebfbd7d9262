"""The user's own encoders, which turn a camera's frames into vectors for `identify`."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from . import _native
from ._adapters import adapt
from ._answers import Fault, PolicyError, array_of, check_finite
from ._dataset import gathered, leaves
from ._images import Array
from ._logged import Sensor
from ._subject import outline

_STEPS_AT_ONCE = 64


class Encoders(ExitStack):
    def __init__(self, encoders: Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()
        self.names = [str(name) for name in encoders]
        self._encoders = [adapt(encoder) for encoder in encoders.values()]
        self._calls = [0] * len(encoders)
        self._widths: dict[int, int] = {}
        # These encoders were already applied, as the data set was read.
        self._applied: set[int] = set()
        for encoder in self._encoders:
            self.enter_context(encoder.borrowed())

    def encode(self, number: int, batch: Array) -> Array:
        self._calls[number] += 1
        try:
            vectors = array_of(self._encoders[number](batch), len(batch)).reshape(len(batch), -1).astype(np.float64)
            check_finite(vectors)
            if vectors.shape[1] != self._widths.setdefault(number, vectors.shape[1]):
                raise Fault(f"returned {vectors.shape[1]} numbers a row, and the first call {self._widths[number]}")
        except Exception as error:
            clause = str(error) if isinstance(error, Fault) else f"raised {error!r}"
            call = f"call {self._calls[number]} of the encoder for {self.names[number]}"
            raise PolicyError(f"{call} {clause}. It was given {outline(batch)}") from error
        return np.ascontiguousarray(vectors)

    def encode_rows(self, number: int, described: str, rows: bytes, images: _native.Images) -> Array:
        """Encode some rows of an array, as the engine has read them."""
        sensor = Sensor(**json.loads(described), dtype=np.float32)
        values = np.frombuffer(rows).reshape(-1, len(sensor.labels))
        return values if number in self._applied else self.encode(number, sensor.array(values, images))

    def of_steps(self, items: Any) -> dict[str, Any]:
        """Return the arrays of a data set of steps, encoded. Only one batch of its frames is held at once."""
        first = dict(leaves(items[0]))
        known = list(first)
        numbers = {
            known[place]: number for number, name in enumerate(self.names) for place in _native.matching(name, known)
        }
        unread = {
            name: np.shape(value)
            for name, value in first.items()
            if name not in numbers and _native.reason_to_leave_out([1, *np.shape(value)])
        }
        parts: dict[str, list[Array]] = {name: [] for name in known if name not in unread}
        for start in range(0, len(items), _STEPS_AT_ONCE):
            steps = [dict(leaves(items[row])) for row in range(start, min(start + _STEPS_AT_ONCE, len(items)))]
            for name, batches in parts.items():
                values = gathered(name, steps)
                batches.append(self.encode(numbers[name], values) if name in numbers else values)
        self._applied = set(numbers.values())
        # The engine must still learn of the cameras that have no encoder.
        blanks = {name: np.broadcast_to(np.uint8(0), (len(items), *shape)) for name, shape in unread.items()}
        return {name: np.concatenate(batches) for name, batches in parts.items()} | blanks
