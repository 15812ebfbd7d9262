"""What the benchmark scripts share: running `psi`, writing logs and printing tables."""

import argparse
import csv
import json
import resource
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Report = dict[str, Any]
# The exit codes that come with a report.
ANSWERED = (0, 3, 4)


class Psi:
    """The program, and a scratch folder for its logs."""

    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder

    def run(self, *arguments: object) -> Report:
        command = [self.program, *map(str, arguments), "--json"]
        run = subprocess.run(command, capture_output=True)
        if run.returncode not in ANSWERED:
            run.check_returncode()
        report: Report = json.loads(run.stdout)
        return report

    def identify(self, log: Path, *options: object) -> Report:
        return self.run("identify", log, "--backend", "cpu", *options)

    def timed(self, log: Path, *options: object) -> tuple[float, Report]:
        """The median of five whole runs of the process."""
        return median_time(lambda: self.identify(log, *options))

    def peak_mebibytes(self, log: Path, *options: str) -> float:
        # A child forked from this process would count this process's own memory.
        command = ["/usr/bin/time", "-f", "%M", self.program, "identify", str(log), "--backend", "cpu", *options]
        return int(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1]) / 1024

    def synth(self, *options: object) -> Path:
        self.run("synth", "--out", self.folder / "synth.h5", *options)
        return self.folder / "synth.h5"

    def write(self, **arrays: Array) -> Path:
        with h5py.File(self.folder / "written.h5", "w") as file:
            file.update(arrays)
        return self.folder / "written.h5"

    def write_table(self, columns: dict[str, Array]) -> Path:
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        with open(self.folder / "written.csv", "w", newline="") as file:
            csv.writer(file).writerows([list(columns), *rows])
        return self.folder / "written.csv"


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def median_time(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), outcome


def alternating(first: Callable[[], Any], second: Callable[[], Any], repeats: int = 11) -> tuple[float, float]:
    """The median seconds of two quick jobs, run in turn so that a busy machine slows both alike."""
    times = np.median([[median_time(work, 1)[0] for work in (first, second)] for _ in range(repeats)], axis=0)
    return float(times[0]), float(times[1])


def numpy_gflops() -> float:
    """The speed of numpy's float32 matrix product, which stands for what these cores can do."""
    matrix = np.ones((3000, 3000), dtype=np.float32)
    return 2 * 3000**3 / median_time(lambda: matrix @ matrix)[0] / 1e9


def read(log: Path) -> tuple[Array, Array]:
    with h5py.File(log) as file:
        return file["observations"][:], file["actions"][:]


def statistics(report: Report) -> Array:
    return np.array([unit["statistic"] for unit in report["units"]])


def check_agreement(ours: Array, theirs: Array, absolute: float, relative: float) -> None:
    if not np.allclose(ours, theirs, atol=absolute, rtol=relative):
        raise SystemExit(f"the answers differ:\n{ours}\n{theirs}")


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main(description: str | None, parts: Sequence[Callable[[Psi], None]]) -> None:
    """Runs the parts named on the command line, or all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("psi", help="the program, built with --release")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(by_name)}")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in arguments.parts or by_name:
            by_name[name](Psi(arguments.psi, Path(folder)))
