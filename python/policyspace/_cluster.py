"""Has Dask carry the engine's requests to its workers. Scheduling, transport and recovery are Dask's."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import dask.config
from distributed import Client, get_worker

from ._allocator import return_free_memory, reuse_scratch
from ._native import WorkerState

# Seconds to wait for any worker, and between looks at Ctrl-C.
PATIENCE = 60
POLL = 0.1


class WorkerSlot:
    """A worker's share of one log. It moves without its rows, and reads them again where it arrives."""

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
    """One for each worker that the cluster has at the start."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"cluster must be a dask.distributed.Client, and is a {type(client).__name__}")
        client.wait_for_workers(1, timeout=PATIENCE)
        workers = client.scheduler_info(n_workers=-1)["workers"]
        self.memory: int | None = min(
            (own["memory_limit"] for own in workers.values() if own["memory_limit"]), default=None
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
        """None now and then, and at last the answer."""
        task, done = self._submit(slot, label, serve, self._slots[slot], request), threading.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            looks = count(1)
            while not done.wait(POLL):
                if next(looks) % round(PATIENCE / POLL) == 0:
                    # It fails if every worker is lost, and none comes back.
                    self._client.wait_for_workers(1, timeout=PATIENCE)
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
    """Workers let go of their rows when it ends."""
    slots = WorkerSlots(client)
    try:
        # Weights and samples are not the mistake that this warning is for.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield slots
    finally:
        slots.release()


@contextmanager
def slots_at(address: str) -> Iterator[WorkerSlots]:
    with Client(address) as client, slots_of(client) as slots:  # type: ignore[no-untyped-call]
        yield slots
