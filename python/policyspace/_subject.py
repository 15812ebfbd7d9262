"""Pairs a policy with its log, and makes the swaps that the engine asks for. See src/audit/subject.rs."""

import json
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from ._adapters import Adapter
from ._answers import Answers, Fault, PolicyError, Spell
from ._images import Array, region, thumbnail
from ._logged import States


def outline(batch: Any) -> str:
    if isinstance(batch, Mapping):
        return "{" + ", ".join(f"{key!r}: {outline(array)}" for key, array in batch.items()) + "}"
    return (
        f"a frame of {', '.join(map(str, batch.columns))}"
        if hasattr(batch, "columns")
        else f"{batch.dtype} {batch.shape}"
    )


class Subject:
    def __init__(self, policy: Adapter, states: States, returns: str | None, spell: Spell) -> None:
        self._policy, self._states, self._spell = policy, states, spell
        self._answers = Answers(returns, spell)
        self._calls = 0
        self._starts = [0, *accumulate(len(sensor.labels) for sensor in states.sensors)]
        self._originals: list[Array] = []
        self._donors: list[Array] = []

    def describe(self) -> str:
        policy, about = self._policy, self._states.about
        first = self._states.read(np.arange(1)) if about["lengths"] else []
        if first:
            policy.prepare(self._states.batch(first))
        described = {
            "state_size": sum(array.size for array in first),
            "has_memory": policy.has_memory,
            "policy": policy.phrase,
            "policy_path": policy.path,
            "device": policy.device,
        }
        return json.dumps(about | described)

    def load(self, steps: bytes, donors: bytes) -> bytes:
        self._originals, self._donors = [], []
        both = self._states.read(np.frombuffer(steps + donors, np.uintp).astype(np.intp))
        rows = len(both[0]) // 2
        self._originals, self._donors = [array[:rows] for array in both], [array[rows:] for array in both]
        sensors = zip(self._states.sensors, self._originals, self._donors, strict=True)
        differs = [
            (original != donor).reshape(rows, len(sensor.labels), -1).any(axis=2) for sensor, original, donor in sensors
        ]
        return np.concatenate(differs, axis=1).tobytes()

    def restart(self, seed: int) -> None:
        try:
            self._policy.restart(seed)
        except Exception as error:
            raise PolicyError(f"the policy's reset before call {self._calls + 1} raised {error!r}") from error

    def ask(self, features: bytes, regions: list[tuple[int, int, float, float, float]]) -> tuple[str, Array, float]:
        rows = len(self._originals[0])
        swapped = np.frombuffer(features, bool).reshape(rows, -1)
        arrays = []
        # The policy may write to what it is given, so each call gets new arrays.
        for original, donor, start, end in zip(
            self._originals, self._donors, self._starts, self._starts[1:], strict=False
        ):
            if end - start == 1:
                arrays.append(original.copy())
                arrays[-1][swapped[:, start]] = donor[swapped[:, start]]
            else:
                arrays.append(np.where(swapped[:, start:end].reshape(original.shape), donor, original))
        for row, feature, *rectangle in regions:
            sensor = self._starts.index(feature)
            index = region(arrays[sensor][row], *rectangle)
            arrays[sensor][row][index] = self._donors[sensor][row][index]
        self._calls += 1
        try:
            answer = self._policy(self._states.batch(arrays))
        except Exception as error:
            raise self._failure(str(error) if isinstance(error, Fault) else f"raised {error!r}") from error
        try:
            returns, values, epsilon = self._answers.read(answer, rows)
        except Fault as fault:
            raise self._failure(str(fault)) from None
        return returns, np.ascontiguousarray(values), epsilon

    def _failure(self, clause: str) -> PolicyError:
        message = (
            f"call {self._calls} of the policy {clause}. It was given {outline(self._states.batch(self._originals))}"
        )
        left_out = [entry["name"] for entry in self._states.about["left_out"]]
        if self._calls == 1 and left_out:
            message += (
                f", and not {', '.join(left_out)}. To choose its inputs, say {self._spell('observations', 'a,b')}"
            )
        return PolicyError(message)

    def features(self, steps: bytes) -> Array:
        arrays = self._states.read(np.frombuffer(steps, np.uintp).astype(np.intp))
        columns = []
        for sensor, array in zip(self._states.sensors, arrays, strict=True):
            is_numbers = sensor.kind not in ("image", "text")
            columns.append(array.reshape(len(array), -1) if is_numbers else np.zeros((len(array), len(sensor.labels))))
        return np.ascontiguousarray(np.concatenate(columns, axis=1), np.float64)

    def thumbnail(self, feature: int) -> tuple[int, bytes]:
        middle = np.array([self._states.about["lengths"][0] // 2])
        picture = thumbnail(self._states.read(middle)[self._starts.index(feature)][0])
        return picture.shape[1], picture.tobytes()
