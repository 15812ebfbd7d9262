"""Writes driver.h5: a simulated driver who watches the car ahead and the left lane, and nothing else."""

from pathlib import Path

import h5py
import numpy as np

NAMES = ["gap_ahead", "closing_speed", "left_lane_free", "own_speed", "rain", "radio_volume"]
MOVES = np.array(["brake", "hold", "overtake"], dtype="S8")
EPISODES, STEPS = 40, 100


def main() -> None:
    random = np.random.default_rng(1)
    rows = EPISODES * STEPS
    # Rain slows the traffic and widens the gaps, so it predicts the action without being used.
    rain = np.repeat(random.random(EPISODES) < 0.4, STEPS)
    own_speed = random.normal(28 - 6 * rain, 3)
    closing_speed = 0.4 * (own_speed - 26) + random.normal(0, 2, rows)
    gap_ahead = random.gamma(6, 5 + 2 * rain)
    left_lane_free = random.random(rows) < 0.5
    radio_volume = np.repeat(random.integers(0, 11, EPISODES), STEPS)

    urgency = 0.45 * closing_speed - 0.06 * (gap_ahead - 30)
    scores = np.c_[urgency - 0.5, np.zeros(rows), 0.7 * urgency + 2.5 * left_lane_free - 2.5]
    moves = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    with h5py.File(Path(__file__).with_name("driver.h5"), "w") as file:
        features = np.c_[gap_ahead, closing_speed, left_lane_free, own_speed, rain, radio_volume]
        file.create_dataset("observations", data=features, dtype="f4", compression="gzip")
        file["observations"].attrs["feature_names"] = NAMES
        file.create_dataset("actions", data=MOVES[moves], compression="gzip")
        file["timeouts"] = np.arange(1, rows + 1) % STEPS == 0


if __name__ == "__main__":
    main()
