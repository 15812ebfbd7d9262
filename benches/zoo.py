"""Scores psi and two scikit-learn methods on logs of deep agents, and times them.

Each log is flat HDF5, with the columns that its agent sees in the root attribute `true_features`.
Every method runs on one thread, a log to a core, and is charged its CPU seconds.
"""

import argparse
import resource
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy.stats import t as student
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from common import Array, Psi, read, row

SIGNIFICANCE = 0.01
# One episode in this many is held out.
HELD_OUT_EVERY = 4
LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Score:
    is_wrong: bool
    found: int
    seen: int
    seconds: float


class Peer:
    """Networks of two layers of 64 that stop early, compared by a t-test on held-out episodes."""

    def __init__(self, log: Path) -> None:
        x, self.actions = read(log)
        with h5py.File(log) as file:
            episodes = np.r_[0, np.cumsum(file["timeouts"][:-1])]
        self.varying = np.flatnonzero(x.std(axis=0) > 0)
        self.x = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
        self.held_out = episodes % HELD_OUT_EVERY == 0
        self.episodes = episodes[self.held_out] // HELD_OUT_EVERY

    def fit(self, columns: Array) -> Callable[[Array], Array]:
        """Returns each held-out row's loss, as a function of those rows' features."""
        is_discrete = self.actions.ndim == 1
        kind = MLPClassifier if is_discrete else MLPRegressor
        model = kind(hidden_layer_sizes=(64, 64), early_stopping=True, random_state=0)
        model.fit(self.x[~self.held_out][:, columns], self.actions[~self.held_out])
        taken = self.actions[self.held_out]

        def losses(x: Array) -> Array:
            if not is_discrete:
                return np.asarray(((model.predict(x[:, columns]) - taken) ** 2).sum(axis=1))
            chances = (model.predict_proba(x[:, columns]) * (model.classes_ == taken[:, None])).sum(axis=1)
            return np.asarray(-np.log(chances + LEAST_PROBABILITY))

        return losses

    def claims(self, losses_without: Callable[[int], Array], full: Array) -> set[int]:
        def is_worse(feature: int) -> bool:
            sums = np.bincount(self.episodes, losses_without(feature) - full)
            critical = student.isf(SIGNIFICANCE / len(self.varying), len(sums) - 1)
            return bool(sums.mean() > critical * sums.std(ddof=1) / np.sqrt(len(sums)))

        return set(filter(is_worse, self.varying.tolist()))


def refitting(log: Path) -> set[int]:
    peer = Peer(log)
    x = peer.x[peer.held_out]
    return peer.claims(lambda feature: peer.fit(peer.varying[peer.varying != feature])(x), peer.fit(peer.varying)(x))


def permuting(log: Path) -> set[int]:
    peer = Peer(log)
    x, losses, random = peer.x[peer.held_out], peer.fit(peer.varying), np.random.default_rng(0)

    def permuted(feature: int) -> Array:
        shuffled = x.copy()
        shuffled[:, feature] = random.permutation(x[:, feature])
        return losses(shuffled)

    return peer.claims(permuted, losses(x))


def identifying(program: str, options: list[str], log: Path) -> set[int]:
    report = Psi(program, log.parent).identify(log, "--threads", 1, *options)
    return {index for index, unit in enumerate(report["units"]) if unit["verdict"] == "used"}


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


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
        "scikit-learn's MLP, refitted without each feature": refitting,
        "scikit-learn's MLP, permutation importance": permuting,
    }
    row(["Method", "Logs with a false claim", "Seen inputs found", "CPU seconds a log"])
    with ProcessPoolExecutor() as pool:
        for name, method in methods.items():
            scores = list(pool.map(partial(score, method), arguments.logs))
            wrong = f"{sum(own.is_wrong for own in scores)} of {len(scores)}"
            found = f"{sum(own.found for own in scores)} of {sum(own.seen for own in scores)}"
            row([name, wrong, found, f"{np.mean([own.seconds for own in scores]):.1f}"])


if __name__ == "__main__":
    main()
