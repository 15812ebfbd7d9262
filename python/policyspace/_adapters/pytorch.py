"""A PyTorch module, on any device."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from .._answers import Fault
from .base import Adapter


class Module(Adapter):
    """It runs in evaluation mode, without gradients. Real numbers take the type of its weights."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.torch = sys.modules["torch"]
        weight = next(
            (tensor for tensor in chain(module.parameters(), module.buffers()) if tensor.is_floating_point()), None
        )
        self.device = "cpu" if weight is None else str(weight.device)
        self.phrase = f"a PyTorch module on {self.device}"
        self._dtype = None if weight is None else weight.dtype
        # A compiled module has no signature to inspect.
        self._parameters = inspect.signature(module.forward).parameters if inspect.ismethod(module.forward) else {}

    def tensors(self, batch: Any) -> Any:
        if isinstance(batch, Mapping):
            return {key: self.tensors(values) for key, values in batch.items()}
        array = np.asarray(batch)
        if array.dtype == object:
            return array.tolist()
        tensor = self.torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(self.device, self._dtype if tensor.is_floating_point() else None)

    def __call__(self, batch: Any) -> Any:
        given = self.tensors(batch)
        with self.torch.no_grad():
            if isinstance(given, dict) and self._parameters.keys() & given.keys():
                return self.policy(**self._keywords(given))
            return self.policy(given)

    def _keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in self._parameters.values()):
            return given
        unfilled = [
            name for name, parameter in self._parameters.items() if parameter.default is None and name not in given
        ]
        spare = [name for name in given if name not in self._parameters]
        # An input under another name would never reach the policy, and so would seem unused.
        if unfilled and spare:
            raise Fault(
                f"cannot be made, since the log lacks {', '.join(unfilled)}, which forward may take, and has "
                f"{', '.join(spare)}, which it does not. Rename those arrays, or exclude them"
            )
        return {name: values for name, values in given.items() if name in self._parameters}

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self.policy.modules()]
        with super().borrowed():
            try:
                self.policy.eval()
                yield
            finally:
                for module, is_training in modes:
                    module.training = is_training
