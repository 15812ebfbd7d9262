"""Times `psi` beside the Python that it replaces, and checks that the answers agree.

Prints a row for each workload: psi's seconds, the peer's, and their ratio. Long peer loops are timed on a
sample of their fits and scaled up.

With --older, an older `psi` is one more peer, on these workloads and on shorter ones that reach the rest of the
engine. The script then fails if any workload has become slower, beyond noise.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
import polars
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression

import older
from common import Array, Psi, alternating, check_agreement, numpy_gflops, read, row, statistics

EXHAUSTIVE = ("--rule", "combinatorial", "--search", "exhaustive")


# psi's seconds, the peer's, and how the peer was timed.
Timing = tuple[float, float, str]


@dataclass(frozen=True)
class Workload:
    title: str
    rows: float
    write_log: Callable[[Psi, int], Path]
    options: tuple[str, ...] = ()
    python_peer: Callable[[Psi, Path], Timing] | None = None


def linear_log(psi: Psi, rows: int, **shape: object) -> Path:
    return psi.synth("--rows", rows, *(f"--{option}={value}" for option, value in shape.items()))


def neural_log(psi: Psi, rows: int) -> Path:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 12))
    x[:, 1:] = 0.5 * x[:, :-1] + 0.87 * x[:, 1:]
    mean = np.tanh(x[:, ::2] @ random.normal(size=(6, 8))) @ random.normal(size=8) / 2
    return psi.write(observations=x.astype("f4"), actions=mean + 0.5 * random.normal(size=rows))


def clipped_log(psi: Psi, rows: int) -> Path:
    x, actions = read(linear_log(psi, rows, features=16, actions=2, policy="gaussian"))
    return psi.write(observations=x, actions=np.clip(actions / actions.std(axis=0), -1, 1))


def agents_log(psi: Psi, rows: int) -> Path:
    x, actions = read(linear_log(psi, rows, features=16))
    return psi.write(observations=x, actions=actions, agent=np.arange(rows) // 5000)


def text_log(psi: Psi, rows: int) -> Path:
    x, actions = read(linear_log(psi, rows, features=16, actions=1, policy="gaussian"))
    log, names = psi.folder / "log.csv", [*(f"x{index}" for index in range(16)), "action"]
    np.savetxt(log, np.c_[x, actions], fmt="%.6g", delimiter=",", header=",".join(names), comments="")
    return log


def logistic(x: Array, actions: Array, start: Any = None, kept: Any = None) -> tuple[float, float, Any]:
    """One fit's seconds and log-likelihood, and the model."""
    began = time.perf_counter()
    model = LogisticRegression(C=np.inf, tol=1e-6, max_iter=1000, warm_start=start is not None)
    if start is not None:
        model.coef_, model.intercept_ = start.coef_[:, kept], start.intercept_.copy()
    x = x if kept is None else x[:, kept]
    log_likelihood = model.fit(x, actions).predict_log_proba(x)[np.arange(len(x)), actions].sum()
    return time.perf_counter() - began, float(log_likelihood), model


def simplified_boltzmann(psi: Psi, log: Path) -> Timing:
    seconds, report = psi.timed(log)
    x, actions = read(log)
    x = x.astype(np.float64)
    first, full, model = logistic(x, actions)
    sample = [4, 5, 14, 15, 24, 25]
    fits = [logistic(x, actions, model, np.arange(32) != unit) for unit in sample]
    check_agreement(statistics(report)[sample], np.array([2 * (full - fit[1]) for fit in fits]), 0.05, 2e-4)
    return seconds, first + 32 * float(np.mean([fit[0] for fit in fits])), "7 of 33 fits"


def simplified_torch(psi: Psi, log: Path) -> Timing:
    import torch_baseline  # PyTorch is large, and the other parts run without it.

    seconds, report = psi.timed(log)
    runs = [torch_baseline.timed_statistics(log, 1 - np.eye(32), 32) for _ in range(3)]
    check_agreement(statistics(report), runs[0][1], 0.1, 1e-3)
    return seconds, float(np.median([run[0] for run in runs])), f"whole, on {torch_baseline.DEVICE}"


def exhaustive_boltzmann(psi: Psi, log: Path) -> Timing:
    seconds, _ = psi.timed(log, *EXHAUSTIVE)
    psi.identify(log, *EXHAUSTIVE, "--out", psi.folder / "result.h5")
    sample = np.sort(np.random.default_rng(0).choice(np.arange(1, 1024), 32, replace=False))
    with h5py.File(psi.folder / "result.h5") as result:
        masks, ours = result["subsets/kept"][sample] == 1, result["subsets/statistic"][sample]
    x, actions = read(log)
    x = x.astype(np.float64)
    _, full, _ = logistic(x, actions)
    fits = [logistic(x, actions, kept=mask) for mask in masks]
    check_agreement(ours, np.array([2 * (full - fit[1]) for fit in fits]), 0.02, 1e-4)
    return seconds, 1024 * float(np.mean([fit[0] for fit in fits])), "32 of 1,024 fits"


def centred_gram(x: Array, actions: Array) -> Array:
    both = np.c_[x, actions].astype(np.float64)
    both -= both.mean(axis=0)
    gram: Array = both.T @ both
    return gram


def added_residual(gram: Array, features: int, dropped: Array) -> tuple[Array, Array]:
    """The full fit's residual sums of squares, and what each row of `dropped` adds to them."""
    inverse = np.linalg.inv(gram[:features, :features])
    weights = inverse @ gram[:features, features:]
    residual = np.diag(gram[features:, features:] - gram[features:, :features] @ weights)
    blocks, dropped_weights = inverse[dropped[:, :, None], dropped[:, None, :]], weights[dropped]
    return residual, (dropped_weights * np.linalg.solve(blocks, dropped_weights)).sum(axis=1)


def simplified_gaussian(psi: Psi, log: Path) -> Timing:
    report = psi.identify(log)

    def gram_only() -> tuple[Array, Array, Array]:
        x, actions = read(log)
        return x.T @ x, x.T @ actions, actions.T @ actions

    seconds, theirs = alternating(lambda: psi.identify(log), gram_only)
    residual, added = added_residual(centred_gram(*read(log)), 64, np.arange(64)[:, None])
    check_agreement(statistics(report), report["rows"] * np.log1p(added / residual).sum(axis=1), 0.01, 1e-4)
    return seconds, theirs, "whole, in float32"


def exhaustive_gaussian(psi: Psi, log: Path) -> Timing:
    seconds, report = psi.timed(log, *EXHAUSTIVE)
    gram, count = centred_gram(*read(log)), 1 << 19
    masks = np.random.default_rng(0).random((count, 28)) < 0.5
    (answer,) = [np.array([unit["name"] not in names for unit in report["units"]]) for names in report["identified"]]
    masks[:28], masks[28] = answer | np.eye(28, dtype=bool), answer
    began, accepted = time.perf_counter(), np.zeros(count, dtype=bool)
    for size in range(1, 29):
        chosen = masks.sum(axis=1) == size
        residual, added = added_residual(gram, 28, np.nonzero(masks[chosen])[1].reshape(-1, size))
        accepted[chosen] = report["rows"] * np.log1p(added[:, 0] / residual) <= chi2.isf(0.01 / 2**28, size)
    theirs = (time.perf_counter() - began) * 2**28 / count
    # Exactly the subsets that hold psi's answer must pass.
    check_agreement(accepted, ~(masks & ~answer).any(axis=1), 0, 0)
    return seconds, theirs, "2^19 of 2^28 subsets"


def table_run(psi: Psi, log: Path, suffix: str) -> Timing:
    """A run from a table, beside polars' read of that table plus the run from HDF5."""
    x, actions = read(log)
    frame = polars.from_numpy(x).with_columns(action=actions.reshape(-1))
    table = psi.folder / f"log.{suffix}"
    getattr(frame, f"write_{suffix}")(table)
    load = getattr(polars, f"read_{suffix}")
    check_agreement(statistics(psi.identify(table)), statistics(psi.identify(log)), 0.01, 1e-4)
    ours, theirs = alternating(lambda: psi.identify(table), lambda: (load(table), psi.identify(log)))
    return ours, theirs, f"whole; psi takes {ours / theirs:.2f} times as long"


def kernels(psi: Psi) -> None:
    """Each hot kernel's GFLOP/s, as a share of numpy's float32 matrix product."""
    peak = numpy_gflops()
    row(["float32 matrix product", "numpy", f"{peak:.0f}", "100%"])
    for run in psi.run("bench", "--size", "standard", "--backend", "cpu")["runs"]:
        for name, kernel in run["by_kernel"].items():
            if kernel["seconds"] > 0.1 * run["seconds"]:
                row([name, run["workload"], f"{kernel['gflops']:.0f}", f"{kernel['gflops'] / peak:.0%}"])


WORKLOADS = {
    "simplified_boltzmann": Workload(
        "Simplified, Boltzmann", 1e6, partial(linear_log, features=32), (), simplified_boltzmann
    ),
    "simplified_torch": Workload(
        "Simplified, Boltzmann, beside PyTorch", 1e6, partial(linear_log, features=32), (), simplified_torch
    ),
    "exhaustive_boltzmann": Workload(
        "Exhaustive, Boltzmann", 1e5, partial(linear_log, features=10), EXHAUSTIVE, exhaustive_boltzmann
    ),
    "simplified_gaussian": Workload(
        "Simplified, Gaussian",
        4e6,
        partial(linear_log, features=64, used=4, policy="gaussian"),
        (),
        simplified_gaussian,
    ),
    "exhaustive_gaussian": Workload(
        "Exhaustive, Gaussian",
        1e5,
        partial(linear_log, features=28, actions=1, policy="gaussian"),
        EXHAUSTIVE,
        exhaustive_gaussian,
    ),
    "neural": Workload("The paper's network", 1e5, neural_log, ("--policy", "neural", "--test", "lr")),
    "clipped": Workload("Clipped Gaussian", 3e5, clipped_log, ("--bounds=-1,1",)),
    "agents": Workload("By agent", 5e5, agents_log, ("--by", "agent")),
    "flips": Workload("Sign flips", 2e5, partial(linear_log, features=16), ("--test", "robust")),
    # These rows take 64 MB as singles, so most are read again on every pass.
    "streamed": Workload("Streamed", 1e6, partial(linear_log, features=16), ("--memory", "8M")),
    "pruned": Workload("Pruned search", 5e5, partial(linear_log, features=14, used=4), ("--rule", "combinatorial")),
    "text": Workload("Reading CSV", 5e5, text_log),
    **{
        f"{suffix}_{policy}": Workload(
            f"From {title}, {policy.capitalize()}",
            1e6,
            partial(linear_log, features=32, policy=policy, actions=actions),
            (),
            partial(table_run, suffix=suffix),
        )
        for suffix, title in (("csv", "CSV"), ("parquet", "Parquet"))
        for policy, actions in (("boltzmann", 4), ("gaussian", 1))
    },
}
PARTS = [*WORKLOADS, "kernels"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("psi", help="the program, built with --release")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--older", metavar="PSI", help="an older program, built in the same way")
    parser.add_argument("--only-older", action="store_true", help="leave out the Python peers and the kernels")
    parser.add_argument("--repeats", type=int, default=11, help="timed runs of psi and of the older program")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every log's rows, for a quick trial")
    arguments = parser.parse_intermixed_args()
    for name in arguments.parts:
        if name not in PARTS:
            parser.error(f"there is no part {name}; choose from {', '.join(PARTS)}")
        if name in WORKLOADS and not (WORKLOADS[name].python_peer or arguments.older):
            parser.error(f"{name} has no Python peer, so it needs --older")
    if arguments.only_older and not arguments.older:
        parser.error("--only-older needs --older")
    if arguments.repeats < older.LEAST_REPEATS:
        parser.error(f"judging noise takes at least {older.LEAST_REPEATS} --repeats")
    if not arguments.scale > 0:
        parser.error("--scale must be above 0")
    return arguments


def run_workload(psi: Psi, workload: Workload, arguments: argparse.Namespace) -> bool:
    """Prints a row for each peer. Returns whether psi is slower than the older program."""
    python_peer = None if arguments.only_older else workload.python_peer
    if not (python_peer or arguments.older):
        return False
    log = workload.write_log(psi, round(workload.rows * arguments.scale))
    if python_peer:
        ours, theirs, note = python_peer(psi, log)
        row([workload.title, f"{ours:.2f} s", f"{theirs:.3g} s", f"{theirs / ours:.3g}×", note])
    if not arguments.older:
        return False
    race = older.race(psi, Psi(arguments.older, psi.folder), log, workload.options, arguments.repeats)
    row([workload.title, *race.cells()])
    return race.is_slower()


def main() -> None:
    arguments, slower = parse_arguments(), []
    with TemporaryDirectory() as folder:
        psi = Psi(arguments.psi, Path(folder))
        for name in arguments.parts or PARTS:
            if name in WORKLOADS:
                if run_workload(psi, WORKLOADS[name], arguments):
                    slower.append(name)
            elif not arguments.only_older:
                kernels(psi)
    if slower:
        raise SystemExit(f"slower than the older psi, beyond noise: {', '.join(slower)}")


if __name__ == "__main__":
    main()
