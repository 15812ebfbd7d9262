"""The `psi` program, which here can also take `--cluster`, and audit a policy."""

import sys
from contextlib import ExitStack
from pathlib import Path

from . import _native
from ._adapters import Adapter, adapt
from ._logged import Logged
from ._subject import Subject


class Host:
    """What the program asks of Python."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    def connect(self, address: str) -> object:
        try:
            from ._cluster import slots_at
        except ImportError as error:
            raise ImportError("it needs Dask: pip install 'dask[distributed]'") from error
        return self._stack.enter_context(slots_at(address))

    def policy(self, path: Path) -> Adapter:
        return adapt(path)

    def subject(self, policy: Adapter, observations: _native.Observations, returns: str | None) -> Subject:
        return Subject(policy, Logged(observations), returns, spell=lambda option, value: f"--{option} {value}")


def main() -> int:
    with ExitStack() as stack:
        return _native.psi(["psi", *sys.argv[1:]], Host(stack))


if __name__ == "__main__":
    sys.exit(main())
