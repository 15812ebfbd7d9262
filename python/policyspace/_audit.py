"""Finds what a policy reads, by querying it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._adapters import adapt
from ._arguments import Path, groups_in, log_of, paths_in
from ._columns import is_frame
from ._dataset import Dataset, is_dataset, leaves
from ._logged import Form, Logged, States
from ._native import reason_to_leave_out
from ._options import flags
from ._results import Result
from ._subject import Subject


def audit(
    policy: Any,
    log: Any,
    episodes: Any = None,
    *,
    feature_names: Iterable[str] | None = None,
    preprocessor: Any = None,
    postprocessor: Any = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Find the inputs that a policy reads, by giving it logged states with one input taken from another state.

    Args:
        policy: A function from a batch of observations to a batch of actions, chunks or probabilities; a PyTorch
            module; a Stable-Baselines3 model; a LeRobot policy; or an ONNX file. One with a `reset` method has
            memory: it is reset, and then given one step of several episodes at a time.
        log: Whatever `identify` takes, with its images, or an indexable data set with a dict for each step. It
            needs no actions, and is never changed.
        episodes: Each step's episode id, flags that end episodes, or the name of such a column.
        feature_names: A name for each column of an array `log`.
        preprocessor: For a LeRobot policy, as is `postprocessor`.
        progress: Whether a long audit shows on standard error how far it has come.
        **options: The options of `psi audit`, with underscores: `unit="sensor"`, `forbid=["wrist"]`,
            `min_effect=0.01`, `max_calls=500`, `batch_size=32`, `returns="logits"`, `html="audit.html"`.

    Raises:
        PolicyError: A call of the policy failed, or returned what cannot be used.
        ValueError: The log or an option cannot be used.
        TypeError: There is no such option.
        OSError: A file cannot be read or written. Outputs are checked before the first call.
    """
    out: Path | None = options.pop("out", None)
    html: Path | None = options.pop("html", None)
    groups = groups_in(options.pop("group", None) or {})
    adapter = adapt(policy, preprocessor, postprocessor)
    outputs = [path for path in (out, html) if path is not None]
    checked = {name: value for name, value in options.items() if name != "actions"}
    _native.check_audit(flags(checked), outputs, [*paths_in(log), *paths_in(policy)])
    options["episodes"] = episodes
    states: States
    if is_dataset(log):
        states = Dataset(log, options, adapter.has_memory)
    else:
        _check_unambiguous(log)
        paths, held = log_of(log, options, feature_names, reads_images=True)
        reader = _native.open_observations(paths, held, flags(options))
        states = Logged(reader, None if paths else _form(log, held.kind), _dtypes(log), _labels(log))
    subject = Subject(adapter, states, options.get("returns"), spell=lambda option, value: f"{option}={value!r}")
    with adapter.borrowed():
        outcome = _native.audit(subject, flags(options), groups, progress)
    result = Result(outcome)
    if out is not None:
        outcome.write_hdf5(out)
    if html is not None:
        outcome.write_html(html)
    result._warn()
    return result


def _check_unambiguous(log: Any) -> None:
    """With no actions to count the steps, the items of a sequence could be steps, episodes or parts of a state."""
    if not isinstance(log, list | tuple) or not log or not hasattr(log[0], "ndim") or is_frame(log[0]):
        return
    are_steps = isinstance(log, list) and (log[0].ndim != 2 or reason_to_leave_out([1, *log[0].shape]))
    if not are_steps or any(np.shape(item) != log[0].shape for item in log):
        raise ValueError(
            "the arrays of this sequence could be steps, episodes or parts of the state. Stack steps into one "
            'array, give episodes as [{"observations": x}, ...], or name the parts in a dict'
        )


def _labels(log: Any) -> dict[str, Any]:
    """Return a frame's column labels, by the names that the engine gives them."""
    return {str(label): label for label in log.columns} if is_frame(log) else {}


def _form(log: Any, kind: str) -> Form | None:
    if kind == "table":
        return "frame" if is_frame(log) else None
    return "array" if kind == "columns" else "dict"


def _dtypes(log: Any) -> dict[str, Any]:
    """Return the dtypes of the caller's numeric and categorical arrays, so that the policy gets the same."""
    log = log[0] if isinstance(log, list | tuple) and log else log
    arrays = leaves(log) if isinstance(log, Mapping) or is_frame(log) else [("x", log)]
    dtypes = ((name, getattr(array, "dtype", None)) for name, array in arrays)
    return {
        name: dtype
        for name, dtype in dtypes
        if hasattr(dtype, "categories") or isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    }
