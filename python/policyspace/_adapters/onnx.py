"""An ONNX file, through onnxruntime."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._answers import Fault
from .._dataset import leaves
from .._images import Array
from .base import Adapter

_PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".zip", ".bin", ".joblib")
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_FATAL = 4


def _session(path: Path) -> Any:
    if path.suffix.lower() in _PICKLES or path.is_dir():
        raise ValueError(
            f"{path} is a checkpoint, and is never loaded here, since a pickle can run any code. Load it yourself "
            "and pass the policy to policyspace.audit, or export it to ONNX"
        )
    path.stat()
    try:
        import onnxruntime  # type: ignore[import-untyped]
    except ImportError as error:
        raise ImportError("an ONNX policy needs onnxruntime: pip install onnxruntime") from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL
    providers = [
        own for own in ("CUDAExecutionProvider", "CPUExecutionProvider") if own in onnxruntime.get_available_providers()
    ]
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:
        raise ValueError(f"{path} cannot be loaded as ONNX: {error}") from error


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _dtype(port: Any) -> str:
    name: str = port.type.removeprefix("tensor(").removesuffix(")")
    return _DTYPES.get(name, name)


def _fitted(array: Array, port: Any) -> Array:
    """In the type of an input, with an image's channels where that has them."""
    wanted = tuple(port.shape[1:])
    if array.ndim == 4 and array.shape[1:] != wanted == (array.shape[3], *array.shape[1:3]):
        array = np.moveaxis(array, 3, 1)
    if array.ndim == 1 and len(wanted) == 1:
        array = array[:, None]
    if len(array.shape[1:]) != len(wanted) or any(
        isinstance(size, int) and size != own for size, own in zip(wanted, array.shape[1:], strict=True)
    ):
        raise Fault(f"cannot be made, since its input {port.name} takes the shape {port.shape}")
    return np.ascontiguousarray(array, _dtype(port))


class Onnx(Adapter):
    """Its first output is the action. An input such as `h_in` beside `h_out` is its memory, and starts at zero."""

    def __init__(self, model: Any) -> None:
        is_path = isinstance(model, str | os.PathLike)
        super().__init__(_session(Path(model)) if is_path else model)
        self.path = os.fspath(model) if is_path else None
        self.device = "cuda" if self.policy.get_providers()[0].startswith("CUDA") else "cpu"
        self.phrase = f"{self.path or 'an ONNX model'} on {self.device}"
        action, *others = self.policy.get_outputs()
        self._action: str = action.name

        def stem(port: Any) -> list[str]:
            return [own for own in _words(port.name) if own not in ("in", "out", "ins", "outs", "next", "new", "prev")]

        inputs = self.policy.get_inputs()
        self._memory = [
            (port, out.name) for port in inputs for out in others if stem(port) == stem(out) and len(inputs) > 1
        ]
        self._inputs = [port for port in inputs if all(port.name != own.name for own, _ in self._memory)]
        self.has_memory = bool(self._memory)
        self._states: dict[int, list[Array]] = {}

    def reset(self) -> None:
        self._states = {}

    def _array_for(self, port: Any, batch: Any) -> Array:
        if hasattr(batch, "columns") and len(self._inputs) > 1:
            batch = dict(batch.items())
        named = dict(leaves(batch)) if isinstance(batch, Mapping) else {"": batch}
        if len(named) == len(self._inputs) == 1:
            return np.asarray(next(iter(named.values())))
        wanted = _words(port.name)
        exact = [name for name in named if _words(name) == wanted]
        found = exact or [
            name
            for name in named
            if name and all(a == b for a, b in zip(_words(name)[::-1], wanted[::-1], strict=False))
        ]
        if len(found) != 1:
            raise Fault(f"cannot be made, since no one array of the log is named like its input {port.name}")
        return np.asarray(named[found[0]])

    def __call__(self, batch: Any) -> Any:
        arrays = {port.name: _fitted(self._array_for(port, batch), port) for port in self._inputs}
        rows = len(arrays[self._inputs[0].name])
        # Many exports fix the size of the batch, most often at 1.
        size = fixed if isinstance(fixed := self._inputs[0].shape[0], int) else rows
        actions = []
        for start in range(0, rows, size):
            places = np.minimum(np.arange(start, start + size), rows - 1) if size != rows else slice(None)
            feed = {name: array[places] for name, array in arrays.items()}
            for at, (port, _) in enumerate(self._memory):
                shape = [own if isinstance(own, int) else size for own in port.shape]
                feed[port.name] = self._states[start][at] if start in self._states else np.zeros(shape, _dtype(port))
            action, *self._states[start] = self.policy.run([self._action, *(name for _, name in self._memory)], feed)
            actions.append(action if action.ndim and len(action) == size else action[None])
        return np.concatenate(actions)[:rows] if size != rows else actions[0]
