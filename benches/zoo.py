"""Scores psi and hidimstat's LOCO and CFI on logs of deep agents, and times them.

Each log is flat HDF5, with the columns that its agent sees in the root attribute `true_features`.
Every method runs on one thread, a log to a core, and is charged its CPU seconds.
"""

import argparse
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
from hidimstat import CFI, LOCO
from scipy.stats import t as student
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from common import Array, Psi, cpu_seconds, read, row

SIGNIFICANCE = 0.01
# One episode in this many is held out.
HELD_OUT_EVERY = 4
LEAST_PROBABILITY = 1e-12
PERMUTATIONS = 10


@dataclass(frozen=True)
class Score:
    is_wrong: bool
    found: int
    seen: int
    seconds: float


def peer(method: type, log: Path) -> set[int]:
    """hidimstat on an MLP with two layers of 64 that stops early.

    Its own test takes rows as independent, so its losses go to a t-test on held-out episodes instead.
    """
    x, actions = read(log)
    with h5py.File(log) as file:
        episodes = np.r_[0, np.cumsum(file["timeouts"][:-1])]
    varying = np.flatnonzero(x.std(axis=0) > 0)
    x = (x[:, varying] - x[:, varying].mean(axis=0)) / x[:, varying].std(axis=0)
    held_out, is_discrete = episodes % HELD_OUT_EVERY == 0, actions.ndim == 1
    kind = MLPClassifier if is_discrete else MLPRegressor
    model = kind(hidden_layer_sizes=(64, 64), early_stopping=True, random_state=0)
    model.fit(x[~held_out], actions[~held_out])
    sums: list[Array] = []

    def loss(taken: Array, predicted: Array) -> float:
        if is_discrete:
            each = -np.log((predicted * (model.classes_ == taken[:, None])).sum(axis=1) + LEAST_PROBABILITY)
        else:
            each = ((predicted - taken) ** 2).sum(axis=1)
        sums.append(np.bincount(episodes[held_out] // HELD_OUT_EVERY, each))
        return float(each.mean())

    options = (
        {"n_permutations": PERMUTATIONS, "feature_types": "continuous", "random_state": 0} if method is CFI else {}
    )
    importance = method(
        model,
        method="predict_proba" if is_discrete else "predict",
        loss=loss,
        statistical_test=lambda _: SimpleNamespace(pvalue=np.ones(len(varying))),
        **options,
    )
    importance.fit(x[~held_out], actions[~held_out]).importance(x[held_out], actions[held_out])
    # The first loss is that of the full model.
    lost = np.reshape(sums[1:], (len(varying), -1, len(sums[0]))).mean(axis=1) - sums[0]
    critical = student.isf(SIGNIFICANCE / len(varying), len(sums[0]) - 1)
    errors = lost.std(axis=1, ddof=1) / np.sqrt(len(sums[0]))
    return set(varying[lost.mean(axis=1) > critical * errors].tolist())


def identifying(program: str, options: list[str], log: Path) -> set[int]:
    report = Psi(program, log.parent).identify(log, "--threads", 1, *options)
    return {index for index, unit in enumerate(report["units"]) if unit["verdict"] == "used"}


def score(method: Callable[[Path], set[int]], log: Path) -> Score:
    with h5py.File(log) as file:
        truth = set(file.attrs["true_features"].tolist())
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        start = cpu_seconds()
        claimed = method(log)
        return Score(bool(claimed - truth), len(claimed & truth), len(truth), cpu_seconds() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("psi", help="the program, built with --release")
    parser.add_argument("logs", type=Path, nargs="+")
    arguments = parser.parse_args()
    methods: dict[str, Callable[[Path], set[int]]] = {
        "`psi identify`": partial(identifying, arguments.psi, []),
        "hidimstat's LOCO": partial(peer, LOCO),
        "hidimstat's CFI": partial(peer, CFI),
    }
    row(["Method", "Logs with a false claim", "Seen inputs found", "CPU seconds a log"])
    with ProcessPoolExecutor() as pool:
        for name, method in methods.items():
            scores = list(pool.map(partial(score, method), arguments.logs))
            wrong = f"{sum(result.is_wrong for result in scores)} of {len(scores)}"
            found = f"{sum(result.found for result in scores)} of {sum(result.seen for result in scores)}"
            row([name, wrong, found, f"{np.mean([result.seconds for result in scores]):.1f}"])


if __name__ == "__main__":
    main()
