"""Choice sets, memory, the gate and predictions, from Python's own objects."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import policyspace

DATA = Path(__file__).parents[2] / "tests" / "data"


def choose(scores, random):
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def test_menus_come_as_arrays_as_names_or_as_a_long_frame():
    random = np.random.default_rng(0)
    x, items = random.normal(size=(2000, 1)), random.normal(size=(2000, 4, 2))
    mask = random.random((2000, 4)) < [1, 1, 0.5, 0.5]
    scores = np.where(mask, items[..., 0], -np.inf)
    actions = choose(scores, random)
    result = policyspace.identify(x, actions, per_action={"item": items}, mask=mask)
    assert result.identified == [["item[0]"]]
    assert np.abs(result.predict(x, per_action={"item": items}, mask=mask) - softmax(scores, axis=1)).mean() < 0.02

    named = {"observations": x, "actions": actions, "items": items, "action_mask": mask}
    case, item = np.nonzero(mask)
    frame = pd.DataFrame({"case": case, "mode": np.array(list("abcd"))[item], "x": x[case, 0]})
    frame[["first", "second"]], frame["choice"] = items[mask], item == actions[case]
    for other in (
        policyspace.identify(named, per_action={"item": "items"}),
        policyspace.identify(frame, "choice", decision="case", alternative="mode"),
    ):
        assert np.allclose(other.to_frame().statistic, result.to_frame().statistic, atol=0.02, rtol=2e-4)


def test_a_dict_may_hold_wide_features_for_each_action_and_no_state():
    random = np.random.default_rng(1)
    items = random.normal(size=(500, 70, 16))
    actions = choose(items[..., 5], random)
    for x, source in (({"items": items, "actions": actions}, "items"), (None, items)):
        result = policyspace.identify(x, None if x else actions, per_action={"i": source}, no_intercept=True)
        assert result.identified == [["i[5]"]]


def test_weights_lags_and_the_gate_reach_the_result():
    random = np.random.default_rng(2)
    x = random.normal(size=(20_000, 2))
    actions = np.roll(x[:, 0], 1) + random.normal(size=20_000)
    options = {"feature_names": ["speed", "gender"], "lags": 2, "forbid": "gender", "min_effect": 0.005}
    result = policyspace.identify(x, actions, np.arange(20_000) // 100, **options)
    assert result.history == {"observations": 1, "actions": 0}
    assert result.gate["ruling"] == "absent" and result.units[1].effect_high < 0.005
    assert result.fitted_policy.features[:2] == ["speed", "speed[t-1]"]
    assert policyspace.identify(x, actions, weights=np.arange(20_000) % 2).rows == 10_000


def test_a_policy_reads_a_frame_by_name_and_survives_pickling_and_saving(tmp_path):
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"road": random.choice(["dry", "icy", "wet"], 3000), "gear": random.integers(2, 5, 3000)})
    frame["noise"] = random.normal(size=3000)
    mean = frame.road.map({"dry": 3.0, "icy": -1.0, "wet": 1.0}) + (frame.gear == 3)
    result = policyspace.identify(frame, mean + 0.1 * random.normal(size=3000), categorical="gear")
    result.fitted_policy.save(tmp_path / "policy.npz")
    for policy in (result, pickle.loads(pickle.dumps(result)), policyspace.load_policy(tmp_path / "policy.npz")):
        for x in (frame, frame[["noise", "gear", "road"]], frame.to_numpy()):
            assert np.abs(policy.predict(x)[:, 0] - mean).max() < 0.03
    assert result.predict(["dry", 3, 0.0]).shape == (1, 1) and result.predict(frame[:0]).shape == (0, 1)
    for x, words in ((frame.assign(gear=9), "had only"), (frame[["road"]], "gear is missing"), ([[1.0]], "shape")):
        with pytest.raises(ValueError, match=words):
            result.predict(x)


@pytest.mark.parametrize("name", ["policy_v1.npz", "policy_v1.h5"])
def test_a_file_of_version_1_predicts_as_its_arrays_do(name):
    policy = policyspace.load_policy(DATA / name)
    x = np.random.default_rng(4).normal(size=(5, len(policy.features)))
    with np.load(DATA / name) if name.endswith("npz") else h5py.File(DATA / name) as file:
        scores = x @ file["weights"][:].T + file["intercepts"][:]
    wanted = softmax(scores, axis=1) if policy.family == "boltzmann" else scores
    assert np.allclose(policy.predict(x), wanted)


def test_an_unconfirmed_unit_has_its_reason():
    with pytest.warns(policyspace.PolicyspaceWarning, match="poor_fit"):
        random = np.random.default_rng(5)
        x = random.normal(size=(600, 3))
        x[:, 1] = x[:, 0] ** 2 + 0.5 * x[:, 1]
        result = policyspace.identify(
            x, x[:, 0] ** 2 + x[:, 2] + random.normal(size=600), feature_names=["a", "b", "c"]
        )
    frame = result.to_frame()
    assert result.doubtful and result.identified == [["c"]]
    assert frame.verdict["b"] == "unconfirmed" and "curve" in frame.reason["b"] and frame.test["c"] in ("lr", "robust")
    assert any(check["name"] == "nonlinearity" and "b" in check["units"] for check in result.checks)


def test_repeated_actions_are_found_or_named():
    random = np.random.default_rng(6)
    x = random.normal(size=(1200, 2))
    actions, episodes = np.repeat(x[::3, 0] + random.normal(size=400), 3), np.arange(1200) // 60
    found, told = (policyspace.identify(x, actions, episodes, every=every) for every in (None, 3))
    assert found.memory["period"] == 3 and found.memory["rows"] == told.rows == 400
    assert np.allclose(found.to_frame().statistic, told.to_frame().statistic)
