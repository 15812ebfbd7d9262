"""Logs drawn at random, which hold the arms' mean payoffs or a goal that the agent must learn from its rewards."""

import numpy as np
from numpy.random import Generator

from plants import Columns, Steps, choose, rollout

SIZES = [(30, 300), (120, 80), (400, 25), (2000, 5)]


def learning_agent(random: Generator) -> Columns:
    """A bandit with new arms in each episode, under Q-learning, upper confidence bounds or Thompson sampling"""
    arms, rule, is_binary = random.integers(2, 5), random.integers(3), random.random() < 0.5
    # The payoff is logged as an observation of the next step, or as a reward.
    is_observed = random.random() < 0.5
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

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)


def climbing_agent(random: Generator) -> Columns:
    """A hidden goal in each episode, under an agent that keeps heading where its reward has risen"""
    rate, size, jitter = random.uniform(0.1, 0.5), random.uniform(0.2, 0.5), random.choice([0, 0.3])
    shape = random.integers(3)

    def play(random: Generator, n: int) -> Steps:
        (x, goal), heading, last = random.normal(size=(2, n)), np.zeros(n), None
        while True:
            action, cue = heading + size * random.normal(size=n), random.normal(size=n)
            action += 0.2 * cue
            miss = np.abs(x + 0.5 * action - goal)
            reward = [-miss, -(miss**2), 2 * np.exp(-(miss**2))][shape] + jitter * random.normal(size=n)
            yield {"x": x, "used_cue": cue, "unused_goal": goal, "reward": reward, "action": action}
            gain = 0 if last is None else reward - last
            heading, last, x = heading + rate * (np.tanh(4 * gain * action) - heading), reward, x + 0.5 * action

    return rollout(*SIZES[random.integers(len(SIZES))])(play)(random)
