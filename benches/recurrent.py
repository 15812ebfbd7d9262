"""Closed-loop logs drawn at random, from agents whose memory may reach back to the start of the episode."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from coloured import COMMANDS, CURVES
from common import Array
from plants import Columns, Steps, rollout, wander

SIZES = [(30, 400), (100, 100), (400, 30), (1500, 10), (3000, 6), (4000, 3)]
# It takes the errors so far, as steps × episodes, and gives what the agent acts on.
Memory = Callable[[Array], Array]


def random_memory(random: Generator) -> Memory:
    """An integrator, a leaky one, a low-pass filter, a moving average, a delay or a small recurrent network"""
    rate, span, gain = random.uniform(0.6, 0.97), random.integers(2, 7), random.uniform(0.02, 0.25)
    inward, across, outward = random.normal(size=4), 0.45 * random.normal(size=(4, 4)), random.normal(size=4)

    def leaky(errors: Array) -> Array:
        return np.asarray(rate ** np.arange(len(errors))[::-1] @ errors)

    def network(errors: Array) -> Array:
        hidden = np.zeros((4, errors.shape[1]))
        for error in errors[-30:]:
            hidden = np.tanh(across @ hidden + 0.5 * np.outer(inward, error))
        return np.asarray(errors[-1] + 0.4 * outward @ hidden)

    kinds: list[Memory] = [
        lambda errors: errors[-1] + gain * errors.sum(axis=0),
        lambda errors: errors[-1] + gain * leaky(errors),
        lambda errors: (1 - rate) * leaky(errors) + rate ** len(errors) * errors[0],
        lambda errors: errors[-span:].mean(axis=0),
        lambda errors: errors[-span:][0],
        network,
    ]
    return kinds[random.integers(len(kinds))]


def recurrent_agent(random: Generator) -> Columns:
    """A plant with a random wind and mass in each episode, under an agent that remembers its errors"""
    memory = random_memory(random)
    curve, command = CURVES[random.integers(len(CURVES))], COMMANDS[random.integers(len(COMMANDS))]
    size, push, shock = random.uniform(0.2, 0.7), random.uniform(0.05, 0.3), random.choice([0, 0.05, 0.2])
    persistence, inertia = random.choice([0, 0, 0.6]), random.choice([0, 0, 0.5])

    def play(random: Generator, n: int) -> Steps:
        x, goal, wind, mass, noise = random.normal(size=(5, n))
        errors, speed = np.zeros((0, n)), np.zeros(n)
        while True:
            errors, noise = np.vstack([errors, x - 0.6 * goal]), wander(random, noise, persistence)
            action = command(size * noise - 0.7 * curve(memory(errors)))
            yield {"used_x": x, "used_goal": goal, "unused_wind": wind, "unused_mass": mass, "action": action}
            force = 0.4 * np.exp(-0.2 * mass) * action / np.abs(command(np.array(1.5)))
            speed = inertia * speed + (1 - inertia) * (force + push * wind)
            x = 0.9 * x + speed + shock * random.normal(size=n)

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)


def several_axes(random: Generator) -> Columns:
    """A few long episodes on up to four axes, each with a goal and a wind, under an agent that remembers its errors"""
    memory, axes = random_memory(random), random.integers(2, 5)
    size, push, shock = random.uniform(0.1, 0.4), random.uniform(0.05, 0.2), random.choice([0.03, 0.1, 0.2])

    def play(random: Generator, n: int) -> Steps:
        x, goal, wind = random.normal(size=(3, axes * n))
        errors = np.zeros((0, axes * n))
        while True:
            errors = np.vstack([errors, x - goal])
            action = size * random.normal(size=axes * n) - 0.7 * memory(errors)
            arrays = {"used_x": x, "used_goal": goal, "unused_wind": wind, "action": action}
            yield {f"{name}_{axis}": values[axis::axes] for name, values in arrays.items() for axis in range(axes)}
            x = x + 0.3 * action + push * wind + shock * random.normal(size=axes * n)

    return rollout(*[(20, 200), (30, 200), (50, 100), (80, 50)][random.integers(4)])(play)(random)
