"""Find which features and parameters a logged policy really uses."""

import os

from ._answers import PolicyError
from ._audit import audit
from ._identify import compare, identify
from ._native import Engine, __version__
from ._policy import FittedPolicy, load_policy
from ._probe import ProbeResult, Round, probe
from ._results import AgentResults, Backend, Difference, Notice, PolicyspaceWarning, Result, Unit

# Mesa's device-selection layer looks for a desktop, and prints an error where there is none.
if not any(map(os.environ.get, ("XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"))):
    os.environ["NODEVICE_SELECT"] = "1"

__all__ = [
    "AgentResults",
    "Backend",
    "Difference",
    "Engine",
    "FittedPolicy",
    "Notice",
    "PolicyError",
    "PolicyspaceWarning",
    "ProbeResult",
    "Result",
    "Round",
    "Unit",
    "__version__",
    "audit",
    "compare",
    "identify",
    "load_policy",
    "probe",
]
