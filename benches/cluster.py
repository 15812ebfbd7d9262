"""Times one Dask worker against two, each with one thread, and counts what crosses the network.

It needs the Python package, built for release, with its extra `cluster`.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import polars
from distributed import Client

import policyspace
from common import check_agreement, median_time, row, statistics
from policyspace._cluster import Seats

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


@contextmanager
def workers(count: int) -> Iterator[Any]:
    options = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": None}
    with Client(n_workers=count, **options) as client:  # type: ignore[no-untyped-call]
        yield client


def traffic(folder: Path, client: Any) -> None:
    """Each task's bytes out, bytes back and seconds, by what it is for."""
    tasks: dict[str, list[tuple[int, int, float]]] = defaultdict(list)
    call = Seats.call

    def counted(seats: Seats, seat: int, label: str, request: bytes) -> Iterator[bytes | None]:
        start = time.perf_counter()
        for answer in call(seats, seat, label, request):
            if answer is not None:
                tasks[label].append((len(request), len(answer), time.perf_counter() - start))
            yield answer

    with patch.object(Seats, "call", counted):
        policyspace.identify(folder, cluster=client, backend="cpu")
    row(["Pass", "Tasks", "KiB out, a task", "KiB back, a task", "Seconds, all tasks"])
    for label, own in tasks.items():
        sent, received, seconds = np.sum(own, axis=0)
        row([label, len(own), f"{sent / len(own) / 1024:.1f}", f"{received / len(own) / 1024:.1f}", f"{seconds:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name, workers(1) as of_one, workers(2) as of_two:
        folder = Path(name)
        write_shards(folder, arguments.rows)
        ways: dict[str, dict[str, Any]] = {
            "One worker": {"cluster": of_one},
            "Two workers": {"cluster": of_two},
            "No cluster, two threads": {"threads": 2},
        }
        times, answers = defaultdict(list), []
        for _ in range(arguments.repeats):
            for title, options in ways.items():
                seconds, result = median_time(partial(policyspace.identify, folder, backend="cpu", **options), 1)
                times[title].append(seconds)
                answers.append(statistics(result.to_dict()))
                check_agreement(answers[-1], answers[0], 0.01, 1e-4)
        row(["Run", "Seconds", "Speed"])
        for title, own in times.items():
            row([title, f"{np.median(own):.1f}", f"{np.median(times['One worker']) / np.median(own):.2f}"])
        traffic(folder, of_two)


if __name__ == "__main__":
    main()
