"""Times one Dask worker against two, each with one thread, and counts what crosses the network.

It needs the Python package, built for release, with its extra `cluster`.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import polars
from distributed import Client

import policyspace
from common import check_agreement, median_time, row, statistics
from policyspace._cluster import WorkerSlots

FEATURES, ACTIONS, SHARDS, EPISODE_STEPS = 64, 8, 8, 1000


def write_shards(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    weights = random.normal(size=(FEATURES // 2, ACTIONS)) / np.sqrt(FEATURES)
    each = rows // SHARDS
    for shard in range(SHARDS):
        x = random.standard_normal((each, FEATURES), np.float32)
        x[:, 1:] = 0.5 * x[:, :-1] + 0.87 * x[:, 1:]
        actions = (x[:, ::2] @ weights + random.gumbel(size=(each, ACTIONS))).argmax(axis=1)
        table = polars.DataFrame(x).with_columns(action=actions, episode=np.arange(each) // EPISODE_STEPS)
        table.write_parquet(folder / f"{shard}.parquet")


def imported() -> None:
    import_module("policyspace._cluster")


@contextmanager
def workers(count: int) -> Iterator[Any]:
    options = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=count, **options) as client:  # type: ignore[no-untyped-call]
        # Importing is part of a worker's start, which is not timed.
        client.run(imported)
        yield client


def timed(folder: Path, count: int) -> tuple[float, Any]:
    """A cluster lives only for its own run, since an idle one still takes some of the cores' time."""
    identify = partial(policyspace.identify, folder, backend="cpu")
    if count == 0:
        return median_time(partial(identify, threads=2), 1)
    with workers(count) as client:
        return median_time(partial(identify, cluster=client), 1)


def traffic(folder: Path, client: Any) -> None:
    """Each task's bytes out, bytes back and seconds, by what it is for."""
    tasks: dict[str, list[tuple[int, int, float]]] = defaultdict(list)
    call = WorkerSlots.call

    def counted(slots: WorkerSlots, slot: int, label: str, request: bytes) -> Iterator[bytes | None]:
        start = time.perf_counter()
        for answer in call(slots, slot, label, request):
            if answer is not None:
                tasks[label].append((len(request), len(answer), time.perf_counter() - start))
            yield answer

    with patch.object(WorkerSlots, "call", counted):
        policyspace.identify(folder, cluster=client, backend="cpu")
    row(["Pass", "Tasks", "KiB out, a task", "KiB back, a task", "Seconds, all tasks"])
    for label, costs in tasks.items():
        sent, received, seconds = np.sum(costs, axis=0)
        row(
            [
                label,
                len(costs),
                f"{sent / len(costs) / 1024:.1f}",
                f"{received / len(costs) / 1024:.1f}",
                f"{seconds:.2f}",
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_shards(folder, arguments.rows)
        ways = {"One worker": 1, "Two workers": 2, "No cluster, two threads": 0}
        times, answers = defaultdict(list), []
        for _ in range(arguments.repeats):
            for title, count in ways.items():
                seconds, result = timed(folder, count)
                times[title].append(seconds)
                answers.append(statistics(result.to_dict()))
                check_agreement(answers[-1], answers[0], 0.01, 1e-4)
        row(["Run", "Seconds", "Range", "Speed"])
        for title, durations in times.items():
            speed = np.median(times["One worker"]) / np.median(durations)
            row([title, f"{np.median(durations):.1f}", f"{min(durations):.1f} to {max(durations):.1f}", f"{speed:.2f}"])
        with workers(2) as client:
            traffic(folder, client)


if __name__ == "__main__":
    main()
