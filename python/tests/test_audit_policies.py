"""Audits of the libraries' own policies."""

import json
import runpy
import subprocess
import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from policyspace import PolicyError, audit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 4))
EPISODES = np.arange(len(X)) // 20


def used(result):
    return [unit.name for unit in result.units if unit.verdict == "used"]


def saved(folder, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]>\n{text}'), folder / "policy.onnx")
    return folder / "policy.onnx"


def linear(folder, batch="N"):
    weights = "<float[4, 1] w = {3, 0, 1, 0}>"
    return saved(folder, f"p (float[{batch}, 4] obs) => (float[{batch}, 1] y) {weights} {{ y = MatMul(obs, w) }}")


@pytest.mark.parametrize("batch", ["N", 1, 7])
def test_onnx_with_any_size_of_batch(batch, tmp_path):
    assert used(audit(linear(tmp_path, batch), X, batch_size=50)) == ["x[0]", "x[2]"]
    with pytest.raises(PolicyError, match="call 1 .*input obs takes the shape"):
        audit(linear(tmp_path, batch), X[:, :3])


def test_onnx_inputs_go_by_name_and_images_by_shape(tmp_path):
    ports = "(float[N, 4] state, float[N, 3, 8, 10] top) => (float[N] y)"
    path = saved(tmp_path, f"p {ports} {{ y = ReduceMean<axes = [1, 2, 3], keepdims = 0>(top) }}")
    log = {"observation.images.top": RANDOM.integers(256, size=(600, 8, 10, 3), dtype="u1"), "observation.state": X}
    assert used(audit(path, log, regions=1)) == ["observation.images.top"]


@pytest.mark.parametrize("batch", ["N", 1])
def test_onnx_with_memory(batch, tmp_path):
    ports = f"(float[{batch}, 4] obs, float[{batch}, 1] h_in) => (float[{batch}, 1] y, float[{batch}, 1] h_out)"
    body = "<float[4, 1] w = {0, 1, 0, 0}> { y = Identity(h_in) h_out = MatMul(obs, w) }"
    assert used(audit(saved(tmp_path, f"p {ports} {body}"), X, EPISODES, batch_size=16)) == ["x[1]"]


def test_onnx_ports_are_told_apart_by_name(tmp_path):
    def model(ports, body):
        return saved(tmp_path, f"p {ports.replace('@', 'float[N] ')} {{ {body} }}")

    log = {"pos": X[:, 0], "goal": X[:, 1]}
    path = model(
        "(@pos, @goal) => (@value, @action, @next_goal)", "value = Neg(pos) action = Neg(goal) next_goal = Neg(goal)"
    )
    assert used(audit(path, log)) == ["goal"]
    path = model("(@pos, @h0) => (@y, @hn)", "y = Neg(h0) hn = Neg(pos)")
    assert used(audit(path, log, EPISODES, batch_size=16)) == ["pos"]


def test_the_command_gates_and_never_unpickles(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "policyspace", "audit", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    log, policy = tmp_path / "log.npz", linear(tmp_path)
    np.savez(log, observations=X)
    done = run(policy, log, "--forbid=observations[0]", "--min-effect=0.1", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 3 and result["identified"] == [["observations[0]", "observations[2]"]]
    assert result["command"].startswith(f"psi audit {policy} {log}")
    assert run(policy, log, "--forbid=observations[1]", "--min-effect=0.1").returncode == 0
    assert run(policy, log, "--html", policy).returncode in (1, 2)
    for name, words in [("policy.pt", "pickle"), ("other.onnx", "cannot be loaded as ONNX")]:
        (tmp_path / name).write_bytes(b"\x80\x04N.")
        failed = run(tmp_path / name, log)
        assert failed.returncode == 1 and words in failed.stderr and "Traceback" not in failed.stderr


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


def test_a_module_is_left_as_it_was(torch):
    network = torch.nn.Sequential(
        torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 2)
    )
    network[0].weight.data[:, [1, 3]] = 0
    network[3].eval()
    state = torch.get_rng_state()
    result = audit(network, X)
    assert used(result) == ["x[0]", "x[2]"] and not result.audit["samples"]
    assert network[1].training and not network[3].training and not network[1].running_mean.any()
    assert torch.equal(state, torch.get_rng_state())
    assert used(audit(network.to(torch.bfloat16), torch.from_numpy(X))) == ["x[0]", "x[2]"]


def test_a_module_s_own_noise_cancels(torch):
    class Noisy(torch.nn.Module):
        def forward(self, weak, unread):
            return torch.distributions.Normal(0.01 * weak, 1.0).sample()

    weak, unread = audit(Noisy(), {"weak": X[:, 0], "unread": X[:, 1]}).units
    assert weak.verdict == "used" and weak.effect == pytest.approx(0.0141, rel=0.1) and unread.share_high


@pytest.mark.parametrize(("name", "task"), [("PPO", "CartPole-v1"), ("DQN", "CartPole-v1"), ("SAC", "Pendulum-v1")])
def test_stable_baselines(name, task, torch):
    model = getattr(pytest.importorskip("stable_baselines3"), name)("MlpPolicy", task, seed=0, device="cpu")
    x = X[:, : model.observation_space.shape[0]]
    for layer in model.policy.modules():
        if isinstance(layer, torch.nn.Linear) and layer.in_features == x.shape[1]:
            layer.weight.data[:, 1] = 0
        # An untrained network may favour one action everywhere.
        if isinstance(layer, torch.nn.Linear) and layer.out_features == 2:
            layer.weight.data -= layer.weight.data.mean(dim=1, keepdim=True)
    result = audit(model, 10 * x)
    assert used(result) == [f"x[{column}]" for column in range(x.shape[1]) if column != 1]
    assert result.audit["returns"] == {"PPO": "probabilities", "DQN": "discrete", "SAC": "continuous"}[name]


def test_a_recurrent_model_keeps_its_state(torch):
    model = pytest.importorskip("sb3_contrib").RecurrentPPO("MlpLstmPolicy", "Pendulum-v1", seed=0, device="cpu")
    model.policy.lstm_actor.weight_ih_l0.data[:, 1] = 0
    result = audit(model, X[:100, :3], EPISODES[:100], batch_size=32)
    assert used(result) == ["x[0]", "x[2]"] and result.audit["has_memory"]


@pytest.mark.parametrize("steps", [1, 2])
def test_a_policy_shaped_like_lerobot_s(steps, torch):
    class Chunking(torch.nn.Module):
        """Only its chunk's last action follows the instruction."""

        config = SimpleNamespace(n_obs_steps=steps, n_action_steps=3, normalization_mapping={})

        def reset(self):
            self.queue = deque()

        def select_action(self, batch):
            if not self.queue:
                seen = batch["observation.images.top"].mean(dim=(1, 2, 3))[:, None]
                self.queue.extend([seen, seen, seen + batch["letters"]])
            return self.queue.popleft()

    def preprocessor(batch):
        return batch | {"letters": torch.tensor([[len(task)] for task in batch["task"]])}

    items = [
        {
            "observation.images.top": torch.rand(3, 8, 8),
            "observation.state": torch.rand(2),
            "task": "go" * (step // 50 + 1),
        }
        | {"episode_index": torch.tensor(step // 10), "action": torch.rand(1), "next.done": torch.tensor(False)}
        for step in range(100)
    ]
    with pytest.raises(ValueError, match="processors"):
        audit(Chunking(), items)
    result = audit(Chunking(), items, preprocessor=preprocessor, regions=1, batch_size=32)
    assert used(result) == ["observation.images.top", "task"] and len(result.units) == 4 and result.episodes == 10


@pytest.mark.parametrize(
    ("example", "needed", "wanted"),
    [("cartpole", "stable_baselines3", {"angle", "spin"}), ("cameras", "torch", {"top", "hand"})],
)
def test_the_worked_examples(example, needed, wanted):
    pytest.importorskip(needed)
    result = runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"audit_{example}.py"))["main"]()
    assert wanted <= set(used(result)) and result.gate["ruling"] == "absent"
