"""Writes make.py's log as more tools save it, and with the traps that their files hold.

It also needs datasets, hdf5plugin, numcodecs, pyarrow, tables and zarr.
"""

import json
import shutil
import uuid

import datasets
import h5py
import hdf5plugin
import numcodecs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import tables
import zarr
from make import EDGES, EPISODES, HERE, ROWS, actions, ends, hdf5, ids, table, with_final, x

OUT = HERE / "foreign"
shutil.rmtree(OUT, ignore_errors=True)
OUT.mkdir()
flat = {"observations": x, "actions": actions, "terminals": ends}


def late(rows):
    """Each row beside what comes after it, as if recorded one step late."""
    return np.concatenate([np.zeros_like(rows[:1]), rows])


def groups(name, arrays_of):
    hdf5(
        f"foreign/{name}",
        {key: array for i, steps in enumerate(EPISODES) for key, array in arrays_of(i, steps).items()},
    )


# Layouts.
groups("maniskill.h5", lambda i, s: {f"traj_{i}/obs": with_final(x[s]), f"traj_{i}/actions": actions[s]})
groups(
    "libero.hdf5", lambda i, s: {f"data/demo_{i}/obs/eef": with_final(x[s]), f"data/demo_{i}/actions": late(actions[s])}
)
with h5py.File(OUT / "libero.hdf5", "a") as file:
    file["data"].attrs["bddl_file_name"] = "task.bddl"
halves = {"train": slice(0, 63), "valid": slice(63, ROWS)}
hdf5(
    "foreign/splits.h5", {f"{half}/{key}": array[rows] for half, rows in halves.items() for key, array in flat.items()}
)
(OUT / "exorl").mkdir()
for i, steps in enumerate(EPISODES):
    action = late(actions[steps, None] + 0.5).astype("f4")
    arrays = {"observation": with_final(x[steps]), "action": action, "reward": action, "discount": 1 + 0 * action}
    np.savez_compressed(OUT / f"exorl/20220101T000000_{i}_{len(action) - 1}.npz", **arrays)
groups(
    "dreamer.h5",
    lambda i, s: {
        f"episode_{i}/state": with_final(x[s]),
        f"episode_{i}/action": late(actions[s] + 0.5),
        f"episode_{i}/reward": late(x[s, 0]),
        f"episode_{i}/is_first": np.arange(len(x[s]) + 1) == 0,
    },
)
# Aligned, though their first action and reward are zero.
aligned = {"observation": x, "action": actions - actions[0], "reward": 0 * x[:, 0], "discount": 1 + 0 * x[:, 0]}
np.savez_compressed(OUT / "aligned.npz", **aligned, done=ends)
np.savez_compressed(OUT / "doubtful.npz", **aligned)
for i, steps in enumerate(halves.values()):
    jpeg = np.ones((len(x[steps]), 40), "u1")
    arrays = {"observations/qpos": x[steps], "observations/images/top": jpeg, "action": actions[steps]}
    hdf5(f"foreign/aloha/episode_{i}.hdf5", arrays)

buffer = {"data/state": x.astype("f4"), "data/action": actions, "meta/episode_ends": np.array(EDGES[1:])}
buffer["data/img"] = np.zeros((ROWS, 2, 2, 3), "u1")
with zarr.storage.ZipStore(OUT / "diffusion.zarr.zip", mode="w") as store:
    root = zarr.open_group(store, mode="w", zarr_format=2)
    for name, values in buffer.items():
        packing = numcodecs.Blosc("lz4" if "state" in name else "zstd", shuffle=numcodecs.Blosc.BITSHUFFLE)
        root.create_array(name, data=values, chunks=(50, *values.shape[1:]), compressors=packing)
# As `zip -r` packs a folder. The goal's last chunk holds only the fill value, and so is omitted.
root = zarr.open_group(OUT / "packed/inner.zarr", mode="w", zarr_format=2)
packings = [numcodecs.LZ4(), numcodecs.BZ2(), numcodecs.LZMA(), None]
for (name, values), packing in zip((flat | {"goal": 1.0 * (ids < 5)}).items(), packings, strict=True):
    root.create_array(name, data=values, chunks=(50, *values.shape[1:]), compressors=packing)
shutil.make_archive(OUT / "folder.zarr", "zip", OUT / "packed")
shutil.rmtree(OUT / "packed")
root = zarr.open_group(OUT / "third.zarr", mode="w")
for name, values in flat.items():
    root.create_array(name, data=values, chunks=(50, *values.shape[1:]), compressors=zarr.codecs.BloscCodec())

rows = {"obs": [with_final(x[s]) for s in EPISODES], "acts": [actions[s] for s in EPISODES], "terminal": [True] * 12}
datasets.Dataset.from_dict(rows).save_to_disk(OUT / "imitation")
labels = datasets.ClassLabel(names=["low", "mid", "high"])
datasets.Dataset.from_pandas(table.assign(gear=ids % 3)).cast_column("gear", labels).save_to_disk(OUT / "huggingface")
shutil.copy(OUT / "huggingface/data-00000-of-00001.arrow", OUT / "huggingface/cache-0123456789abcdef.arrow")

(OUT / "openpi/meta").mkdir(parents=True)
(OUT / "openpi/data").mkdir()
(OUT / "openpi/meta/info.json").write_text(json.dumps({"total_frames": 150, "features": {}}))
depth = [[[0.0] * 32] * 32] * ROWS
robot = {"state": list(x), "actions": actions, "observation.depth": depth, "episode_index": ids, "task_index": 0 * ids}
pa.parquet.write_table(pa.table(robot), OUT / "openpi/data/file-000.parquet")

seen = {f"obs_{j}": x[:, j] for j in range(3)}
extras = {"new_obs_0": -x[:, 0], "action_logp": -1.0 * actions, "action_dist_inputs_0": x[:, 0], "t": np.arange(ROWS)}
pd.DataFrame(seen | extras | {"actions": actions, "eps_id": ids + 2**60}).to_parquet(OUT / "rllib.parquet")
tianshou = {"obs": x, "act": actions, "rew": 1.0 * actions, "done": ends, "obs_next": -x}
hdf5("foreign/tianshou.h5", {f"_meta/{name}": values for name, values in tianshou.items()})

# Two environments of 60 steps. With 500 features more, a row of the second file looks like an image.
by_time = {name: np.stack(np.split(values, 2), axis=1) for name, values in flat.items()}
np.savez_compressed(OUT / "vectorised.npz", **by_time)
np.savez_compressed(OUT / "wide_vectorised.npz", **by_time | {"observations": np.zeros((60, 2, 512), "u1")})
hdf5("foreign/iterations.h5", {f"iteration_0/{name}": array for name, array in by_time.items()} | {"seed": 3})
by_episode = {"observations": x.reshape(12, 10, 3), "actions": actions.reshape(12, 10)}
np.savez_compressed(OUT / "episodes_first.npz", **by_episode, dones=np.arange(ROWS).reshape(12, 10) % 10 == 9)

records = np.rec.fromarrays([x, actions, ends], dtype=[("obs", ">f4", 3), ("act", ">i2"), ("done", "?")])
np.savez_compressed(OUT / "records.npz", steps=records)
with tables.open_file(OUT / "pytables.h5", "w") as file:
    file.create_table("/", "steps", records, filters=tables.Filters(5, "blosc"), chunkshape=50)
table.set_index("episode").to_hdf(OUT / "pandas.h5", key="log")
typed = table.assign(
    when=pd.date_range("2026-01-01", periods=ROWS), gear=pd.Categorical(np.where(ids, ids % 3, np.nan))
)
typed.to_hdf(OUT / "pandas_table.h5", key="log", format="table", data_columns=True, index=False, complevel=9)
np.savez_compressed(OUT / "scalar_state.npz", steps=table.rename(columns={"a": "state"}).to_records(index=False))
hdf5("foreign/zstd.h5", flat, **hdf5plugin.Zstd())
hdf5("foreign/blosc.h5", flat, **hdf5plugin.Blosc("zstd"))
with h5py.File(OUT / "user_block.h5", "w", userblock_size=4096) as file:
    file.update(flat)
for packing in ("gz", "bz2", "xz", "zst", "zip"):
    table.to_csv(OUT / f"table.csv.{packing}", index=False)

# Types that say more than their numbers.
names = pa.array([uuid.UUID(int=int(number)).bytes for number in ids], pa.uuid())
pa.feather.write_feather(pa.table(table).set_column(4, "episode", names), OUT / "uuid.feather", compression="zstd")
table.assign(gear=pd.Categorical(10 * (ids % 3)), goal=2**60 + ids % 3).to_parquet(OUT / "categories.parquet")
gear = (ids % 3).astype(h5py.enum_dtype({"low": 0, "mid": 1, "high": 2}))
hdf5(
    "foreign/categories.h5",
    {"observations/x": x, "observations/gear": gear, "actions": actions, "goal": 2**60 + ids % 3},
)
nulls = pa.StructArray.from_arrays(list(x.T), ["a", "b", "c"], mask=pa.array(np.arange(ROWS) % 10 == 3))
pa.feather.write_feather(pa.table({"obs": nulls, "action": actions}), OUT / "null_struct.feather")
pa.parquet.write_table(
    pa.table(table), OUT / "checksums.parquet", compression=None, use_dictionary=False, write_page_checksum=True
)
np.savez(OUT / "checksums.npz", **flat)
hdf5("foreign/checksums.h5", flat, fletcher32=True)

# Rows that lie elsewhere, or nowhere.
hdf5(
    "foreign/linked/rest.h5", {f"demo_{i}/{key}": flat[key][s] for i, s in enumerate(EPISODES[10:], 10) for key in flat}
)
with h5py.File(OUT / "linked/main.h5", "w") as file:
    for i, steps in enumerate(EPISODES[:10]):
        file.update({f"raw/{i}": x[steps], f"demo_{i}/observations": h5py.SoftLink(f"/raw/{i}")})
        file[f"demo_{i}/actions"] = actions[steps]
    file.update({f"demo_{i}": h5py.ExternalLink("rest.h5", f"demo_{i}") for i in (10, 11)})
    file.update({"latest": h5py.SoftLink("/demo_9"), "demo_12": file["demo_3"], "raw/up": h5py.SoftLink("/")})
hdf5("foreign/virtual/part.h5", {"x": x})
with h5py.File(OUT / "virtual/main.h5", "w") as file:
    for name, filled in (("observations", ROWS), ("short", 100)):
        layout = h5py.VirtualLayout(x.shape, x.dtype)
        layout[:filled] = h5py.VirtualSource("part.h5", "x", x.shape)[:filled]
        file.create_virtual_dataset(name, layout)
    file.update({"actions": actions, "terminals": ends})
with h5py.File(OUT / "alias.h5", "w") as file:
    file.update({"obs/x": x, "obs/same": h5py.SoftLink("/obs/x"), "actions": actions, "terminals": ends})
for number, rows in enumerate(halves.values()):
    shared = h5py.ExternalLink("0.h5", "mean") if number else x.mean(axis=0)
    (OUT / "shared_mean").mkdir(exist_ok=True)
    with h5py.File(OUT / f"shared_mean/{number}.h5", "w") as file:
        file.update({name: array[rows] for name, array in flat.items()} | {"mean": shared})
with h5py.File(OUT / "filled.h5", "w") as file:
    for name, values in flat.items():
        shape = values.shape[1:]
        fill = -1 if name == "observations" else 0
        file.create_dataset(name, (200, *shape), values.dtype, chunks=(128, *shape), fillvalue=fill)[:ROWS] = values
with h5py.File(OUT / "absurd.h5", "w") as file:
    for name, axes in {"observations": (11, 3), "actions": (10,), "rewards": (10,)}.items():
        file.create_dataset(name, (10**9, *axes), "f4", chunks=True)
with h5py.File(OUT / "unwritten.h5", "w") as file:
    for name, values in (flat | {"holed": x}).items():
        shape = values.shape[1:]
        dataset = file.create_dataset(
            name, (400, *shape), values.dtype, chunks=(20, *shape), fillvalue=-(name == "actions")
        )
        dataset[:20], dataset[40:ROWS] = values[:20], values[40:]
        if name != "holed":
            dataset[20:40] = values[20:40]

# Isaac Lab Mimic's own records, beside UTF-8 in an array that h5py declares ASCII.
towns = np.array(["Zürich".encode(), "Besançon".encode()])[np.arange(ROWS) % 2]
demo = {"actions": x[:, 1], "obs/goal": x[:, 0], "obs/town": towns, "obs/datagen_info/target": x[:, 1] + x[:, 2]}
hdf5("foreign/annotated.hdf5", {f"data/demo_0/{name}": array for name, array in demo.items()})

# The sensor is silent in all but one chunk, and zarr stores only that one.
with zarr.storage.ZipStore(OUT / "contact.zarr.zip", mode="w") as store:
    root = zarr.open_group(store, mode="w", zarr_format=2)
    contact = x[:, 2] * (np.arange(ROWS) // 20 == 3)
    for name, values in {"obs/angle": x[:, 0], "obs/contact": contact, "action": x[:, 1]}.items():
        root.create_array(name, data=values, chunks=(20,))
