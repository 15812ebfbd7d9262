"""The configure, retrain and retest loop, on the user's own environment and training code."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._native import Engine
from ._options import flags
from ._results import Notice, warn

Vector = NDArray[np.float64]
# Most libraries take seeds of at most 32 bits.
_SEEDS = 2**31


@dataclass(frozen=True)
class Round:
    """One configuration, and what it showed."""

    omega: list[float]
    target: str | None
    rows: int
    mean_return: float
    learned: list[str]
    undecided: list[str]
    policy: str | None = None


@dataclass(frozen=True)
class ProbeResult:
    identified: list[str]
    retrainings: int
    rounds: list[Round]
    warnings: list[Notice]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


@dataclass
class _Bridge:
    """Gives the engine the user's callbacks, in terms of plain lists."""

    train: Callable[[Vector, int], Any]
    rollout: Callable[[Any, Vector, int], Sequence[ArrayLike]]
    start_state: Callable[[Vector, int], ArrayLike] | None
    start_density: Callable[[Vector, Vector], tuple[float, ArrayLike]] | None
    features: list[str]
    ranges: list[tuple[float, float]]
    choices: int | None
    dimensions: int | None
    sigma: float | None
    discount: float
    policy: Any = None

    def retrain(self, omega: list[float], seed: int) -> None:
        self.policy = self.train(np.array(omega), seed % _SEEDS)

    def play(self, omega: list[float], seed: int) -> tuple[list[float], list[float], list[float]]:
        parts = [
            np.asarray(part, dtype=np.float64) for part in self.rollout(self.policy, np.array(omega), seed % _SEEDS)
        ]
        if len(parts) not in (2, 3):
            raise ValueError("rollout must return (observations, actions) or (observations, actions, rewards)")
        observations, actions, rewards = (*parts, np.zeros(len(parts[1])))[:3]
        if len(actions) and observations.shape != (len(actions), len(self.features)):
            raise ValueError(
                f"rollout gave observations of shape {observations.shape} for {len(actions)} actions; "
                f"give the {len(self.features)} features before each action, and not after the last"
            )
        return observations.ravel().tolist(), actions.ravel().tolist(), rewards.ravel().tolist()

    def preview(self, omega: list[float], seed: int) -> list[float] | None:
        if self.start_state is None:
            return None
        return _vector(self.start_state(np.array(omega), seed % _SEEDS), len(self.features), "start_state")

    def log_density(self, omega: list[float], state: list[float]) -> tuple[float, list[float]] | None:
        if self.start_density is None:
            return None
        value, gradient = self.start_density(np.array(omega), np.array(state))
        return float(value), _vector(gradient, len(omega), "start_density's gradient")


def _vector(values: ArrayLike, length: int, name: str) -> list[float]:
    vector: list[float] = np.asarray(values, dtype=np.float64).ravel().tolist()
    if len(vector) != length:
        raise ValueError(f"{name} must give {length} values, and gave {len(vector)}")
    return vector


def probe(
    train: Callable[[Vector, int], Any],
    rollout: Callable[[Any, Vector, int], Sequence[ArrayLike]],
    *,
    features: Sequence[str],
    omega: Sequence[float],
    ranges: Sequence[tuple[float, float]],
    choices: int | None = None,
    dimensions: int | None = None,
    sigma: float | None = None,
    discount: float = 1.0,
    start_state: Callable[[Vector, int], ArrayLike] | None = None,
    start_density: Callable[[Vector, Vector], tuple[float, ArrayLike]] | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> ProbeResult:
    """Reconfigure an environment until its agent shows which features it can see.

    Args:
        train: `train(omega, seed)` trains the agent under omega, and returns its policy.
        rollout: `rollout(policy, omega, seed)` plays one episode, and returns its observations, actions
            and, optionally, rewards, with one of each per step.
        features: The names of the observed features.
        omega: The starting configuration.
        ranges: The least and greatest value of each component of omega.
        choices: The number of discrete actions. Give this or `dimensions`.
        dimensions: The length of a continuous action.
        sigma: The standard deviation of a continuous policy's noise, if it is known.
        discount: For the reported returns, and the `gradient` strategy.
        start_state: `start_state(omega, seed)` draws one start state's features. With it, `coverage` aims at
            the undecided features; without it, the rounds are spread over the ranges.
        start_density: `start_density(omega, state)` gives the log-density of a start state and its gradient
            in omega. The `gradient` strategy needs it.
        threads: How many threads the tests use. The default is one per core.
        engine: An `Engine`, in place of `threads`. Without one, any GPU is opened for this call alone.
        **options: `strategy`, `episodes`, `rounds`, `significance`, `test`, `policy`, `hidden`, `layers` and `seed`,
            as in `psi probe`.
    """
    if (choices is None) == (dimensions is None):
        raise ValueError("give choices for discrete actions, or dimensions for continuous ones")
    limits = [(float(low), float(high)) for low, high in ranges]
    bridge = _Bridge(
        train, rollout, start_state, start_density, list(features), limits, choices, dimensions, sigma, discount
    )
    document, text, spelled = _native.probe(bridge, [float(value) for value in omega], flags(options), engine, threads)
    fields = json.loads(document)
    notices = [Notice(code, message) for code, message in spelled]
    warn(notices, depth=2)
    rounds = [Round(**one) for one in fields["rounds"]]
    return ProbeResult(fields["identified"], fields["retrainings"], rounds, notices, text)
