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
from ._native import Desk

# Seconds to wait for any worker, and between looks at Ctrl-C.
PATIENCE = 60
POLL = 0.1


class Seat:
    """A worker's share of one log. It moves without its rows, and reads them again where it arrives."""

    def __init__(self) -> None:
        self.desk: Desk | None = None

    def __reduce__(self) -> tuple[type["Seat"], tuple[()]]:
        return Seat, ()

    def __del__(self) -> None:
        if self.desk:
            self.desk = None
            return_free_memory()


def serve(seat: Seat, request: bytes) -> tuple[str, bytes]:
    reuse_scratch()
    worker = get_worker()
    seat.desk = seat.desk or Desk(worker.state.nthreads)
    return worker.address, seat.desk.serve(request)


class Seats:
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
        self._seats = [self._submit(seat, "seat", Seat) for seat in range(len(workers))]

    def __len__(self) -> int:
        return len(self._addresses)

    def _submit(self, seat: int, label: str, *call: Any) -> Any:
        key = f"psi-{label.replace(' ', '_')}-{uuid.uuid4().hex}"
        return self._client.submit(*call, key=key, workers=[self._addresses[seat]], allow_other_workers=True)

    def call(self, seat: int, label: str, request: bytes) -> Iterator[bytes | None]:
        """None now and then, and at last the answer."""
        task, done = self._submit(seat, label, serve, self._seats[seat], request), threading.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            looks = count(1)
            while not done.wait(POLL):
                if next(looks) % round(PATIENCE / POLL) == 0:
                    # It fails if every worker is lost, and none comes back.
                    self._client.wait_for_workers(1, timeout=PATIENCE)
                yield None
            # If its worker was lost, the seat stays with the one that took over.
            self._addresses[seat], answer = task.result()
            yield answer
        finally:
            task.release()

    def release(self) -> None:
        for seat in self._seats:
            seat.release()


@contextmanager
def seats_of(client: Any) -> Iterator[Seats]:
    """Workers let go of their rows when it ends."""
    seats = Seats(client)
    try:
        # Weights and samples are not the mistake that this warning is for.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield seats
    finally:
        seats.release()


@contextmanager
def seats_at(address: str) -> Iterator[Seats]:
    with Client(address) as client, seats_of(client) as seats:  # type: ignore[no-untyped-call]
        yield seats
