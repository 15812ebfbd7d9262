"""Kinds of ordinary closed-loop log, on many plants and agents.

A column named used_* drives the action, and one named unused_* does not. The method has been corrected on all of
them, so they guard against regressions. To measure it on unseen kinds, write new ones.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from common import Array

Columns = dict[str, Array]
Steps = Iterator[Columns]
Kind = Callable[[Generator], Columns]


def rollout(episodes: int, length: int) -> Callable[[Callable[[Generator, int], Steps]], Kind]:
    """Turns a generator of steps, each with a value for every episode, into a table sorted by episode."""

    def wrap(play: Callable[[Generator, int], Steps]) -> Kind:
        def make(random: Generator) -> Columns:
            steps = [step for _, step in zip(range(length), play(random, episodes), strict=False)]
            table = {name: np.stack([step[name] for step in steps], axis=1).ravel() for name in steps[0]}
            return table | {"episode": np.repeat(np.arange(episodes), length)}

        make.__doc__ = play.__doc__
        return make

    return wrap


def wander(random: Generator, value: Array, memory: float) -> Array:
    """The next value of an AR(1) process of unit variance."""
    return np.asarray(memory * value + np.sqrt(1 - memory**2) * random.normal(size=value.shape))


def choose(random: Generator, *scores: Array) -> Array:
    return np.asarray(np.argmax(np.array(scores) + random.gumbel(size=np.shape(scores)), axis=0))


@rollout(25, 120)
def coupled_masses(random: Generator, n: int) -> Steps:
    """Two masses on a spring, with no shocks of their own, under Ornstein-Uhlenbeck noise"""
    x, v, y, w, noise = random.normal(size=(5, n))
    while True:
        noise = wander(random, noise, 0.8)
        force = -1.5 * x - 1.0 * v + 0.7 * noise
        yield {"used_x": x, "used_v": v, "unused_y": y, "unused_w": w, "action": force}
        v, w = v + 0.15 * (force + 2 * (y - x)), w + 0.15 * (2 * (x - y) - 0.1 * w)
        x, y = x + 0.15 * v, y + 0.15 * w


@rollout(30, 100)
def cruise_control(random: Generator, n: int) -> Steps:
    """Cruise control with a rate limit on the throttle"""
    speed, slope, engine, throttle = np.zeros((4, n))
    target = random.normal(size=n)
    while True:
        target, slope = wander(random, target, 0.95), wander(random, slope, 0.9)
        wanted = 1.2 * (target - speed) + 0.2 * random.normal(size=n)
        throttle = throttle + np.clip(wanted - throttle, -0.3, 0.3)
        yield {
            "used_speed": speed,
            "used_target": target,
            "unused_slope": slope,
            "unused_engine": engine,
            "action": throttle,
        }
        engine = 0.6 * engine + 0.4 * throttle + 0.05 * random.normal(size=n)
        speed = 0.95 * speed + 0.15 * engine - 0.05 * slope + 0.03 * random.normal(size=n)


@rollout(40, 60)
def shopkeeper(random: Generator, n: int) -> Steps:
    """A shopkeeper who tends to reorder from the last supplier"""
    stock, price, loyalty = random.normal(size=(3, n))
    last = np.zeros(n, int)
    while True:
        price = wander(random, price, 0.7)
        last = choose(random, 1.5 * (last == 0), 1.5 * (last == 1) - stock, 1.5 * (last == 2) - price)
        yield {
            "used_stock": stock,
            "used_price": price,
            "unused_points": loyalty,
            "unused_weather": random.normal(size=n),
            "action": last,
        }
        stock = 0.8 * stock + 0.4 * (last - 1) + 0.4 * random.normal(size=n)
        loyalty = 0.7 * loyalty + (last == 2) + 0.1 * random.normal(size=n)


@rollout(30, 120)
def paddle(random: Generator, n: int) -> Steps:
    """An arcade paddle with a frame skip of four, whose count runs on from one episode to the next"""
    ball, position, speed = random.normal(size=(3, n))
    move, frame = np.ones(n, int), random.integers(4, size=n)
    while True:
        wanted = choose(random, 2 * (position - ball), np.zeros(n), 2 * (ball - position))
        move, frame = np.where(frame % 4, move, wanted), frame + 1
        yield {"used_ball": ball, "used_paddle": position, "unused_speed": speed, "action": move}
        speed = 0.5 * speed + 0.1 * (move - 1) + 0.02 * random.normal(size=n)
        ball, position = wander(random, ball, 0.95), position + speed


@rollout(12, 60)
def tank(random: Generator, n: int) -> Steps:
    """A short log of a valve with a dead band and saturation"""
    level, inflow, warmth = random.normal(size=(3, n))
    while True:
        inflow, warmth = wander(random, inflow, 0.8), wander(random, warmth, 0.9)
        valve = np.tanh(2 * np.sign(level) * np.maximum(abs(level) - 0.4, 0)) + 0.4 * inflow
        valve = valve + 0.15 * random.normal(size=n)
        yield {
            "used_level": level,
            "used_inflow": inflow,
            "unused_warmth": warmth,
            "unused_float": np.tanh(level) + 0.15 * random.normal(size=n),
            "action": valve,
        }
        level = level + 0.3 * inflow - 0.25 * valve + 0.3 * random.normal(size=n)


@rollout(24, 100)
def operators(random: Generator, n: int) -> Steps:
    """Four crane operators, each with a gain and an offset of their own"""
    gain, offset = (np.array([[1], [0]]) + 0.25 * random.normal(size=(2, 4)))[:, random.integers(4, size=n)]
    error, swing, wear = random.normal(size=(3, n))
    while True:
        lever = -gain * error + 0.5 * swing + offset + 0.5 * random.normal(size=n)
        yield {"used_error": error, "used_swing": swing, "unused_wear": wear, "action": lever}
        error, swing = 0.9 * error + 0.2 * lever + 0.3 * random.normal(size=n), wander(random, swing, 0.8)
        wear = 0.95 * wear + 0.1 * lever + 0.1 * random.normal(size=n)


@rollout(30, 100)
def explorer(random: Generator, n: int) -> Steps:
    """A greedy walker that now and then repeats a random move for several steps"""
    east, north, mud = random.normal(size=(3, n))
    move, left = np.zeros((2, n), int)
    while True:
        starts = (left == 0) & (random.random(n) < 0.08)
        greedy = np.argmax([-east, east, -north, north], axis=0)
        move = np.where(starts, random.integers(4, size=n), np.where(left > 0, move, greedy))
        left = np.where(starts, random.integers(1, 6, size=n), np.maximum(left - 1, 0))
        yield {"used_east": east, "used_north": north, "unused_mud": mud, "action": move}
        east = east + 0.2 * (1.0 * (move == 0) - (move == 1)) + 0.3 * random.normal(size=n)
        north = north + 0.2 * (1.0 * (move == 2) - (move == 3)) + 0.3 * random.normal(size=n)
        mud = 0.6 * mud + (move == 0) + 0.2 * random.normal(size=n)


@rollout(1, 4000)
def trader(random: Generator, n: int) -> Steps:
    """One long run of a trader who adjusts a position gradually, and sizes it by the log of the volume"""
    signal, volume, position, fees = np.zeros((4, n))
    while True:
        signal, volume = wander(random, signal, 0.9), wander(random, volume, 0.7)
        position = 0.8 * position + 0.2 * (signal + 0.5 * volume) + 0.1 * random.normal(size=n)
        yield {
            "used_signal": signal,
            "used_volume": np.exp(1.5 * volume),
            "unused_fees": fees,
            "unused_spread": 0.6 * volume + 0.8 * random.normal(size=n),
            "action": position,
        }
        fees = 0.5 * fees + position + 0.2 * random.normal(size=n)


@rollout(30, 100)
def range_finder(random: Generator, n: int) -> Steps:
    """A wall follower whose logger writes -1 for one range in twenty"""
    gap, heading = random.normal(size=(2, n))
    while True:
        steer = -0.8 * gap - 0.6 * heading + 0.4 * random.normal(size=n)
        yield {
            "used_range": np.where(random.random(n) < 0.05, -1, 6 + gap),
            "used_heading": heading,
            "unused_sonar": gap + 0.5 * random.normal(size=n),
            "action": steer,
        }
        gap = 0.9 * gap + 0.2 * heading + 0.3 * random.normal(size=n)
        heading = 0.8 * heading + 0.3 * steer + 0.3 * random.normal(size=n)


@rollout(20, 150)
def boat(random: Generator, n: int) -> Steps:
    """A memoryless helmsman, in a log that also holds the last rudder and the last reward"""
    course, rate, current = random.normal(size=(3, n))
    rudder, reward = np.zeros((2, n))
    while True:
        last, rudder = rudder, -0.9 * course - 0.7 * rate + 0.3 * random.normal(size=n)
        yield {
            "used_course": course,
            "used_rate": rate,
            "unused_current": current,
            "unused_last_rudder": last,
            "unused_last_reward": reward,
            "action": rudder,
        }
        reward, current = -(course**2) - 0.1 * rudder**2, wander(random, current, 0.97)
        course, rate = course + 0.2 * rate, 0.9 * rate + 0.2 * rudder + 0.1 * current + 0.1 * random.normal(size=n)


@rollout(20, 150)
def motor(random: Generator, n: int) -> Steps:
    """A motor with no shocks of its own, whose commands are smoothed and whose noise persists"""
    angle, spin, coil, noise = random.normal(size=(4, n))
    volts = np.zeros(n)
    while True:
        noise = wander(random, noise, 0.6)
        volts = 0.4 * volts + 0.6 * (-1.2 * angle - 0.9 * spin) + 0.4 * noise
        yield {"used_angle": angle, "used_spin": spin, "unused_coil": coil, "action": volts}
        angle, spin, coil = angle + 0.15 * spin, 0.95 * spin + 0.2 * coil, 0.5 * coil + 0.5 * volts - 0.1 * spin


@rollout(25, 120)
def fridge(random: Generator, n: int) -> Steps:
    """A compressor that must stay on or off for five steps"""
    cold, kitchen, pipe = random.normal(size=(3, n))
    on, held = np.zeros((2, n), int)
    while True:
        wanted = np.where(held >= 5, choose(random, np.zeros(n), -3 * cold), on)
        on, held = wanted, np.where(wanted == on, held + 1, 1)
        yield {"used_cold": cold, "unused_kitchen": kitchen, "unused_pipe": pipe, "action": on}
        pipe, kitchen = 0.7 * pipe + 0.6 * (on - 0.5) + 0.1 * random.normal(size=n), wander(random, kitchen, 0.95)
        cold = 0.9 * cold + 0.2 * pipe - 0.05 * kitchen + 0.2 * random.normal(size=n)


@rollout(30, 100)
def hovercraft(random: Generator, n: int) -> Steps:
    """Two squashed thrusters, whose noise persists for different times"""
    place, drift, noise = random.normal(size=(3, 2, n))
    while True:
        noise = np.array([wander(random, noise[0], 0.5), wander(random, noise[1], 0.92)])
        thrust = np.tanh(-place + 0.5 * noise)
        yield {
            "used_x": place[0],
            "used_y": place[1],
            "unused_vx": drift[0],
            "unused_vy": drift[1],
            "action_0": thrust[0],
            "action_1": thrust[1],
        }
        drift = 0.6 * drift + 0.4 * thrust + 0.1 * random.normal(size=(2, n))
        place = place + 0.3 * drift + 0.2 * random.normal(size=(2, n))


@rollout(25, 120)
def lossy_link(random: Generator, n: int) -> Steps:
    """A remote pilot whose commands are lost in bursts, so that the last one holds"""
    height, gust, motors = random.normal(size=(3, n))
    command, lost = np.zeros(n), np.zeros(n, bool)
    while True:
        command = np.where(lost, command, -height - 0.5 * gust + 0.3 * random.normal(size=n))
        yield {"used_height": height, "used_gust": gust, "unused_motors": motors, "action": command}
        lost = random.random(n) < np.where(lost, 0.7, 0.15)
        motors, gust = 0.5 * motors + 0.5 * command + 0.05 * random.normal(size=n), wander(random, gust, 0.8)
        height = 0.9 * height + 0.2 * motors + 0.2 * gust + 0.2 * random.normal(size=n)


@rollout(60, 40)
def gambler(random: Generator, n: int) -> Steps:
    """Gamblers who follow a cue, and lean toward their own recent choices"""
    habit, tally = np.zeros((2, n))
    while True:
        cue, stake = random.normal(size=(2, n))
        pick = choose(random, np.zeros(n), cue - 0.6 * stake + 1.5 * habit)
        yield {
            "used_cue": cue,
            "used_stake": stake,
            "unused_tally": tally + 0.3 * random.normal(size=n),
            "unused_glare": cue + random.normal(size=n),
            "action": pick,
        }
        habit, tally = 0.75 * habit + 0.25 * (2 * pick - 1), 0.9 * tally + 0.3 * (2 * pick - 1)


@rollout(40, 75)
def learner(random: Generator, n: int) -> Steps:
    """A lane keeper whose gain grows as it trains, beside a counter of its updates"""
    progress = np.linspace(0, 1, n)
    offset, bend = random.normal(size=(2, n))
    while True:
        steer = -(0.4 + progress) * offset + 0.6 * bend + 0.4 * (1 - progress) + 0.5 * random.normal(size=n)
        yield {
            "used_offset": offset,
            "used_bend": bend,
            "unused_updates": progress + 0.2 * random.normal(size=n),
            "unused_radio": random.normal(size=n),
            "action": steer,
        }
        offset, bend = 0.9 * offset + 0.2 * (steer - bend) + 0.3 * random.normal(size=n), wander(random, bend, 0.85)


@rollout(9, 90)
def lift(random: Generator, n: int) -> Steps:
    """A short log of a lift that follows an if-else rule, with lapses"""
    queue, load, hum = random.normal(size=(3, n))
    while True:
        rule = np.where(load > 0.5, 0, np.where(queue > 0, 2, 1))
        move = np.where(random.random(n) < 0.1, random.integers(3, size=n), rule)
        yield {
            "used_queue": queue,
            "used_load": load,
            "unused_hum": hum,
            "unused_alarm": (load > 0.4) + 0.3 * random.normal(size=n),
            "action": move,
        }
        queue = 0.8 * queue - 0.2 * (move - 1) + 0.6 * random.normal(size=n)
        load = 0.8 * load + 0.2 * (move - 1) + 0.6 * random.normal(size=n)
        hum = 0.7 * hum + (move > 0) + 0.2 * random.normal(size=n)


@rollout(30, 100)
def slow_hands(random: Generator, n: int) -> Steps:
    """A person who tracks a target with a delay of two steps, and a tremor"""
    target, cursor, arm, tremor = random.normal(size=(4, n))
    errors = [np.zeros(n)] * 2
    while True:
        errors, tremor = [*errors[-2:], target - cursor], wander(random, tremor, 0.5)
        push = 0.6 * errors[0] + 0.2 * tremor
        yield {"used_target": target, "used_cursor": cursor, "unused_arm": arm, "action": push}
        arm = 0.5 * arm + push + 0.1 * random.normal(size=n)
        target, cursor = wander(random, target, 0.95), cursor + 0.3 * push + 0.05 * random.normal(size=n)


def prioritised_replay(random: Generator) -> Columns:
    """Draws from a buffer of 800 steps, by priority and in no order"""
    x = random.normal(size=(5, 800)).round(2)
    names = ["used_0", "used_1", "unused_0", "unused_1", "unused_2"]
    table = dict(zip(names, x, strict=True)) | {"action": choose(random, 0 * x[0], x[0], x[1])}
    priority = random.exponential(size=800)
    drawn = random.choice(800, 4000, p=priority / priority.sum())
    return {name: values[drawn] for name, values in table.items()}


def unmarked_resets(random: Generator) -> Columns:
    """A battery controller with smoothed commands, in a log that does not mark its resets"""

    @rollout(30, 100)
    def battery(random: Generator, n: int) -> Steps:
        charge, price, warmth = random.normal(size=(3, n))
        flow = random.normal(size=n)
        warmth = flow + 0.3 * warmth
        while True:
            price = wander(random, price, 0.9)
            flow = 0.75 * flow - 0.15 * charge - 0.25 * price + 0.1 * random.normal(size=n)
            yield {"used_charge": charge, "used_price": price, "unused_warmth": warmth, "action": flow}
            charge = 0.97 * charge + 0.1 * flow + 0.15 * random.normal(size=n)
            warmth = 0.5 * warmth + 0.5 * flow + 0.1 * random.normal(size=n)

    return {name: values for name, values in battery(random).items() if name != "episode"}


def unmarked_masses(random: Generator) -> Columns:
    """The two masses, in a log that does not mark its resets"""
    return {name: values for name, values in coupled_masses(random).items() if name != "episode"}


@rollout(25, 120)
def averaged_noise(random: Generator, n: int) -> Steps:
    """The two masses with shocks, under noise that is a moving average of six steps"""
    x, v, y, w = random.normal(size=(4, n))
    draws = random.normal(size=(6, n))
    while True:
        draws = np.vstack([draws[1:], random.normal(size=n)])
        force = -1.5 * x - v + 0.7 * draws.sum(axis=0) / np.sqrt(6)
        yield {"used_x": x, "used_v": v, "unused_y": y, "unused_w": w, "action": force}
        v = v + 0.15 * (force + 2 * (y - x)) + 0.05 * random.normal(size=n)
        w = w + 0.15 * (2 * (x - y) - 0.1 * w) + 0.05 * random.normal(size=n)
        x, y = x + 0.15 * v, y + 0.15 * w


@rollout(60, 120)
def thermostat(random: Generator, n: int) -> Steps:
    """A heater that is switched on or off, under noise that rings"""
    warmth, target, wall, sensor = random.normal(size=(4, n))
    noise, earlier = np.zeros((2, n))
    while True:
        noise, earlier = 1.6 * noise - 0.8 * earlier + 0.22 * random.normal(size=n), noise
        is_on = 1 * (0.6 * target - warmth + noise > 0)
        yield {
            "used_warmth": warmth,
            "used_target": target,
            "unused_wall": wall,
            "unused_sensor": sensor,
            "action": is_on,
        }
        warmth = 0.9 * warmth + 0.4 * (is_on - 0.5) + 0.3 * random.normal(size=n)
        wall = 0.9 * wall + 0.4 * (is_on - 0.5) + 0.05 * random.normal(size=n)
        target, sensor = wander(random, target, 0.9), 0.7 * sensor + 0.3 * warmth + 0.05 * random.normal(size=n)


KINDS = [
    coupled_masses,
    cruise_control,
    shopkeeper,
    paddle,
    tank,
    operators,
    explorer,
    trader,
    range_finder,
    boat,
    motor,
    fridge,
    hovercraft,
    lossy_link,
    gambler,
    learner,
    lift,
    slow_hands,
    prioritised_replay,
    unmarked_resets,
    unmarked_masses,
    averaged_noise,
    thermostat,
]
