"""Comparing agents, and narrowing a log, from Python's own objects."""

import numpy as np
import pandas as pd
import pytest

import policyspace


def agent(light, seed, steps=3000):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(steps, 3)), columns=["gap", "light", "rain"])
    frame["episode"] = np.arange(steps) // 100
    frame["action"] = frame["gap"] + light * frame["light"] + random.normal(size=steps)
    return frame


def differing(result):
    return [difference.name for difference in result.differences if difference.differs]


def test_logs_are_compared_as_frames_dicts_and_paths(tmp_path):
    early, late = agent(0, 0), agent(0.5, 1)
    paths = [tmp_path / "early.csv", tmp_path / "late.csv"]
    early.to_csv(paths[0], index=False)
    late.to_csv(paths[1], index=False)
    for logs, agents in [
        ({"before": early, "after": late}, ["before", "after"]),
        ([early, late], ["0", "1"]),
        (paths, ["early", "late"]),
        ({"file": paths[0], "frame": late}, ["file", "frame"]),
    ]:
        result = policyspace.compare(logs)
        assert list(result) == agents
        assert differing(result) == ["light"]
        assert result[agents[1]].identified == [["gap", "light"]]
    with pytest.raises(ValueError, match="two or more"):
        policyspace.compare(early)


def test_agents_come_from_several_columns():
    parts = [
        agent(0.5 * checkpoint, 2 * seed + checkpoint).assign(seed=seed, checkpoint=checkpoint)
        for seed in (0, 1)
        for checkpoint in (0, 1)
    ]
    result = policyspace.identify(pd.concat(parts, ignore_index=True), by=["seed", "checkpoint"])
    assert list(result) == ["0/0", "0/1", "1/0", "1/1"]
    assert differing(result) == ["light"]


def test_where_keeps_a_phase_and_patterns_choose_columns():
    log = pd.concat([agent(0, 0).assign(phase="reach"), agent(1, 1).assign(phase="grasp")], ignore_index=True)
    reach = policyspace.identify(log, where="phase == reach", exclude=["r*"])
    assert reach.identified == [["gap"]]
    assert [unit.name for unit in reach.units] == ["gap", "light"]
    assert reach.units[0].change == pytest.approx(1, rel=0.1)
    assert policyspace.identify(log, where=["phase != reach", "@row >= 4000"]).rows == 2000
