"""Find which features and parameters a logged policy really uses."""

from ._identify import identify
from ._native import Engine, __version__
from ._policy import FittedPolicy, load_policy
from ._probe import ProbeResult, Round, probe
from ._results import AgentResults, Backend, Notice, PolicyspaceWarning, Result, Unit

__all__ = [
    "AgentResults",
    "Backend",
    "Engine",
    "FittedPolicy",
    "Notice",
    "PolicyspaceWarning",
    "ProbeResult",
    "Result",
    "Round",
    "Unit",
    "__version__",
    "identify",
    "load_policy",
    "probe",
]
