"""Policies as users have them, behind one interface. No library is imported unless the user holds its objects."""

import os
import sys
from typing import Any

from .base import Adapter
from .lerobot import LeRobot
from .onnx import Onnx
from .pytorch import Module
from .stable_baselines import StableBaselines

__all__ = ["Adapter", "adapt"]


def adapt(policy: Any, preprocessor: Any = None, postprocessor: Any = None) -> Adapter:
    if hasattr(policy, "select_action") and hasattr(policy, "parameters"):
        return LeRobot(policy, preprocessor, postprocessor)
    if preprocessor is not None or postprocessor is not None:
        raise ValueError("`preprocessor` and `postprocessor` are for a LeRobot policy. Wrap any other in a function")
    if isinstance(policy, str | os.PathLike) or hasattr(policy, "get_inputs"):
        return Onnx(policy)
    if hasattr(policy, "predict") and hasattr(policy, "observation_space"):
        return StableBaselines(policy)
    if "torch" in sys.modules and isinstance(policy, sys.modules["torch"].nn.Module):
        return Module(policy)
    if not callable(policy):
        raise TypeError(
            f"a {type(policy).__name__} is no policy. Give a function, a PyTorch module, a Stable-Baselines3 model, "
            "a LeRobot policy, or the path of an ONNX file"
        )
    return Adapter(policy)
