"""What users hold in Python gives the answer of the same log in a file."""

import multiprocessing
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest

import policyspace

TABLE = Path(__file__).parents[2] / "tests" / "data" / "table.csv"
FRAME = pd.read_csv(TABLE)
X = FRAME[["a", "b", "c"]].to_numpy()
NEEDS_GPU = pytest.mark.skipif("PSI_REQUIRE_GPU" not in os.environ, reason="there may be no adapter")
pytestmark = pytest.mark.filterwarnings("ignore::policyspace.PolicyspaceWarning")


def answer(result):
    return result.rows, result.episodes, result.policy, [round(unit.statistic, 3) for unit in result.units]


def left_out(result):
    return {entry["name"]: entry["reason"] for entry in result.to_dict()["log"]["left_out"]}


def episodes():
    for _, steps in FRAME.groupby("episode"):
        seen = steps[["a", "b", "c"]].to_numpy()
        yield {"observations": np.vstack([seen, [9, 9, 9]]), "actions": steps["action"].to_numpy()}


@dataclass
class Trajectory:
    obs: np.ndarray
    acts: np.ndarray
    infos: object = None
    terminal: bool = True


def through_one_buffer():
    buffer = np.zeros((20, 3))
    for episode in episodes():
        rows = len(episode["observations"])
        buffer[:rows] = episode["observations"]
        yield episode | {"observations": buffer[:rows]}


def nested(episode):
    seen = episode["observations"]
    camera = np.zeros((len(seen), 8, 8, 3), "u1")
    return episode | {"observations": {"arm": seen[:, :2], "cam": camera, "grip": seen[:, 2].tolist()}, "seed": 3}


SOURCES = {
    "pyarrow": lambda: pyarrow.table(FRAME),
    "batches": lambda: pyarrow.table(FRAME).to_reader(max_chunksize=7),
    "polars": lambda: polars.from_pandas(FRAME),
    "duckdb": lambda: duckdb.from_df(FRAME),
    "dict of columns": lambda: FRAME.to_dict("list"),
    "dict of arrays": lambda: {"obs": X, "acts": FRAME["action"], "episode": FRAME["episode"], "infos": [{}] * 120},
    "generator": episodes,
    "reused buffer": through_one_buffer,
    "nested": lambda: map(nested, episodes()),
    "dataclasses": lambda: [Trajectory(*episode.values()) for episode in episodes()],
    "frames": lambda: [steps.drop(columns="episode") for _, steps in FRAME.groupby("episode")],
    "groups": lambda: FRAME.groupby("episode"),
    "polars frames": lambda: polars.from_pandas(FRAME).partition_by("episode"),
    "lazy": lambda: polars.from_pandas(FRAME).lazy(),
    "index": lambda: FRAME.set_index("episode"),
    "scalar state": lambda: FRAME.rename(columns={"a": "state"}).to_dict("list"),
    "tuples": lambda: [
        episode | {"observations": tuple(np.hsplit(episode["observations"], [2]))} for episode in episodes()
    ],
    "frame of episodes": lambda: pd.DataFrame(
        [{"obs": episode["observations"], "acts": episode["actions"]} for episode in episodes()]
    ),
    "row per episode": lambda: pyarrow.Table.from_pylist(
        [
            {"obs": episode["observations"].tolist(), "acts": episode["actions"], "terminal": True}
            for episode in episodes()
        ]
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_source_gives_the_file_s_answer(name):
    assert answer(policyspace.identify(SOURCES[name]())) == answer(policyspace.identify(TABLE))


def test_a_stream_takes_names_and_arrays():
    wanted = answer(policyspace.identify(TABLE))
    table = polars.from_pandas(FRAME).rename({"action": "move", "episode": "run"})
    assert answer(policyspace.identify(table, ["move"], "run")) == wanted
    assert answer(policyspace.identify(table[["a", "b", "c"]], table["move"], table["run"])) == wanted


@pytest.mark.parametrize("vector", [False, True])
def test_a_frame_s_columns_are_treated_as_a_file_s(tmp_path, vector):
    frame = FRAME.assign(
        episode=[uuid.UUID(int=number).bytes for number in FRAME["episode"]],
        when=pd.date_range("2026-01-01", periods=120),
        day=pd.date_range("2026-01-01", periods=120).date,
        reward=FRAME["action"],
        task_index=FRAME["episode"] % 2,
        gear=pd.Categorical(FRAME.index % 3),
        goal=2**60 + FRAME.index % 4,
        arm=[{"x": row % 5, "y": row % 7} for row in range(120)],
        jpeg=b"\xff\xd8",
        nothing=None,
    )
    if vector:
        frame["obs"] = list(X)
    frame.to_parquet(tmp_path / "log.parquet")
    held, saved = (policyspace.identify(log, categorical="goal") for log in (frame, tmp_path / "log.parquet"))
    assert answer(held) == answer(saved)
    assert [unit.name for unit in held.units] == [unit.name for unit in saved.units]
    assert left_out(held) == left_out(saved) and "when" in left_out(held)


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, np.ndarray.tolist])
def test_feature_names_name_an_array_s_columns(store):
    result = policyspace.identify(store(X), FRAME["action"], feature_names=["p", "q,r", "s"], exclude=["s"])
    assert [unit.name for unit in result.units] == ["p", "q,r"]


@pytest.mark.parametrize(
    "x, options, words",
    [
        (X, {"actions": FRAME["action"], "feature_names": ["p", "p", "q"]}, "3 distinct"),
        (FRAME, {"feature_names": ["p"]}, "for an array"),
        (iter([]), {}, "empty"),
        ([{"obs": row, "action": row[:2]} for row in X], {}, "as a step does"),
        ([{"obs": X}], {}, "episode 0 has no actions"),
        ([{"obs": X, "actions": X[:50, 0]}], {}, "120 rows for 50 actions"),
        ([(X, X[:, 0])], {}, "name the arrays"),
    ],
)
def test_what_does_not_fit_is_refused(x, options, words):
    with pytest.raises(ValueError, match=words):
        policyspace.identify(x, **options)


def test_a_buffer_of_environments_is_unfolded_or_warned_of():
    x, actions = X.reshape(60, 2, 3), FRAME["action"].to_numpy().reshape(60, 2)
    result = policyspace.identify(x, actions[..., None], feature_names=["p", "q", "r"])
    assert answer(result)[:2] == (120, 2) and [unit.name for unit in result.units] == ["p", "q", "r"]
    assert "shared_axis" in [warning.code for warning in policyspace.identify(x, actions + x[..., 0]).warnings]


def test_episodes_may_be_flags_and_actions_a_frame_with_the_features_names():
    ends = FRAME["episode"] != FRAME["episode"].shift(-1)
    result = policyspace.identify(pd.DataFrame(X), pd.DataFrame(FRAME["action"].to_numpy()), ends)
    assert answer(result) == answer(policyspace.identify(TABLE))


def test_short_bytes_are_words_and_a_gap_among_words_is_a_gap():
    assert policyspace.identify(FRAME.assign(side=[b"u", b"v"] * 60)).units[3].name == "side"
    with pytest.raises(ValueError, match="side is missing"):
        policyspace.identify(FRAME.to_dict("list") | {"side": ["u", "v", float("nan")] * 40})


def test_a_dataclass_is_one_episode():
    trajectory = Trajectory(np.vstack([X, [9, 9, 9]]), FRAME["action"].to_numpy())
    assert answer(policyspace.identify(trajectory))[:2] == (120, 1)


def test_shift_is_an_option():
    assert policyspace.identify(FRAME, shift=2).rows == 120 - 2 * 12


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=NEEDS_GPU)])
@pytest.mark.parametrize("has_engine", [False, True])
def test_a_forked_worker_has_threads_of_its_own(has_engine, backend):
    options = {"engine": policyspace.Engine(threads=2)} if has_engine else {}
    wanted = answer(policyspace.identify(TABLE, backend=backend, **options))

    def work():
        assert answer(policyspace.identify(TABLE, backend=backend, **options)) == wanted
        options.clear()

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0


@pytest.mark.parametrize("labels", [[0, 1, 2], ["fold", "check call", "raise"]])
def test_lists_of_the_actions_on_offer_are_a_mask(tmp_path, labels):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 1500))
    offered = np.c_[np.ones(1500), y[:, None] + random.normal(size=(1500, 2))] > 0
    offered[0, 1:] = False
    chosen = np.argmax(np.where(offered, np.outer(x, [0, 1, -1]) + random.gumbel(size=(1500, 3)), -np.inf), axis=1)
    lists = [[labels[index] for index in np.flatnonzero(row)] for row in offered]
    frame = pd.DataFrame({"x": x, "y": y, "action": [labels[index] for index in chosen], "legal": lists})
    frame.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "shards").mkdir()
    for is_full, shard in frame.groupby(offered.all(axis=1)):
        shard.to_parquet(tmp_path / "shards" / f"{1 - is_full}.parquet", index=False)
    for source in (frame, tmp_path / "log.parquet", tmp_path / "shards"):
        assert policyspace.identify(source).identified == [["x"]]
    assert policyspace.identify(frame, exclude=["legal"]).identified == [["x", "y"]]


def test_rlds_episodes_may_be_lists_of_structs(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 20, 2))
    actions = x[..., 0] + random.normal(size=(30, 20))
    steps = [
        [
            {"observation": {"state": state}, "action": [action], "is_last": at == 19}
            for at, (state, action) in enumerate(both)
        ]
        for both in map(zip, x.tolist(), actions)
    ]
    pd.DataFrame({"steps": steps}).to_parquet(tmp_path / "log.parquet")
    result = policyspace.identify(tmp_path / "log.parquet")
    assert (result.rows, result.episodes, result.identified) == (570, 30, [["observation/state[0]"]])
