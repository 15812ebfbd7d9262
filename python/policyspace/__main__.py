"""The `psi` program, which here can also take `--cluster`."""

import sys
from contextlib import ExitStack

from . import _native


def main() -> int:
    with ExitStack() as stack:

        def connect(address: str) -> object:
            try:
                from ._cluster import seats_at
            except ImportError as error:
                raise ImportError("it needs Dask: pip install 'dask[distributed]'") from error
            return stack.enter_context(seats_at(address))

        return _native.psi(["psi", *sys.argv[1:]], connect)


if __name__ == "__main__":
    sys.exit(main())
