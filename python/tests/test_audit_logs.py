"""The logs that an audit reads, and encoders for `identify`."""

import io
import json
import tracemalloc

import h5py
import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import zarr
from PIL import Image

from policyspace import PolicyError, PolicyspaceWarning, audit, identify

RANDOM = np.random.default_rng(0)
STEPS, LENGTH = 120, 20
EPISODES = [slice(start, start + LENGTH) for start in range(0, STEPS, LENGTH)]
# The first joint numbers the step, and so does each frame's first pixel.
JOINTS = np.column_stack([np.arange(STEPS), RANDOM.normal(size=STEPS)]).astype("f4")
TOP, WRIST = RANDOM.integers(256, size=(2, STEPS, 12, 16, 3), dtype="u1")
TOP[:, 0, 0, 0] = np.arange(STEPS)
ACTIONS = RANDOM.normal(size=(STEPS, 2))
OBSERVED = {"joints": JOINTS, "top": TOP, "wrist": WRIST}


def used(result):
    return [unit.name for unit in result.units if unit.verdict == "used"]


def encoded(frame, kind="png"):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, kind)
    return file.getvalue()


def flat(folder):
    with h5py.File(folder / "log.h5", "w") as file:
        file["actions"] = ACTIONS
        for name, values in OBSERVED.items():
            file.create_dataset(f"obs/{name}", data=values, compression="gzip")
    return folder / "log.h5"


def robomimic(folder):
    with h5py.File(folder / "log.h5", "w") as file:
        for number, steps in enumerate(EPISODES):
            file[f"data/demo_{number}/actions"] = ACTIONS[steps]
            for name, values in OBSERVED.items():
                file[f"data/demo_{number}/obs/{name}"] = np.concatenate([values[steps], values[:1]])
                file[f"data/demo_{number}/next_obs/{name}"] = values[steps]
    return folder / "log.h5"


def many_files(folder):
    for step in range(2 * STEPS):
        with h5py.File(folder / f"{step}.h5", "w") as file:
            file["actions"] = RANDOM.normal(size=(1, 2))
            for name, values in OBSERVED.items():
                file[f"obs/{name}"] = values[step % STEPS][None]
    return folder


def npz(folder):
    np.savez_compressed(folder / "log.npz", **OBSERVED)
    return folder / "log.npz"


def vectorised(folder):
    arrays = {f"obs/{name}": values for name, values in OBSERVED.items()}
    arrays |= {"actions": ACTIONS, "dones": np.arange(STEPS) % 7 == 0}
    np.savez(folder / "log.npz", **{name: array.reshape(-1, 4, *array.shape[1:]) for name, array in arrays.items()})
    return folder / "log.npz"


def zarr_store(folder, zipped=False):
    store = zarr.storage.ZipStore(folder / "log.zip", mode="w") if zipped else folder / "log.zarr"
    group = zarr.open_group(store, mode="w")
    for name, values in {**OBSERVED, "action": ACTIONS}.items():
        group.create_array(f"data/{name}", data=values, chunks=(7, *values.shape[1:]))
    group.create_array("meta/episode_ends", data=np.arange(LENGTH, STEPS + 1, LENGTH))
    if zipped:
        store.close()
    return folder / ("log.zip" if zipped else "log.zarr")


def table():
    pictures = [{"bytes": encoded(frame), "path": ""} for frame in WRIST]
    return pyarrow.table({"joints": list(JOINTS), "top": TOP.tolist(), "wrist": pictures, "action": list(ACTIONS)})


def parquet(folder):
    pyarrow.parquet.write_table(table(), folder / "log.parquet", row_group_size=50)
    return folder / "log.parquet"


class Steps:
    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        marks = {"action": ACTIONS[step], "index": step, "episode_index": step // LENGTH}
        return {name: values[step] for name, values in OBSERVED.items()} | marks


LOGS = {
    "dict": lambda _: OBSERVED,
    "nested": lambda _: {"obs": OBSERVED, "actions": ACTIONS, "rewards": ACTIONS[:, 0]},
    "lists": lambda _: {"joints": JOINTS, "top": list(TOP), "wrist": [Image.fromarray(frame) for frame in WRIST]},
    "episodes": lambda _: [{name: array[steps] for name, array in OBSERVED.items()} for steps in EPISODES],
    "frame": lambda _: pandas.DataFrame({name: list(array) for name, array in OBSERVED.items()}),
    "arrow": lambda _: table(),
    "data set": lambda _: Steps(),
    "steps": lambda _: [Steps()[step] for step in range(STEPS)],
    "open file": lambda folder: h5py.File(flat(folder)),
    "zipped": lambda folder: zarr_store(folder, zipped=True),
} | {write.__name__: write for write in (flat, robomimic, many_files, npz, vectorised, zarr_store, parquet)}


@pytest.mark.parametrize("kind", LOGS)
def test_every_kind_of_log_gives_the_policy_the_same_states(kind, tmp_path):
    batches = []

    def policy(batch):
        batches.append({name: array.copy() for name, array in batch.items()})
        return batch["top"].mean(axis=(1, 2))

    result = audit(policy, LOGS[kind](tmp_path), unit="sensor", regions=1, batch_size=64)
    assert [name.removeprefix("obs/") for name in used(result)] == ["top"] and len(result.units) == 3
    steps = batches[0]["joints"][:, 0].astype(int)
    assert batches[0].keys() == OBSERVED.keys() and len(set(steps)) > 30
    assert all(np.array_equal(batches[0][name], array[steps]) for name, array in OBSERVED.items())


def test_aloha_s_padded_jpegs_come_in_their_own_colours(tmp_path):
    red = np.zeros((16, 16, 3), "u1") + np.array([200, 0, 0], "u1")
    files = [encoded((red // (1 + step % 3))[..., ::-1], "jpeg") for step in range(LENGTH)]
    with h5py.File(tmp_path / "episode_0.hdf5", "w") as file:
        file["observations/images/top"] = np.array([[*jpeg.ljust(70_000, b"\0")] for jpeg in files], "u1")
        file["observations/qpos"], file["action"] = JOINTS[:LENGTH], ACTIONS[:LENGTH]
    result = audit(lambda batch: batch["images"]["top"][:, 3, 3, 0] // 40, tmp_path, regions=1, batch_size=32)
    assert used(result) == ["observations/images/top"]


def test_a_video_is_refused_until_it_is_excluded(tmp_path):
    (tmp_path / "meta").mkdir()
    (tmp_path / "data").mkdir()
    features = {"observation.images.top": {"dtype": "video", "shape": [96, 96, 3]}}
    (tmp_path / "meta/info.json").write_text(json.dumps({"features": features}))
    columns = {"observation.state": list(JOINTS), "action": list(ACTIONS)}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "data/0.parquet")

    def policy(batch):
        return (batch["observation.state"] if isinstance(batch, dict) else batch)[:, 1]

    with pytest.raises(ValueError, match="LeRobotDataset"):
        audit(policy, tmp_path)
    assert used(audit(policy, tmp_path, exclude="observation.images.top")) == ["observation.state[1]"]


def test_tables_text_and_types(tmp_path):
    frame = pandas.DataFrame({"speed": JOINTS[:, 1], "lane": np.arange(STEPS) % 3, "reward": ACTIONS[:, 0]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    assert used(audit(lambda x: x[:, 1], tmp_path / "log.csv")) == ["lane"]
    assert used(audit(lambda x: x["speed"], frame)) == ["speed"]
    with pytest.raises(PolicyError, match="KeyError.*not reward"):
        audit(lambda x: x["reward"], frame)
    assert used(audit(lambda x: x["reward"], frame, observations=["speed", "reward"])) == ["reward"]

    def policy(batch):
        assert batch["state"].dtype == np.float32 and batch["keys"].dtype == bool
        assert batch["grid"].shape[1:] == (2, 3)
        return [len(task) for task in batch["task"]]

    log = {"state": JOINTS, "keys": JOINTS > 0, "grid": TOP[:, 0, :2], "task": ["open", "close it"] * (STEPS // 2)}
    assert used(audit(policy, log)) == ["task"]
    assert used(audit(lambda x: x[:, 1], np.asfortranarray(JOINTS))) == ["x[1]"]
    assert used(audit(lambda x: x[:, 0, 0], TOP)) == used(audit(lambda x: x, JOINTS[:, 0])) == ["x"]


def test_gaps_stop_it_unless_they_are_dropped():
    x = JOINTS.copy()
    x[5, 0] = np.nan
    with pytest.raises(ValueError, match="drop_missing"):
        audit(lambda x: x[:, 0], x)
    assert audit(lambda x: x[:, 0], x, drop_missing=True).rows == STEPS - 1


def test_frames_are_streamed(tmp_path):
    shape = (50_000, 256, 256, 3)
    frames = np.memmap(tmp_path / "frames", "u1", "w+", shape=shape)
    tracemalloc.start()
    result = audit(lambda batch: batch["x"][:, 0], {"camera": frames, "x": RANDOM.normal(size=(shape[0], 1))})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [unit.verdict for unit in result.units] == ["constant", "used"] and peak < 64 << 20


def camera_log(random, steps=2000):
    """The agent follows what its camera shows, and its speed. A tracker gives the same."""
    target, speed = random.uniform(-1, 1, (2, steps, 1))
    frames = 200 * np.exp(-((np.linspace(-1, 1, 32) - target) ** 2) / 0.1)[:, None] + random.integers(
        40, size=(steps, 32, 32)
    )
    observed = {"top": frames.astype("u1"), "tracker": target + 0.02 * random.normal(size=target.shape), "speed": speed}
    actions = encoder(observed["top"]) @ np.linspace(-1, 1, 8)[:, None] - speed + 0.1 * random.normal(size=speed.shape)
    return {"obs": observed, "actions": actions}


def encoder(frames):
    return frames.reshape(len(frames), 32, 8, 4).mean(axis=(1, 3)) / 255


def test_an_encoded_camera_is_one_unit(tmp_path):
    log = camera_log(RANDOM)
    np.savez(
        tmp_path / "log.npz", actions=log["actions"], **{f"obs/{name}": array for name, array in log["obs"].items()}
    )
    steps = [
        {"obs": {name: array[step] for name, array in log["obs"].items()}, "actions": action, "index": step}
        for step, action in enumerate(log["actions"])
    ]
    for given in (log, tmp_path / "log.npz", steps):
        with pytest.warns(PolicyspaceWarning, match="rests on your encoder"):
            result = identify(given, encoders={"obs/top": encoder})
        assert sorted(used(result)) == ["obs/speed[0]", "obs/top"] and len(result.units) == 3


def test_a_camera_without_an_encoder_still_unsettles_the_claims():
    log = camera_log(RANDOM)
    log["obs"]["wrist"] = log["obs"]["top"][::-1]
    with pytest.warns(PolicyspaceWarning):
        assert not used(identify(log, encoders={"top": encoder}))
    with pytest.raises(PolicyError, match="call 1 of the encoder for top .*shape"):
        identify(log, encoders={"top": lambda frames: frames[:3]})
    with pytest.raises(ValueError, match="nothing of that name"):
        identify(log, encoders={"side": encoder})


def test_lerobot_s_names_hold_in_a_dict_too():
    log = camera_log(RANDOM)
    named = {f"observation.{name}": array for name, array in log["obs"].items()}
    named |= {"action": log["actions"], "task_index": np.arange(2000) // 7 % 2}
    with pytest.warns(PolicyspaceWarning):
        result = identify(named, encoders={"observation.top": encoder})
    assert used(result) == ["observation.top", "observation.speed[0]"] and len(result.units) == 4
    named["task"] = np.array(["lift", "push"])[named["task_index"]]
    assert used(audit(lambda batch: batch["task"] == "lift", named, batch_size=32)) == ["task"]
