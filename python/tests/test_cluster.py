"""Dask's workers give one machine's answer."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import policyspace
from policyspace._cluster import WorkerSlots

pytestmark = pytest.mark.filterwarnings("ignore::policyspace.PolicyspaceWarning")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


def write_shards(folder, suffix):
    """The first shard lacks a colour and an action."""
    random = np.random.default_rng(0)
    for shard in range(4):
        x, colour = random.normal(size=(3000, 2)), random.integers(shard == 0, 3, 3000)
        scores = np.outer(x[:, 0] + 0.5 * (colour == 2), [0, 1, -1]) + random.gumbel(size=(3000, 3))
        columns = {"actions": scores[:, : 2 if shard == 0 else 3].argmax(axis=1), "episode": np.arange(3000) // 100}
        columns |= {"x": x[:, 0], "y": x[:, 1], "colour": colour, "who": np.full(3000, shard // 2)}
        if suffix == "parquet":
            pd.DataFrame(columns).to_parquet(folder / f"{shard}.parquet")
        else:
            with h5py.File(folder / f"{shard}.h5", "w") as file:
                file.update(columns)
    return {"observations": ["x", "y", "colour"], "categorical": ["colour"], "policy": "boltzmann"}


def assert_agree(got, wanted):
    assert (got.rows, got.episodes, got.identified) == (wanted.rows, wanted.episodes, wanted.identified)
    statistics = [[unit.statistic for unit in result.units] for result in (got, wanted)]
    np.testing.assert_allclose(*statistics, atol=0.01, rtol=1e-4)


@pytest.mark.parametrize("suffix", ["parquet", "h5"])
def test_two_workers_give_the_same_statistics_though_one_is_killed(client, tmp_path, monkeypatch, suffix):
    options = write_shards(tmp_path, suffix)
    client.wait_for_workers(2)
    wanted = policyspace.identify(tmp_path, **options)
    assert_agree(policyspace.identify(tmp_path, cluster=client, **options), wanted)

    processes, call, killed = client.run(os.getpid), WorkerSlots.call, []

    def killing(slots, slot, label, request):
        if label == "gradients" and slot == 1 and not killed:
            killed.append(processes[slots._addresses[slot]])
            os.kill(killed[0], signal.SIGKILL)
        return call(slots, slot, label, request)

    monkeypatch.setattr(WorkerSlots, "call", killing)
    got = policyspace.identify(tmp_path, cluster=client, **options)
    assert killed and "2 workers" in str(got)
    assert_agree(got, wanted)


def test_networks_and_agents_are_shared_out(client, tmp_path):
    options = write_shards(tmp_path, "parquet") | {"policy": "neural", "hidden": 8}
    assert_agree(*(policyspace.identify(tmp_path, cluster=cluster, **options) for cluster in (client, None)))
    got, wanted = (policyspace.identify(tmp_path, by="who", cluster=cluster, **options) for cluster in (client, None))
    for name in "01":
        assert_agree(got[name], wanted[name])


def test_faults_are_named(client, tmp_path):
    options = write_shards(tmp_path, "parquet")
    (tmp_path / "2.parquet").write_bytes(b"PAR1 is not enough")
    with pytest.raises(ValueError, match=r"2\.parquet"):
        policyspace.identify(tmp_path, cluster=client, **options)
    with pytest.raises(ValueError, match="paths"):
        policyspace.identify(np.zeros((9, 2)), np.zeros(9), cluster=client)
    with pytest.raises(TypeError, match="Client"):
        policyspace.identify(tmp_path, cluster="somewhere")


def test_the_package_has_the_program(client, tmp_path):
    write_shards(tmp_path, "parquet")
    client.wait_for_workers(2)

    def run(*command):
        return subprocess.run([*command], cwd=tmp_path, capture_output=True, text=True)

    flags = ["identify", ".", "--features=x,y", "--test=lr", "--json"]
    here = json.loads(run(Path(sys.executable).with_name("psi"), *flags).stdout)
    afar = json.loads(run(sys.executable, "-m", "policyspace", *flags, "--cluster", client.scheduler.address).stdout)
    assert here["identified"] == afar["identified"] == [["x"]]
    assert "2 workers" in afar["backend"]["device"]
    assert run(sys.executable, "-m", "policyspace", "identify", "absent.csv").returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other allocators return memory when they choose")
def test_workers_give_back_the_memory_of_their_rows(client, tmp_path):
    random = np.random.default_rng(0)
    x = random.standard_normal((600_000, 64), np.float32)
    for name, rows in [("small", 50_000), ("large", len(x))]:
        table = pd.DataFrame(x[:rows]).add_prefix("x").assign(action=x[:rows, 0] > random.logistic(size=rows))
        (tmp_path / name).mkdir()
        for shard in range(2):
            table[shard::2].to_parquet(tmp_path / name / f"{shard}.parquet", index=False)
    client.wait_for_workers(2)
    processes = [psutil.Process(pid) for pid in client.run(os.getpid).values()]

    def held():
        return sum(process.memory_info().rss for process in processes)

    policyspace.identify(tmp_path / "small", cluster=client, backend="cpu")
    most = held() + x.nbytes // 2
    policyspace.identify(tmp_path / "large", cluster=client, backend="cpu")
    for _ in range(300):
        if held() < most:
            break
        time.sleep(0.1)
    assert held() < most
