"""Checks what a policy returns, and turns it into numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._images import Array, to_numpy

ACTION_KEYS = ("action", "actions", "probs", "probabilities")
# Half precision leaves a sum of probabilities this far from 1.
_SUM_TOLERANCE = 1e-2
# Larger logits are masks, which are exact, and must not widen the tolerance for the whole batch.
_LARGEST_LOGIT = 64.0
# The square of a larger number overflows.
_LARGEST_VALUE = 1e150

Spell = Callable[[str, str], str]


class PolicyError(ValueError):
    """A call of the policy, or of an encoder, failed or returned what cannot be used."""


class Fault(Exception):
    """Says what is wrong with one answer, as a clause that the caller puts in a `PolicyError`."""


def _drawn(distribution: Any) -> Any:
    """Return a discrete PyTorch distribution's probabilities, or else a draw, since a mean would hide the variance."""
    inner = distribution.base_dist if type(distribution).__name__ == "Independent" else distribution
    if type(inner).__name__ == "Bernoulli":
        return np.stack([1 - to_numpy(inner.probs), to_numpy(inner.probs)], axis=-1)
    is_categorical = hasattr(inner, "param_shape") and inner.param_shape != inner.batch_shape
    return inner.probs if is_categorical else distribution.sample()


def array_of(answer: Any, rows: int) -> Array:
    """Turn an answer into an array.

    In a tuple such as (action, state) only the first item counts. The parts of an action are laid side by side.
    """
    if isinstance(answer, tuple) and answer:
        answer = answer[0]
    if isinstance(answer, Mapping):
        key = next((name for name in ACTION_KEYS if name in answer), None)
        if key is None and len(answer) != 1:
            raise Fault(f"returned a dict with no action among {', '.join(map(str, answer))}")
        answer = answer[next(iter(answer)) if key is None else key]
    if isinstance(answer, Mapping) and answer:
        answer = np.hstack([array_of(part, rows).reshape(rows, -1) for part in answer.values()])
    if hasattr(answer, "log_prob"):
        answer = _drawn(answer)
    try:
        array = to_numpy(answer)
    except (TypeError, ValueError) as error:
        raise Fault(f"returned a {type(answer).__name__} that is no array: {error}") from error
    if array.dtype == object and array.ndim:
        array = np.array(array.tolist())
    if array.dtype.kind not in "biufUST":
        raise Fault(f"returned {type(answer).__name__ if array.ndim == 0 else array.dtype}, and not numbers or labels")
    if array.shape[:1] != (rows,) or not array.size:
        raise Fault(f"returned the shape {array.shape} for {rows} states, and must return a row for each")
    return array


def check_finite(values: Array) -> None:
    if not (is_finite := abs(values) < np.float64(_LARGEST_VALUE)).all():
        place = tuple(np.argwhere(~is_finite)[0])
        raise Fault(f"returned {values[place]} in row {place[0]}")


def _are_probabilities(values: Array) -> bool:
    if values.ndim < 2 or values.shape[-1] < 2:
        return False
    return bool((values >= 0).all() and (abs(values.sum(axis=-1) - 1) < _SUM_TOLERANCE).all())


class Answers:
    """The first answer settles the shape of all, and their kind unless `returns` gives it."""

    def __init__(self, returns: str | None, spell: Spell) -> None:
        self._returns, self._as_continuous = returns, spell("returns", "continuous")
        self._shape: tuple[int, ...] | None = None
        self._labels: dict[Any, int] = {}

    def read(self, answer: Any, rows: int) -> tuple[str, Array, float]:
        """Return the answer's kind, its numbers, and their relative rounding error."""
        array = array_of(answer, rows)
        self._shape = self._shape or array.shape
        if array.shape != self._shape:
            raise Fault(f"returned the shape {array.shape}, and the first call {self._shape}")
        if array.dtype.kind in "UST":
            self._returns = "discrete"
            array = np.reshape(
                [self._labels.setdefault(label, len(self._labels)) for label in array.ravel().tolist()], array.shape
            )
        epsilon = float(min(np.finfo(array.dtype).eps, np.finfo(np.float32).eps)) if array.dtype.kind == "f" else 0.0
        values = array.astype(np.float64)
        self._returns = self._returns or self._guess(array)
        if self._returns == "logits":
            if values.ndim == 1 or values.shape[-1] == 1:
                values = np.stack([np.zeros_like(values), values], axis=-1)
            with np.errstate(invalid="ignore"):
                values = np.exp(values - values.max(axis=-1, keepdims=True))
                values /= values.sum(axis=-1, keepdims=True)
            # The rounding of a logit grows with its size.
            epsilon *= float(np.clip(abs(array.max(axis=-1)).max(), 1.0, _LARGEST_LOGIT))
        check_finite(values)
        if self._returns == "continuous":
            return "continuous", values, epsilon
        if self._returns == "discrete":
            return "discrete", self._numbered(values), 0.0
        if not _are_probabilities(values):
            raise Fault(f"returned rows that are no probabilities. If they never are, say {self._as_continuous}")
        return "probabilities", values, epsilon

    @staticmethod
    def _guess(array: Array) -> str:
        if array.dtype.kind != "f":
            return "discrete"
        if _are_probabilities(array):
            return "probabilities"
        return "logits" if (array <= 0).all() and _are_probabilities(np.exp(array)) else "continuous"

    def _numbered(self, values: Array) -> Array:
        """Where a row holds several discrete actions, give each column its own range of labels."""
        if (values != values.round()).any():
            raise Fault(f"returned fractions among its choices. If they are continuous, say {self._as_continuous}")
        columns = values.reshape(len(values), -1)
        labels: Array = columns * columns.shape[1] + np.arange(columns.shape[1])
        return labels
