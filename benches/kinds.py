"""Seeded logs of the kinds that users bring. In each, the agent uses the first two features and no others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from common import Array

USED = 2


@dataclass(frozen=True)
class Sample:
    x: Array
    actions: Array
    episodes: Array | None = None
    options: list[str] = field(default_factory=list)

    def arrays(self) -> dict[str, Array]:
        marks = {} if self.episodes is None else {"episode": self.episodes}
        return {"observations": self.x, "actions": self.actions, **marks}


def drifting(random: Generator, shape: tuple[int, ...], memory: float) -> Array:
    """Unit-variance AR(1) noise along the second-last axis."""
    shocks = random.normal(size=shape)
    shocks[..., 1:, :] *= np.sqrt(1 - memory**2)
    return np.asarray(lfilter([1], [1, -memory], shocks, axis=-2))


def act(random: Generator, scores: Array, discrete: bool) -> Array:
    if not discrete:
        return np.asarray(scores + 0.5 * random.normal(size=scores.shape))
    scores = 2 * np.c_[np.zeros(len(scores)), scores]
    return np.asarray(np.argmax(scores + random.gumbel(size=scores.shape), axis=1))


def either(random: Generator, scores: Array) -> Array:
    """Choices or amounts, as a coin falls."""
    return act(random, scores, random.random() < 0.5)


def smooth(random: Generator, episodes: int, sway: float, memory: float = 0.95, marked: bool = True) -> Sample:
    """Smooth features in episodes of 100 steps. `sway` is the size of a smooth push that the log lacks."""
    x = drifting(random, (episodes, 100, 6), 0.95).reshape(-1, 6)
    x[:, 2:4] = 0.5 * x[:, :2] + 0.87 * x[:, 2:4]
    push = sway * drifting(random, (episodes, 100, 2), memory).reshape(-1, 2)
    return Sample(x, either(random, 0.5 * x[:, :2] + push), np.arange(len(x)) // 100 if marked else None)


def shared_noise(random: Generator, clipped: bool) -> Sample:
    x = random.normal(size=(1500, 8))
    noise = 0.9 * random.normal(size=(1500, 1)) + 0.45 * random.normal(size=(1500, 5))
    actions = 0.3 * x[:, :2] @ random.choice([-1, 1], size=(2, 5)) + noise
    if clipped:
        return Sample(x, actions.clip(-1.5, 1.5), options=["--bounds=-1.5,1.5"])
    return Sample(x, actions)


def uneven_noise(random: Generator, rows: int) -> Sample:
    """The noise grows with a used feature, and an unused flag marks where that is large."""
    x = random.normal(size=(rows, 4))
    x[:, 2] = x[:, 0] + 0.5 * x[:, 2] > 1.5
    return Sample(x, x[:, :1] + x[:, 1:2] + np.exp(0.7 * x[:, :1]) * random.normal(size=(rows, 1)))


def fixed_setting(random: Generator, episodes: int, bias: float, marked: bool = True, jitter: float = 0) -> Sample:
    """Each episode has a bias, and two unused settings that are fixed within it, but for any jitter."""
    ids = np.arange(1200) * episodes // 1200
    x = np.c_[random.normal(size=(1200, 3)), random.normal(size=(episodes, 2))[ids]]
    x[:, 3:] += jitter * random.normal(size=(1200, 2))
    scores = 0.4 * x[:, :2] + bias * random.normal(size=(episodes, 2))[ids]
    return Sample(x, either(random, scores), ids if marked else None)


def rare_levels(random: Generator, heavy_tails: bool) -> Sample:
    chances = 1 / np.arange(1, 121)
    x = np.c_[random.normal(size=(2000, 2)), random.choice(120, 2000, p=chances / chances.sum())]
    scores = 0.2 * (x[:, :1] + x[:, 1:2])
    actions = scores + 0.5 * random.standard_t(3, size=scores.shape) if heavy_tails else act(random, scores, True)
    return Sample(x, actions, options=["--categorical", "observations[2]"])


def few_rows(random: Generator, discrete: bool) -> Sample:
    """Ten rows for each weight."""
    x = random.normal(size=(420 if discrete else 210, 20))
    return Sample(x, act(random, 0.6 * x[:, :2], discrete))


def panel(random: Generator) -> Sample:
    """Each of 80 respondents has a taste, and the rows are sorted by question."""
    who = np.tile(np.arange(80), 15)
    x = np.c_[random.normal(size=(1200, 2)), random.normal(size=(80, 3))[who]]
    return Sample(x, act(random, 0.5 * (x[:, :1] + x[:, 1:2]) + random.normal(size=(80, 1))[who], True), who)


def key_presses(random: Generator) -> Sample:
    """A key that is held down repeats every third step, and the steps between are idle."""
    x = np.concatenate([random.normal(size=(30, 90, 2)), drifting(random, (30, 90, 4), 0.98)], axis=2).reshape(-1, 6)
    held = np.sign(drifting(random, (30, 90, 1), 0.9)).reshape(-1, 1) * (np.arange(2700) % 3 == 0)[:, None]
    return Sample(x, 0.15 * (x[:, :1] + x[:, 1:2]) + held + 0.1 * random.normal(size=(2700, 1)), np.arange(2700) // 90)


def replay(random: Generator, sudden: bool) -> Sample:
    """The agent comes to favour one action as it learns, while an unused feature drifts."""
    when = np.linspace(0, 1, 3000)[:, None]
    x = np.c_[random.normal(size=(3000, 3)), 2 * when + random.normal(size=(3000, 1))]
    learned = when > random.uniform(0.2, 0.8) if sudden else np.sqrt(when)
    return Sample(x, either(random, 0.5 * x[:, :2] + learned), np.arange(3000) // 30)


def unfilled(random: Generator) -> Sample:
    x = 2 + random.normal(size=(2000, 4))
    actions = either(random, 0.5 * (x[:, :2] - 2.5))
    end = random.integers(600, 1990)
    x[end:], actions[end:] = 0, 0
    return Sample(x, actions)


KINDS: dict[str, Callable[[Generator], Sample]] = {
    "Independent noise, 10 episodes": partial(smooth, episodes=10, sway=0),
    "Independent noise, 100 episodes": partial(smooth, episodes=100, sway=0),
    "Smooth noise, 10 episodes": partial(smooth, episodes=10, sway=0.7),
    "Smooth noise, 25 episodes": partial(smooth, episodes=25, sway=0.7),
    "Smooth noise, 100 episodes, none marked": partial(smooth, episodes=100, sway=0.7, marked=False),
    "Faint smooth noise, 25 episodes": partial(smooth, episodes=25, sway=0.12),
    "Keys that repeat every third step": key_presses,
    "Noise shared by 5 dimensions": partial(shared_noise, clipped=False),
    "The same, clipped": partial(shared_noise, clipped=True),
    "Noise that depends on the state, 900 rows": partial(uneven_noise, rows=900),
    "Fixed settings, 4 biased episodes": partial(fixed_setting, episodes=4, bias=0.15),
    "The same, read with jitter": partial(fixed_setting, episodes=4, bias=0.15, jitter=0.4),
    "Fixed settings, 20 biased episodes": partial(fixed_setting, episodes=20, bias=0.15),
    "The same, none marked": partial(fixed_setting, episodes=20, bias=0.15, marked=False),
    "A survey panel sorted by question": panel,
    "120 mostly rare levels, choices": partial(rare_levels, heavy_tails=False),
    "The same, amounts with heavy tails": partial(rare_levels, heavy_tails=True),
    "Ten rows a weight, choices": partial(few_rows, discrete=True),
    "Ten rows a weight, amounts": partial(few_rows, discrete=False),
    "A policy that changes at once": partial(replay, sudden=True),
    "A policy that changes steadily": partial(replay, sudden=False),
    "A buffer that was not filled": unfilled,
}
