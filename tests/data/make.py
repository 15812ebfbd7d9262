"""Writes one small log in every layout, with the libraries that users write them with.

minari-arrow and minari-parquet are not made here: they were recorded with Minari 0.5.4's own collector.
"""

import json
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

HERE = Path(__file__).parent
EDGES = [0, 9, 20, 28, 41, 50, 63, 70, 82, 90, 101, 111, 120]
EPISODES = [slice(start, end) for start, end in zip(EDGES, EDGES[1:], strict=False)]
ROWS = EDGES[-1]

random = np.random.default_rng(4)
# Eighths are exact in every float type.
x = np.round(random.normal(size=(ROWS, 3)) * 8) / 8
actions = np.digitize(2 * x[:, 0] - 2 * x[:, 2] + random.logistic(size=ROWS), [-1, 1])
ids = np.repeat(np.arange(len(EPISODES)), np.diff(EDGES))
ends = np.isin(np.arange(1, ROWS + 1), EDGES)


def with_final(rows):
    return np.vstack([rows, np.full(rows.shape[1], 9.0)])


def hdf5(name, arrays, **options):
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(HERE / name, "w") as file:
        for path, values in arrays.items():
            file.create_dataset(path, data=values, **(options if np.ndim(values) else {}))


table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "action": actions, "episode": ids})
table.to_csv(HERE / "table.csv", index=False)
table.assign(action=pd.Categorical.from_codes(actions, ["go", "hold", "stop"])).to_parquet(
    HERE / "table.parquet", compression="zstd"
)
table.to_feather(HERE / "table.feather")

d4rl = {"observations": x.astype("f2"), "actions": actions.astype("u1")[:, None], "rewards": actions * 1.0}
d4rl |= {"terminals": ends & (ids % 2 == 0), "timeouts": (ends & (ids % 2 == 1))[:, None], "next_observations": -x}
hdf5("d4rl.hdf5", d4rl, compression="lzf", shuffle=True)
d3rlpy = {"observations": x.astype(">f8"), "actions": actions.astype(">f4"), "discrete_action": True}
hdf5("d3rlpy1.h5", d3rlpy | {"episode_terminals": ends * 1.0, "terminals": ends | np.roll(ends, -1)}, compression=4)
hdf5("paths.h5", {"run/seen": (8 * x).astype("i2"), "run/done": actions, "run/trial": ids + 50})

second, minari, robomimic = {}, {}, {}
for i, steps in enumerate(EPISODES):
    second |= {f"observations_{i}": x[steps], f"actions_{i}": actions[steps, None], f"terminated_{i}": True}
    seen = x[steps] if i == 3 else with_final(x[steps])
    minari |= {f"episode_{i}/observations/arm": seen[:, :2], f"episode_{i}/observations/eye/_index_0": seen[:, 2]}
    minari[f"episode_{i}/actions"] = actions[steps] - 1
    demo = {"obs/eef": x[steps], "obs/image": np.zeros((len(x[steps]), 2, 2, 3), "u1"), "actions": actions[steps]}
    robomimic |= {f"data/demo_{i}/{name}": values for name, values in demo.items()}
hdf5("d3rlpy2.h5", second)
hdf5("minari/data/main_data.hdf5", minari)
hdf5("robomimic.hdf5", robomimic)

np.savez(HERE / "baselines.npz", obs=np.asfortranarray(x), actions=actions[:, None], episode_starts=np.roll(ends, 1))
padded = np.vstack([with_final(x[steps]) for steps in EPISODES]).astype("f4")
np.savez_compressed(HERE / "imitation.npz", obs=padded, acts=actions, indices=EDGES[1:-1], infos=np.array([{}] * ROWS))

for folder in ("lerobot/meta", "lerobot/data/chunk-000"):
    (HERE / folder).mkdir(parents=True, exist_ok=True)
robot = pd.DataFrame({"observation.state": list(x.astype("f4")), "action": actions, "episode_index": ids})
robot["timestamp"] = np.arange(ROWS) / 30
robot[:55].to_parquet(HERE / "lerobot/data/chunk-000/file-000.parquet", index=False)
robot[55:].to_parquet(HERE / "lerobot/data/chunk-000/file-001.parquet", index=False)
info = {"features": {"observation.state": {"names": {"motors": ["pan", "lift", "grip"]}}}}
(HERE / "lerobot/meta/info.json").write_text(json.dumps(info))

clipped = np.clip(3 * x[:, :1] + random.normal(size=(ROWS, 1)), -2, 2)
seen = {"episode_0/observations/arm": with_final(x), "episode_0/observations/cell": np.arange(ROWS + 1) % 3}
hdf5("minari-clipped/data/main_data.hdf5", seen | {"episode_0/actions": clipped})
observed = {"type": "Dict", "subspaces": {"arm": {"type": "Box", "high": [np.inf] * 3}, "cell": {"type": "Discrete"}}}
spaces = {"action_space": {"low": [-2.0], "high": [2.0]}, "observation_space": observed}
(HERE / "minari-clipped/data/metadata.json").write_text(json.dumps({k: json.dumps(v) for k, v in spaces.items()}))

hdf5("mismatched.h5", {"observations": x, "actions": actions[:100]})
hdf5("batched.h5", {"observations": x.reshape(12, 10, 3), "actions": actions.reshape(12, 10)})
hdf5("long_ids.h5", {"observations": x, "actions": actions, "episode": ids + 2**60})
hdf5("empty.h5", {"observations": x[:0], "actions": actions[:0]})
with h5py.File(HERE / "absurd.h5", "w") as file:
    file.create_dataset("observations", shape=(10**13, 3), dtype="f4", chunks=(64, 3))
    file.create_dataset("actions", shape=(10**13,), dtype="i4", chunks=(64,))
with zipfile.ZipFile(HERE / "absurd.npz", "w") as archive:
    for name in ("obs", "actions"):
        with archive.open(f"{name}.npy", "w") as member:
            np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
