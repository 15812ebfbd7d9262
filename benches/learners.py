"""Logs drawn at random, which hold the arms' mean payoffs or a goal that the agent must learn from its rewards."""

import numpy as np
from numpy.random import Generator

from common import Array
from plants import Columns, Steps, choose, rollout, wander

SIZES = [(15, 300), (30, 300), (120, 80), (400, 25), (2000, 5)]


def learning_agent(random: Generator) -> Columns:
    """A bandit whose arms are new in each episode and may drift, under Q-learning, UCB or Thompson sampling"""
    arms, rule, is_binary = random.integers(2, 5), random.integers(3), random.random() < 0.5
    # The payoff is logged as an observation of the next step, or as a reward.
    is_observed = random.random() < 0.5
    persistence = random.choice([1, 1, 0.99, 0.95])
    rate, gain, spread = random.uniform(0.1, 0.6), random.uniform(1, 3), random.uniform(0.3, 1.5)

    def play(random: Generator, n: int) -> Steps:
        means = random.normal(size=(arms, n))
        values, counts, payoff, each = np.zeros((arms, n)), np.ones((arms, n)), np.zeros(n), np.arange(n)
        while True:
            bonus = [0, 1, random.normal(size=(arms, n))][rule] / np.sqrt(counts)
            scores, cue = gain * (values + bonus), random.normal(size=n)
            action = choose(random, scores[0] + cue, *scores[1:])
            decoys = {f"unused_mean_{arm}": mean for arm, mean in enumerate(means)}
            last, payoff = payoff, means[action, each] + spread * random.normal(size=n)
            payoff = np.sign(payoff) if is_binary else payoff
            logged = {"used_last_payoff": last} if is_observed else {"reward": payoff}
            yield {"used_cue": cue, **logged, **decoys, "action": action}
            counts[action, each] += 1
            values[action, each] += (payoff - values[action, each]) * (1 / counts[action, each] if rule else rate)
            means = wander(random, means, persistence)

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)


def climbing_agent(random: Generator) -> Columns:
    """A hidden goal that may drift, under an agent that keeps heading where its reward or a sensor has risen"""
    rate, size, jitter = random.uniform(0.1, 0.5), random.uniform(0.2, 0.5), random.choice([0, 0.05, 0.3])
    shape, is_observed, persistence = random.integers(4), random.random() < 0.5, random.choice([1, 1, 0.995])

    def play(random: Generator, n: int) -> Steps:
        def sense(miss: Array) -> Array:
            curves = [-miss, -(miss**2), 2 * np.exp(-(miss**2)), 2 / (1 + miss)]
            return np.asarray(curves[shape] + jitter * random.normal(size=n))

        (x, goal), heading = random.normal(size=(2, n)), np.zeros(n)
        last = sense(np.abs(x - goal))
        while True:
            cue = random.normal(size=n)
            action = heading + size * random.normal(size=n) + 0.2 * cue
            reward = sense(np.abs(x + 0.5 * action - goal))
            logged = {"sensor": last} if is_observed else {"reward": reward}
            yield {"x": x, "used_cue": cue, "unused_goal": goal, **logged, "action": action}
            heading = heading + rate * (np.tanh(4 * (reward - last) * action) - heading)
            last, x, goal = reward, x + 0.5 * action, wander(random, goal, persistence)

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)
