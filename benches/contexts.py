"""Closed-loop logs drawn at random, with a goal and some parameters of the plant that are fixed in each episode."""

import numpy as np
from numpy.random import Generator

from coloured import COMMANDS, CURVES
from plants import Columns, Steps, rollout, wander

SIZES = [(40, 150), (150, 60), (400, 25), (1200, 8)]


def randomised_plant(random: Generator) -> Columns:
    """A plant with a random wind, mass and drag in each episode, under an agent with a random kind of memory"""
    curve, command = CURVES[random.integers(len(CURVES))], COMMANDS[random.integers(len(COMMANDS))]
    persistence, smoothing, offsets, gains, delay = (random.random(5) < 0.3) * random.uniform(0.3, 0.9, size=5)
    size, push, shock = random.uniform(0.2, 0.7), random.uniform(0.03, 0.2), random.choice([0, 0.03, 0.15])

    def play(random: Generator, n: int) -> Steps:
        x, goal, wind, mass, drag, noise, offset, gain = random.normal(size=(8, n))
        earlier, score = [x] * (1 + int(5 * delay)), np.zeros(n)
        while True:
            noise = wander(random, noise, persistence)
            wanted = 0.5 * goal - 0.8 * np.exp(0.5 * gains * gain) * curve(earlier[0]) + 0.3 * offsets * offset
            score = smoothing * score + (1 - smoothing) * (wanted + size * noise)
            action = command(score)
            decoys = {"unused_wind": wind, "unused_mass": mass, "unused_drag": drag}
            yield {"used_x": x, "used_goal": goal, **decoys, "action": action}
            force = 0.25 * np.exp(-0.2 * mass) * action / np.abs(command(np.array(1.5)))
            x = (1 - 0.1 * np.exp(0.3 * drag)) * x + force + push * wind + shock * random.normal(size=n)
            earlier = [*earlier[1:], x]

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)
