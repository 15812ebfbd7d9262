"""Times `psi` against an older build of itself, and tells a real change from noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binom

from common import Array, Psi, Report, check_agreement, median_time, statistics

# The chance that the interval misses the true median ratio, on each side.
TAIL = 0.01
# With fewer, even the range of all the ratios misses more often than that.
LEAST_REPEATS = 7
# Allows for what repeats cannot average out, such as where each build's code lies in memory.
MARGIN = 1.02


@dataclass(frozen=True)
class Race:
    """The seconds of each program, in pairs that ran back to back."""

    ours: Array
    theirs: Array

    def ratios(self) -> Array:
        """In ascending order. Above 1, psi was the faster."""
        return np.sort(self.theirs / self.ours)

    def interval(self) -> tuple[float, float]:
        """The sign test's interval for the median ratio, which a disturbed run hardly moves."""
        ratios = self.ratios()
        rank = int(binom.ppf(TAIL, len(ratios), 0.5))
        return float(ratios[rank - 1]), float(ratios[-rank])

    def is_slower(self) -> bool:
        return self.interval()[1] < 1 / MARGIN

    def is_faster(self) -> bool:
        return self.interval()[0] > MARGIN

    def cells(self) -> list[str]:
        low, high = self.interval()
        verdict = "SLOWER" if self.is_slower() else "faster" if self.is_faster() else "within noise"
        return [
            f"{np.median(self.ours):.2f} s",
            f"{np.median(self.theirs):.2f} s",
            f"{np.median(self.ratios()):.2f}×",
            f"older psi, {low:.2f}× to {high:.2f}×: {verdict}",
        ]


def race(psi: Psi, older: Psi, log: Path, options: Sequence[str], repeats: int) -> Race:
    runs = [partial(program.identify, log, *options) for program in (psi, older)]
    # These untimed runs also bring the log and both programs into the page cache.
    check_same_answer(runs[0](), runs[1]())
    seconds = np.empty((2, repeats))
    for repeat in range(repeats):
        # Each goes first in turn, so that a drift in the machine's speed favours neither.
        for program in (0, 1) if repeat % 2 == 0 else (1, 0):
            seconds[program, repeat] = median_time(runs[program], 1)[0]
    return Race(seconds[0], seconds[1])


def check_same_answer(ours: Report, theirs: Report) -> None:
    if "agents" in ours:
        check_equal("agents", list(ours["agents"]), list(theirs["agents"]))
        for name, report in ours["agents"].items():
            check_same_answer(report, theirs["agents"][name])
        return
    for field in ("rows", "policy", "test", "identified", "complete"):
        check_equal(field, ours[field], theirs[field])
    # A change in rounding sends a network's training along another path, so only its answer must agree.
    if ours["policy"] != "neural":
        check_agreement(statistics(ours), statistics(theirs), 0.05, 2e-4)


def check_equal(field: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"the answers differ in {field}:\n{ours}\n{theirs}")
