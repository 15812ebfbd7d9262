"""Times psi on wide and long logs in CPU seconds, beside its default run on a narrow deep agent.

The logs of agents are flat HDF5, and the bandit's is a table with the action in `item_id`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from common import Psi, cpu_seconds, row

ROWS, COLUMNS = 30_000, 20


def timed(psi: Psi, log: Path, *options: str) -> tuple[float, list[list[str]]]:
    start = cpu_seconds()
    report = psi.identify(log, "--threads", 1, *options)
    return cpu_seconds() - start, report["identified"]


def curved(psi: Psi, rows: int, columns: int) -> float:
    """An agent that reads three of the columns. Every size must give that answer."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns), np.float32)
    actions = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.3 * random.standard_normal(rows)
    seconds, identified = timed(psi, psi.write(observations=x, actions=actions))
    if identified != [[f"observations[{column}]" for column in range(3)]]:
        raise SystemExit(f"{rows} × {columns} gives {identified}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("psi", help="the program, built with --release")
    for name in ("narrow", "wide", "bandit"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        psi = Psi(arguments.psi, Path(folder))
        runs = {
            "narrow": timed(psi, arguments.narrow)[0],
            "wide": timed(psi, arguments.wide)[0],
            "wide, `--policy gaussian`": timed(psi, arguments.wide, "--policy", "gaussian")[0],
            "bandit": timed(psi, arguments.bandit, "--actions", "item_id")[0],
        }
        sizes = [(ROWS, COLUMNS), (10 * ROWS, COLUMNS), (ROWS, 10 * COLUMNS)]
        scaled = {f"{rows:,} × {columns}": curved(psi, rows, columns) for rows, columns in sizes}
    for table in (runs, scaled):
        first = next(iter(table.values()))
        for name, seconds in table.items():
            row([name, f"{seconds:.1f}", f"{seconds / first:.1f}"])


if __name__ == "__main__":
    main()
