"""An ONNX file, through onnxruntime."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from .._answers import ACTION_KEYS, Fault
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
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]
    except ImportError as error:
        raise ImportError("an ONNX policy needs onnxruntime: pip install onnxruntime") from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL
    available = onnxruntime.get_available_providers()
    providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available]
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:
        raise ValueError(f"{path} cannot be loaded as ONNX: {error}") from error


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _stem(name: str) -> list[str]:
    """Return the words that `h_in` shares with `h_out`, and `h0` with `hn`."""
    ends = ("in", "out", "ins", "outs", "next", "new", "prev", "0", "n")
    return [word for word in _words(re.sub(r"^([hc])[0n]$", r"\1", name)) if word not in ends]


def _arrays(batch: Any) -> dict[str, Any]:
    return dict(leaves(dict(batch.items()))) if hasattr(batch, "items") else {"": batch}


def _names_like(port: Any, names: Collection[str]) -> list[str]:
    wanted = _words(port.name)
    exact = [name for name in names if _words(name) == wanted]
    return exact or [
        name for name in names if name and all(a == b for a, b in zip(_words(name)[::-1], wanted[::-1], strict=False))
    ]


def _dtype(port: Any) -> str:
    name: str = port.type.removeprefix("tensor(").removesuffix(")")
    return _DTYPES.get(name, name)


def _converted(array: Array, port: Any) -> Array:
    """Cast an array to the type of an input, and move an image's channels to where that input has them."""
    wanted = tuple(port.shape[1:])
    if array.ndim == 4 and array.shape[1:] != wanted == (array.shape[3], *array.shape[1:3]):
        array = np.moveaxis(array, 3, 1)
    if array.ndim == 1 and len(wanted) == 1:
        array = array[:, None]
    if len(array.shape[1:]) != len(wanted) or any(
        isinstance(size, int) and size != actual for size, actual in zip(wanted, array.shape[1:], strict=True)
    ):
        raise Fault(f"cannot be made, since its input {port.name} takes the shape {port.shape}")
    return np.ascontiguousarray(array, _dtype(port))


class Onnx(Adapter):
    """An input such as `h_in` with an output `h_out` is recurrent state. It starts at zero, unless the log holds it."""

    def __init__(self, model: Any) -> None:
        is_path = isinstance(model, str | os.PathLike)
        super().__init__(_session(Path(model)) if is_path else model)
        self.path = os.fspath(model) if is_path else None
        self.device = "cuda" if self.policy.get_providers()[0].startswith("CUDA") else "cpu"
        outputs = self.policy.get_outputs()
        action = next((output for output in outputs if output.name.lower() in (*ACTION_KEYS, "logits")), outputs[0])
        others = [output for output in outputs if output.name != action.name]
        self._action: str = action.name
        which = f", by its output {action.name}," if others else ""
        self.phrase = f"{self.path or 'an ONNX model'}{which} on {self.device}"
        inputs = self.policy.get_inputs()
        pairs = [(port, out.name) for port in inputs for out in others if _stem(port.name) == _stem(out.name)]
        self._remember(pairs if len(inputs) > 1 else [])
        self._states: dict[int, list[Array]] = {}

    def _remember(self, pairs: list[tuple[Any, str]]) -> None:
        """Each pair is an input, and the output that it is fed from."""
        self._memory, self.has_memory = pairs, bool(pairs)
        self._inputs = [
            port for port in self.policy.get_inputs() if all(port.name != recurrent.name for recurrent, _ in pairs)
        ]

    def prepare(self, batch: Any) -> None:
        self._remember([pair for pair in self._memory if not _names_like(pair[0], _arrays(batch))])

    def reset(self) -> None:
        self._states = {}

    def _array_for(self, port: Any, batch: Any) -> Array:
        named = {"": batch} if hasattr(batch, "columns") and len(self._inputs) == 1 else _arrays(batch)
        if len(named) == len(self._inputs) == 1:
            return np.asarray(next(iter(named.values())))
        found = _names_like(port, named)
        if len(found) != 1:
            raise Fault(f"cannot be made, since no one array of the log is named like its input {port.name}")
        return np.asarray(named[found[0]])

    def __call__(self, batch: Any) -> Any:
        arrays = {port.name: _converted(self._array_for(port, batch), port) for port in self._inputs}
        rows = len(arrays[self._inputs[0].name])
        # Many exports fix the size of the batch, most often at 1.
        size = fixed if isinstance(fixed := self._inputs[0].shape[0], int) else rows
        actions = []
        for start in range(0, rows, size):
            indices = np.minimum(np.arange(start, start + size), rows - 1) if size != rows else slice(None)
            feed = {name: array[indices] for name, array in arrays.items()}
            for at, (port, _) in enumerate(self._memory):
                shape = [length if isinstance(length, int) else size for length in port.shape]
                feed[port.name] = self._states[start][at] if start in self._states else np.zeros(shape, _dtype(port))
            action, *self._states[start] = self.policy.run([self._action, *(name for _, name in self._memory)], feed)
            actions.append(action if action.ndim and len(action) == size else action[None])
        return np.concatenate(actions)[:rows] if size != rows else actions[0]
