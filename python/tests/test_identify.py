import _thread
import pickle
import signal
import threading
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import policyspace

DRIVER = Path(__file__).parents[2] / "data" / "driver.h5"


def agent(rows=3000, features=4, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    return x, (x[:, 0] - x[:, 2] + random.logistic(size=rows) > 0).astype(int)


def statistics(result):
    return [unit.statistic for unit in result.units]


def test_gaussian_statistics_match_least_squares():
    x, _ = agent()
    y = x[:, 1] + np.random.default_rng(1).normal(size=len(x))

    def squares(columns):
        return np.linalg.lstsq(np.c_[columns, np.ones(len(x))], y, rcond=None)[1][0]

    expected = [len(x) * np.log(squares(np.delete(x, i, axis=1)) / squares(x)) for i in range(4)]
    result = policyspace.identify(x, y)
    assert statistics(result) == pytest.approx(expected, abs=1e-6)
    assert (result.policy, result.identified, result.backend.kind) == ("gaussian", [["x[1]"]], "cpu")


@pytest.mark.parametrize(
    "store", [np.asfortranarray, np.float32, lambda x: x.astype(">f8"), lambda x: np.repeat(x, 2, 0)[::2], pd.DataFrame]
)
def test_every_memory_layout_gives_the_same_answer(store):
    x, actions = agent()
    assert statistics(policyspace.identify(store(x), actions)) == pytest.approx(
        statistics(policyspace.identify(x, actions)), abs=0.01, rel=1e-4
    )


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_features_are_not_copied(store):
    x, actions = agent(rows=50_000, features=40)
    x = store(x)
    tracemalloc.start()
    policyspace.identify(x, actions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_frames_keep_their_names_categories_and_gaps():
    x, actions = agent()
    frame = pd.DataFrame({"a,b": x[:, 0], "noise": x[:, 1], "side": np.where(x[:, 2] > 0, "left", "right")})
    frame["move"] = pd.array(actions, dtype="Int64")
    frame["run"] = np.arange(len(x)) // 100
    result = policyspace.identify(frame, "move", "run", features=["a,b", "side"], rule="bayesian")
    assert (result.identified, result.episodes, result.policy) == ([["a,b", "side"]], 30, "boltzmann")
    assert result.to_frame().loc["side", "inclusion"] > 0.99
    frame.loc[7, "move"] = pd.NA
    with pytest.raises(ValueError, match="move is missing.*row 7"):
        policyspace.identify(frame, "move", "run")
    with pytest.warns(policyspace.PolicyspaceWarning, match="rows_dropped"):
        result = policyspace.identify(frame, "move", "run", drop_missing=True)
    assert (result.rows, result.policy) == (len(x) - 1, "boltzmann")


def test_a_path_gives_files_that_h5py_and_a_notebook_open(tmp_path):
    result = policyspace.identify(DRIVER, rule="combinatorial", search="exhaustive", out=tmp_path / "result.h5")
    assert result.identified == [["gap_ahead", "closing_speed", "left_lane_free"]]
    assert "gap_ahead" in result._repr_html_() and "gap_ahead" in repr(pickle.loads(pickle.dumps(result)))
    with h5py.File(tmp_path / "result.h5") as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("policyspace-result", 1)
        assert file["subsets/kept"].shape == (2**6, 6)
        assert list(file["units/statistic"]) == pytest.approx(statistics(result))
        assert file["units/name"].asstr()[0] == "gap_ahead"
    with pytest.raises(ValueError, match="input"):
        policyspace.identify(DRIVER, html=DRIVER)


def test_many_agents():
    x, actions = agent(rows=4002)
    x[2000:4000] = x[2000:4000, ::-1].copy()
    with pytest.warns(policyspace.PolicyspaceWarning, match="short"):
        results = policyspace.identify(x, actions, by=["first"] * 2000 + ["second"] * 2000 + ["short"] * 2)
    assert results["first"].identified == [["x[0]", "x[2]"]] and results["second"].identified == [["x[1]", "x[3]"]]
    assert list(results.errors) == ["short"] and results.to_frame().loc["second", "x[1]"] == "used"


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"signifcance": 0.1}, TypeError, "did you mean significance"),
        ({"rule": "best"}, ValueError, "simplified"),
        ({"significance": 2}, ValueError, "between 0 and 1"),
        ({"episodes": np.zeros(5)}, ValueError, "3000"),
        ({"out": "/no/such/folder/result.h5"}, OSError, "cannot write"),
    ],
)
def test_mistakes_raise_ordinary_exceptions(options, kind, words):
    with pytest.raises(kind, match=words):
        policyspace.identify(*agent(), **options)


def test_other_threads_run_and_ctrl_c_stops_a_long_search():
    x, actions = agent(rows=200_000, features=20)
    # A test run in the background starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only fire if the call has released the GIL.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, _thread.interrupt_main).start()
        policyspace.identify(x, actions, rule="combinatorial", search="exhaustive", backend="cpu")


def test_a_series_in_another_order_than_the_frame_is_refused():
    x, actions = agent()
    frame, series = pd.DataFrame(x), pd.Series(actions).sample(frac=1, random_state=0)
    for arguments in [(frame, series), (x, pd.Series(actions), series // 9), ({"a": frame[0], "action": series},)]:
        with pytest.raises(ValueError, match="another order"):
            policyspace.identify(*arguments)
    wanted = statistics(policyspace.identify(x, actions))
    assert statistics(policyspace.identify(frame, series.reindex(frame.index))) == pytest.approx(wanted)


def test_bytes_may_hold_utf8_and_arrays_an_axis_of_agents():
    x, actions = agent()
    towns = np.array(["Zürich".encode(), "Besançon".encode()])[np.arange(len(x)) % 2]
    assert policyspace.identify({"speed": x[:, 0], "town": towns, "action": actions}).units[1].df == 1
    ends = np.tile(np.arange(20) == 19, (50, 1))
    batch = {"obs": x.reshape(50, 20, 3, 4), "actions": actions.reshape(50, 20, 3), "done": ends}
    wanted = statistics(policyspace.identify(x, actions, test="lr"))
    assert statistics(policyspace.identify(batch, test="lr")) == pytest.approx(wanted, abs=0.02)
