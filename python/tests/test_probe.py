import runpy
from pathlib import Path

import numpy as np
import pytest

import policyspace


def test_the_gymnasium_example_reveals_the_velocity():
    result = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cartpole.py"))["main"]()
    assert result.rounds[0].undecided == ["position", "velocity"]
    assert result.identified == ["velocity", "angle", "spin"]


def start_state(omega, seed):
    return np.random.default_rng(seed).normal(size=3) * [1.0, omega[0], 1.0]


def rollout(_, omega, seed):
    states = np.array([start_state(omega, seed + step) for step in range(5)])
    return states, states[:, 0] + states[:, 1] + np.random.default_rng([seed, 1]).normal(size=5), -np.ones(5)


def run(train=lambda omega, seed: None, **options):
    arguments = {"features": ["a", "b", "c"], "omega": [0.01], "ranges": [(0.01, 1.0)], "dimensions": 1, "rounds": 1}
    return policyspace.probe(train, rollout, **(arguments | options))


def test_coverage_spreads_the_feature_that_hardly_varies():
    result = run(start_state=start_state)
    assert [one.learned for one in result.rounds] == [["a"], ["b"]]
    assert result.rounds[1].omega[0] > 0.8


def test_the_gradient_strategy_uses_the_density_and_says_when_it_lacks_one():
    def density(omega, state):
        return -0.5 * (state[1] / omega[0]) ** 2 - np.log(omega[0]), [state[1] ** 2 / omega[0] ** 3 - 1 / omega[0]]

    result = run(strategy="gradient", start_density=density, episodes=20, omega=[0.1])
    assert result.rounds[-1].target == "c" and result.rounds[-1].omega != [0.1]
    with pytest.raises(ValueError, match="log-density"):
        run(strategy="gradient")


def test_a_callback_raises_through_the_probe():
    with pytest.raises(ZeroDivisionError):
        run(train=lambda omega, seed: 1 / 0)
    with pytest.raises(ValueError, match="out of range"):
        run(omega=[5.0])
