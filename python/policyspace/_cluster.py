"""Sends the engine's requests to Dask's workers. Dask does the scheduling, transport and recovery."""

import ctypes
import os
import platform
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any

import dask.config
from distributed import Client, get_worker

from ._native import WorkerState

# These are the seconds to wait for any worker, and between checks for Ctrl-C.
WORKER_TIMEOUT = 60
POLL = 0.1

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

# These parameters of `mallopt` are from malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_SCRATCH = 4 << 20


@cache
def reuse_scratch() -> None:
    """Raise glibc's thresholds.

    Dask has all but tiny buffers returned at once, so each block would fault its pages in again.
    """
    if GLIBC and "MALLOC_TRIM_THRESHOLD_" in os.environ and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_SCRATCH)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_SCRATCH)


def return_free_memory() -> None:
    """Freed rows would otherwise still count against the worker's limit."""
    if GLIBC:
        GLIBC.malloc_trim(0)


class WorkerSlot:
    """A worker's share of one log. It is pickled without its rows, and reads them again where it arrives."""

    def __init__(self) -> None:
        self.worker_state: WorkerState | None = None

    def __reduce__(self) -> tuple[type["WorkerSlot"], tuple[()]]:
        return WorkerSlot, ()

    def __del__(self) -> None:
        if self.worker_state:
            self.worker_state = None
            return_free_memory()


def serve(slot: WorkerSlot, request: bytes) -> tuple[str, bytes]:
    reuse_scratch()
    worker = get_worker()
    slot.worker_state = slot.worker_state or WorkerState(worker.state.nthreads)
    return worker.address, slot.worker_state.serve(request)


class WorkerSlots:
    """Holds a slot for each worker that the cluster has at the start."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"cluster must be a dask.distributed.Client, and is a {type(client).__name__}")
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT)
        workers = client.scheduler_info(n_workers=-1)["workers"]
        self.memory: int | None = min(
            (worker["memory_limit"] for worker in workers.values() if worker["memory_limit"]), default=None
        )
        self._client: Any = client
        self._addresses = list(workers)
        self._slots = [self._submit(slot, "slot", WorkerSlot) for slot in range(len(workers))]

    def __len__(self) -> int:
        return len(self._addresses)

    def _submit(self, slot: int, label: str, *call: Any) -> Any:
        key = f"psi-{label.replace(' ', '_')}-{uuid.uuid4().hex}"
        return self._client.submit(*call, key=key, workers=[self._addresses[slot]], allow_other_workers=True)

    def call(self, slot: int, label: str, request: bytes) -> Iterator[bytes | None]:
        """Yield None at each poll, so that the caller can cancel, and at last the answer."""
        task, done = self._submit(slot, label, serve, self._slots[slot], request), threading.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            polls = count(1)
            while not done.wait(POLL):
                if next(polls) % round(WORKER_TIMEOUT / POLL) == 0:
                    # It fails if every worker is lost, and none comes back.
                    self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT)
                yield None
            # If its worker was lost, the slot stays with the one that took over.
            self._addresses[slot], answer = task.result()
            yield answer
        finally:
            task.release()

    def release(self) -> None:
        for slot in self._slots:
            slot.release()


@contextmanager
def slots_of(client: Any) -> Iterator[WorkerSlots]:
    """Open the slots, and have the workers free their rows afterwards."""
    slots = WorkerSlots(client)
    try:
        # Weights and samples make large requests on purpose, so Dask's warning does not apply.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield slots
    finally:
        slots.release()


@contextmanager
def slots_at(address: str) -> Iterator[WorkerSlots]:
    with Client(address) as client, slots_of(client) as slots:  # type: ignore[no-untyped-call]
        yield slots
