"""A PyTorch module, on any device."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from .base import Adapter


class Module(Adapter):
    """It runs in evaluation mode, without gradients. Real numbers take the type of its weights."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.torch = sys.modules["torch"]
        weight = next((own for own in chain(module.parameters(), module.buffers()) if own.is_floating_point()), None)
        self.device = "cpu" if weight is None else str(weight.device)
        self.phrase = f"a PyTorch module on {self.device}"
        self._dtype = None if weight is None else weight.dtype
        # A compiled module does not tell.
        self._arguments = (
            set(inspect.signature(module.forward).parameters) if inspect.ismethod(module.forward) else set()
        )

    def tensors(self, batch: Any) -> Any:
        if isinstance(batch, Mapping):
            return {key: self.tensors(own) for key, own in batch.items()}
        array = np.asarray(batch)
        if array.dtype == object:
            return array.tolist()
        tensor = self.torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(self.device, self._dtype if tensor.is_floating_point() else None)

    def __call__(self, batch: Any) -> Any:
        given = self.tensors(batch)
        with self.torch.no_grad():
            if isinstance(given, dict) and self._arguments & set(given):
                return self.policy(**{key: own for key, own in given.items() if key in self._arguments})
            return self.policy(given)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        modes = [(own, own.training) for own in self.policy.modules()]
        with super().borrowed():
            try:
                self.policy.eval()
                yield
            finally:
                for module, is_training in modes:
                    module.training = is_training
