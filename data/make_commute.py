"""Writes commute.csv: simulated travellers who weigh time and cost, and shun the bike in the rain."""

from pathlib import Path

import numpy as np
import polars

MODES = np.array(["bike", "bus", "car"])
TRIPS = 1000


def main() -> None:
    random = np.random.default_rng(1)
    kilometres = random.gamma(4, 1.5, (TRIPS, 1))
    minutes = (kilometres * [4, 3, 2] * random.lognormal(0, 0.3, (TRIPS, 3))).round()
    cost = (kilometres * [0.05, 0.3, 0.6] * random.lognormal(0, 0.3, (TRIPS, 3))).round(2)
    rain = (random.random((TRIPS, 1)) < 0.3).astype(int)
    # Income decides who has a car, so it predicts the choice without being used.
    income = random.normal(40, 10, TRIPS).round()
    offered = np.c_[np.ones((TRIPS, 2), bool), income + random.normal(0, 5, TRIPS) > 38]

    scores = -0.12 * minutes - 0.6 * cost - 1.5 * rain * [1, 0, 0] + random.gumbel(size=(TRIPS, 3))
    chosen = np.where(offered, scores, -np.inf).argmax(axis=1)
    trip, mode = np.nonzero(offered)
    table = {
        "trip": trip,
        "mode": MODES[mode],
        "minutes": minutes[offered].astype(int),
        "cost": cost[offered],
        "rain": rain[trip, 0],
        "income": income[trip].astype(int),
        "chosen": (mode == chosen[trip]).astype(int),
    }
    polars.DataFrame(table).write_csv(Path(__file__).with_name("commute.csv"))


if __name__ == "__main__":
    main()
