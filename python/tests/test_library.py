"""What a caller needs of a library: messages in its own terms, early refusals, and control of resources."""

import _thread
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import policyspace

DRIVER = Path(__file__).parents[2] / "data" / "driver.h5"
PARQUET = Path(__file__).parents[2] / "tests" / "data" / "table.parquet"


def agent(rows=2000):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    return x, (x[:, 0] + random.logistic(size=rows) > 0).astype(int)


def probe(train=lambda omega, seed: None, **options):
    def rollout(_, omega, seed):
        random = np.random.default_rng(seed)
        states = random.normal(size=(5, 2))
        return states, states[:, 0] + random.normal(size=5)

    return policyspace.probe(
        train, rollout, features=["a", "b"], omega=[0.5], ranges=[(0, 1)], dimensions=1, rounds=1, **options
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sigma": 1}, 'add policy="gaussian"'),
        ({"hidden": 4, "test": "lr"}, '`hidden` needs policy="neural"'),
        ({"max_fits": 0, "rule": "combinatorial"}, "`max_fits` must be at least 1"),
        ({"search": "pruned"}, 'rule="combinatorial" or rule="bayesian"'),
        ({"keep": "rain fall"}, 'keep="rain fall": no feature has that name'),
        ({"group": {"weather": ["rain"]}}, '`group` member "rain"'),
        ({"rule": "best"}, "invalid value 'best' for `rule`"),
        ({"max_fits": "many"}, "invalid value 'many' for `max_fits`"),
        ({"drop_missing": "yes"}, "for `drop_missing`"),
        ({"bounds": "wide"}, "such as bounds=(-1, 1)"),
    ],
)
def test_errors_name_keywords(options, words):
    with pytest.raises(ValueError) as raised:
        policyspace.identify(*agent(), **options)
    assert words in str(raised.value) and "--" not in str(raised.value)


def test_a_name_that_looks_like_a_flag_is_kept():
    with pytest.raises(ValueError, match='keep="--foo"'):
        policyspace.identify(*agent(), keep="--foo")
    x, actions = agent()
    frame = pd.DataFrame(x, columns=["--alpha", "--seed", "b"])
    assert policyspace.identify(frame, actions).identified == [["--alpha"]]
    with pytest.raises(ValueError, match='keep="rain".*--alpha, --seed and b'):
        policyspace.identify(frame, actions, keep="rain")
    frame.loc[7, "--seed"] = np.nan
    with pytest.raises(ValueError, match="^--seed is .*drop_missing=True"):
        policyspace.identify(frame, actions)


def test_a_switch_is_spelled_with_its_value():
    x, actions = agent()
    x[7, 1] = np.nan
    with pytest.raises(ValueError, match="drop_missing=True"):
        policyspace.identify(x, actions)


def test_warnings_name_keywords_and_the_json_keeps_flags():
    x, _ = agent()
    clipped = np.clip(x[:, 0] + np.random.default_rng(1).normal(size=len(x)), -1, 1)
    with pytest.warns(policyspace.PolicyspaceWarning) as issued:
        result = policyspace.identify(x, clipped, policy="gaussian")
    assert any("bounds=(-1, 1)" in str(warning.message) for warning in issued)
    assert all(warning.filename == __file__ for warning in issued)
    assert any("bounds=(-1, 1)" in notice.message for notice in result.warnings)
    assert any("--bounds=-1,1" in notice["message"] for notice in result.to_dict()["warnings"])


def test_advised_groups_are_a_dictionary_that_is_accepted():
    x, actions = agent()
    x[:, 1] = x[:, 0]
    with pytest.warns(policyspace.PolicyspaceWarning) as issued:
        result = policyspace.identify(x, actions)
        grouped = policyspace.identify(x, actions, group={"together_1": ["x[0]", "x[1]"]})
    assert any('group={"together_1": ["x[0]", "x[1]"]}' in str(warning.message) for warning in issued)
    assert (result.sufficient, result.one_of) == (False, [["x[0]", "x[1]"]])
    assert (grouped.sufficient, grouped.identified) == (True, [["together_1"]])


def test_an_agent_s_error_names_keywords():
    x, actions = agent(rows=2003)
    actions[-3:] = [0, 1, 0]
    with pytest.warns(policyspace.PolicyspaceWarning, match="short: .*fewer `features`"):
        results = policyspace.identify(x, actions, by=["long"] * 2000 + ["short"] * 3)
    assert "fewer `features`" in results.errors["short"]
    assert "fewer --features" in results.to_dict()["agents"]["short"]["error"]


def test_file_errors_have_their_own_classes(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        policyspace.identify(tmp_path / "absent.csv")
    with pytest.raises(FileNotFoundError):
        policyspace.identify(DRIVER, out=tmp_path / "absent" / "result.h5")
    with pytest.raises(IsADirectoryError):
        policyspace.identify(DRIVER, html=tmp_path)


WRITE_WITHOUT_PRIVILEGES = """
import os, sys
import numpy as np, pytest, policyspace

x = np.random.default_rng(0).normal(size=(2000, 3))
log = x[:, :2], x.sum(axis=1)
# A first run does any lazy imports, from folders that another user may not be allowed to read.
policyspace.identify(*log, backend="cpu")
if os.geteuid() == 0:
    # Root may write anywhere, so the process becomes the user `nobody`.
    os.setuid(65534)
with pytest.raises(PermissionError, match="cannot write"):
    policyspace.identify(*log, backend="cpu", out=sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions")
def test_a_forbidden_folder_is_a_permission_error():
    # Only its owner can enter pytest's `tmp_path`.
    with TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)
        subprocess.run([sys.executable, "-c", WRITE_WITHOUT_PRIVILEGES, Path(folder) / "result.h5"], check=True)


def test_options_and_outputs_are_refused_before_reading(tmp_path):
    log = tmp_path / "log.h5"
    log.write_bytes(b"\x89HDF\r\n\x1a\n cut short")
    with pytest.raises(ValueError, match="between 0 and 1"):
        policyspace.identify(log, significance=2)
    for output in ("out", "html"):
        with pytest.raises(OSError, match="cannot write"):
            policyspace.identify(log, **{output: tmp_path / "absent" / "result"})
        with pytest.raises(ValueError, match="is an input"):
            policyspace.identify(log, **{output: log})
    with pytest.raises(ValueError, match="same file"):
        policyspace.identify(log, out=tmp_path / "result", html=tmp_path / "result")
    assert list(tmp_path.iterdir()) == [log]


def test_a_decoder_s_panic_prints_nothing(tmp_path, capfd):
    damaged = bytearray(PARQUET.read_bytes())
    # This bit of the footer makes the decoder panic. If a new version copes with it, find another.
    damaged[1439] ^= 1
    (tmp_path / "log.parquet").write_bytes(damaged)
    with pytest.raises(ValueError, match="contradict each other"):
        policyspace.identify(tmp_path / "log.parquet")
    assert capfd.readouterr().err == ""


def test_ctrl_c_stops_reading(tmp_path):
    os.mkfifo(log := tmp_path / "log.csv")
    stopped = threading.Event()

    def write():
        # The pipe opens once the call is reading it, and does not end before the call has.
        with open(log, "w"):
            _thread.interrupt_main()
            stopped.wait()

    # A test run in the background starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=write, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        policyspace.identify(log, threads=1)
    stopped.set()


def test_threads_and_engines_give_the_same_answer():
    engine = policyspace.Engine(threads=2)
    expected = policyspace.identify(*agent()).units
    for options in ({"threads": 1}, {"engine": engine}, {"engine": engine}, {"engine": policyspace.Engine()}):
        assert policyspace.identify(*agent(), **options).units == expected
    assert probe(engine=engine) == probe(threads=1) == probe()


@pytest.mark.skipif("PSI_REQUIRE_GPU" not in os.environ, reason="there may be no adapter")
def test_a_gpu_can_be_kept_or_opened_again():
    engine = policyspace.Engine()
    for options in ({}, {}, {"engine": engine}, {"engine": engine}):
        assert policyspace.identify(*agent(), backend="gpu", **options).backend.kind == "gpu"


def test_callbacks_stay_on_the_calling_thread():
    seen = set()
    probe(train=lambda omega, seed: seen.add(threading.get_ident()), threads=2)
    assert seen == {threading.get_ident()}


@pytest.mark.parametrize("call", [lambda **options: policyspace.identify(*agent(), **options), probe])
def test_threads_are_checked(call):
    for threads in (0, -1):
        with pytest.raises(ValueError, match="at least 1"):
            call(threads=threads)
    with pytest.raises(ValueError, match="not both"):
        call(threads=1, engine=policyspace.Engine())
