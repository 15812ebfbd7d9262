"""Times choice sets beside xlogit, and measures how often intervals, depths and the gate are wrong."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars
from xlogit import MultinomialLogit

from common import Array, Psi, Report, check_agreement, main, row, statistics

Random = np.random.Generator
# At this level, 1 in 20 intervals may miss.
LOOSE = ("--significance", 0.05, "--correction", "none")
GATE = ("--forbid", "observations[1]", "--min-effect", 0.005)


def choose(scores: Array, random: Random) -> Array:
    return np.asarray((scores + random.gumbel(size=scores.shape)).argmax(axis=1))


def smooth(random: Random, episodes: int, steps: int, width: int, memory: float) -> Array:
    x = random.normal(size=(episodes, steps, width))
    for step in range(1, steps):
        x[:, step] = memory * x[:, step - 1] + np.sqrt(1 - memory**2) * x[:, step]
    return x


def write_episodes(psi: Psi, x: Array, actions: Array) -> Path:
    episodes, steps, width = x.shape
    ends = np.arange(episodes * steps) % steps == steps - 1
    return psi.write(observations=x.reshape(-1, width), actions=actions.ravel(), timeouts=ends)


def xlogit(psi: Psi) -> None:
    """The peer starts each refit from the full fit's weights, and skips its standard errors."""
    decisions, alternatives, width = 100_000, 20, 16
    random = np.random.default_rng(0)
    items = random.normal(size=(decisions, alternatives, width))
    items[..., 1:] = 0.5 * items[..., :-1] + 0.87 * items[..., 1:]
    items = items.astype("f4")
    chosen = choose(items[..., ::2] @ random.normal(size=width // 2) / 3, random)
    names = [f"f{index}" for index in range(width)]
    case, item = np.divmod(np.arange(decisions * alternatives), alternatives)
    long, flags = items.reshape(-1, width), item == chosen[case]

    def fit(columns: Array, start: Array | None) -> MultinomialLogit:
        model, kept_names = MultinomialLogit(), [names[column] for column in columns]
        x = long[:, columns].astype(np.float64)
        model.fit(x, flags, kept_names, alts=item, ids=case, init_coeff=start, skip_std_errs=True, verbose=0)
        return model

    start = time.perf_counter()
    full = fit(np.arange(width), None)
    others = (np.delete(np.arange(width), dropped) for dropped in range(width))
    wanted = np.array([2 * (full.loglikelihood - fit(kept, full.coeff_[kept]).loglikelihood) for kept in others])
    theirs = time.perf_counter() - start

    table = psi.folder / "long.parquet"
    polars.DataFrame(long, schema=names).with_columns(case=case, action=flags).write_parquet(table)
    array = psi.write(items=items, actions=chosen)
    row(["Log", "psi", "xlogit, 17 fits", "Ratio"])
    for title, log, options in (
        ("An array of steps × actions × features, in HDF5", array, ("--per-action", "f=items", "--no-intercept")),
        ("A row per alternative, in Parquet", table, ("--decision", "case")),
    ):
        ours, report = psi.timed(log, *options)
        check_agreement(statistics(report), wanted, 0.01, 1e-4)
        row([title, f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}×"])


def intervals(psi: Psi) -> None:
    def continuous(random: Random, memory: float, shape: Callable[[Array], Array]) -> Path:
        x, noise = smooth(random, 50, 100, 2, memory), smooth(random, 50, 100, 1, memory)[..., 0]
        return write_episodes(psi, x, shape(x[..., 0]) + 0.5 * x[..., 1] + noise)

    def discrete(random: Random) -> Path:
        x = random.normal(size=(5000, 2))
        return psi.write(observations=x, actions=choose(np.outer(x[:, 1], [0, 1]), random))

    # The information that a standard normal score gives about a logistic coin.
    p = 1 / (1 + np.exp(-np.random.default_rng(0).normal(size=10**7)))
    of_coin = np.log(2) + np.mean(p * np.log(p) + (1 - p) * np.log(1 - p))
    of_half = 0.5 * np.log(1.25)
    kinds: list[tuple[str, Callable[[Random], Path], float, int]] = [
        ("Amounts", lambda random: continuous(random, 0, np.negative), of_half, 400),
        ("Choices", discrete, of_coin, 400),
        ("Amounts, with smooth noise", lambda random: continuous(random, 0.9, np.negative), of_half, 400),
        ("A nonlinear agent", lambda random: continuous(random, 0, lambda x: 2 * np.sin(2 * x)), of_half, 100),
    ]
    row(["Kind of log", "Logs", "Covered", "Median width", "True effect"])
    for title, make, truth, logs in kinds:
        units = [psi.identify(make(np.random.default_rng(seed)), *LOOSE)["units"][1] for seed in range(logs)]
        low, high = (np.array([unit[end] for unit in units]) for end in ("effect_low", "effect_high"))
        covered = np.mean((low <= truth) & (truth <= high))
        row([title, logs, f"{covered:.2f}", f"{np.median(high - low):.3f}", f"{truth:.3f}"])


def gate(psi: Psi) -> None:
    """Each forbidden effect is either nothing, or a little above the least that matters."""
    size = np.sqrt(np.expm1(2 * 0.006))
    kinds: dict[str, Callable[[Array, Array], Array]] = {
        "Unused": lambda forbidden, other: other,
        "Unused, by a nonlinear agent": lambda forbidden, other: 2 * np.sin(2 * other),
        "0.006 nats, in a line": lambda forbidden, other: other + size * forbidden,
        "0.006 nats, in a ripple": lambda forbidden, other: other + size * np.sqrt(2) * np.cos(6 * forbidden),
        "0.006 nats, in a product": lambda forbidden, other: other + size * forbidden * other,
        "0.006 nats, by a nonlinear agent": lambda forbidden, other: 2 * np.sin(2 * other) + size * forbidden,
    }
    row(["The forbidden feature", "Shown absent", "Cannot tell", "Used"])
    for title, mean in kinds.items():
        rulings = []
        for seed in range(30):
            random = np.random.default_rng(seed)
            x = random.normal(size=(20_000, 2))
            log = psi.write(observations=x, actions=mean(x[:, 1], x[:, 0]) + random.normal(size=len(x)))
            rulings.append(psi.identify(log, *GATE)["gate"]["ruling"])
        row([title, *(rulings.count(ruling) for ruling in ("absent", "cannot_tell", "used"))])


def memory(psi: Psi) -> None:
    def run(seed: int, shape: Callable[[Array], Array], frames: int, copies: float) -> Report:
        random = np.random.default_rng(seed)
        x = smooth(random, 200, 60, 3, 0.8)
        seen = np.mean([np.roll(x[..., 0], lag, axis=1) for lag in range(frames)], axis=0)
        actions = shape(seen) + 0.3 * random.normal(size=seen.shape)
        for step in range(1, 60):
            actions[:, step] += copies * actions[:, step - 1]
        return psi.identify(write_episodes(psi, x, actions), "--lags", 4)

    shapes: dict[str, Callable[[Array], Array]] = {
        "Linear": np.positive,
        "Slightly bent": lambda x: x + 0.03 * x**2,
        "A sine": lambda x: np.sin(2 * x),
    }
    row(["Agent", "True depths", "Exact", "Too deep", "Too shallow"])
    for title, shape in shapes.items():
        for frames, copies in ((1, 0.0), (3, 0.0), (1, 0.5)):
            truth = frames - 1, int(copies > 0)
            found = np.array([list(run(seed, shape, frames, copies)["history"].values()) for seed in range(20)])
            outcomes = (found == truth).all(axis=1), (found > truth).any(axis=1), (found < truth).any(axis=1)
            row([title, f"{truth[0]} and {truth[1]}", *(outcome.sum() for outcome in outcomes)])


def panels(psi: Psi) -> None:
    """Each respondent has a taste of their own for the second feature, and its mean is zero."""
    row(["Test", "Logs with a false claim, of 200", "Price found"])
    for test in ("lr", "auto"):
        verdicts = []
        for seed in range(200):
            random = np.random.default_rng(seed)
            items, people = random.normal(size=(2000, 4, 2)), np.arange(2000) // 20
            scores = -items[..., 0] + 0.7 * random.normal(size=100)[people, None] * items[..., 1]
            log = psi.write(items=items, actions=choose(scores, random), episodes=people)
            report = psi.identify(log, "--per-action", "f=items", "--test", test)
            verdicts.append([unit["verdict"] == "used" for unit in report["units"]])
        found, wrong = np.sum(verdicts, axis=0)
        row([test, wrong, found])


if __name__ == "__main__":
    main(__doc__, [xlogit, intervals, gate, memory, panels])
