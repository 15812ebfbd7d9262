"""Audits of policies that are plain functions."""

import json
import signal

import h5py
import numpy as np
import pandas
import pytest

from policyspace import PolicyError, PolicyspaceWarning, audit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 4))


def used(result):
    return [unit.name for unit in result.units if unit.verdict == "used"]


def linear(x):
    return 3 * x[:, :1] + x[:, 1:2]


class Counted:
    def __init__(self, policy):
        self.policy, self.calls = policy, 0

    def __call__(self, batch):
        self.calls += 1
        return self.policy(batch)


def test_effects_come_in_deviations_and_in_the_actions_own_units():
    result = audit(linear, X)
    strong, weak, unread, _ = result.units
    assert used(result) == ["x[0]", "x[1]"] and result.complete and result.sufficient
    assert strong.effect_low < 1.342 < strong.effect_high and weak.effect_low < 0.447 < weak.effect_high
    assert strong.change == pytest.approx(3 * 2**0.5, rel=0.05)
    assert unread.effect == 0 and 0 < unread.share_high < 1e-3 and strong.share_high is None
    assert "NaN" not in json.dumps(result.to_dict()) and "swaps" in result.to_frame()


def softmax(x):
    logits = np.stack([x[:, 0], -x[:, 0], 0.5 * x[:, 1]], axis=1)
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (softmax, {}),
        (lambda x: np.log(softmax(x)), {}),
        (lambda x: np.log(softmax(x)) + x[:, 2:3], {"returns": "logits"}),
        (lambda x: (RANDOM.random((len(x), 1)) > softmax(x).cumsum(axis=1)[:, :2]).sum(axis=1), {}),
        (lambda x: (np.random.random((len(x), 1)) > softmax(x).cumsum(axis=1)[:, :2]).sum(axis=1), {}),
    ],
)
def test_choices_are_measured_in_total_variation(policy, options):
    result = audit(policy, X, **options)
    assert used(result) == ["x[0]", "x[1]"]
    for feature, unit in enumerate(result.units):
        swapped = X.copy()
        swapped[:, feature] = np.roll(X[:, feature], 1)
        truth = abs(softmax(X) - softmax(swapped)).sum(axis=1).mean() / 2
        assert unit.effect_low <= truth <= unit.effect_high and unit.effect == pytest.approx(truth, abs=0.05)


def test_labels_and_chunks_are_actions_too():
    assert used(audit(lambda x: np.where(x[:, 2] > 0, "left", "right"), X)) == ["x[2]"]
    assert used(audit(lambda x: (x[:, :2] > 0) * 1, X)) == ["x[0]", "x[1]"]
    assert used(audit(lambda x: {"action": np.stack([x[:, :1], x[:, :1], x[:, 3:]], axis=1)}, X)) == ["x[0]", "x[3]"]


def test_an_input_that_only_sets_the_noise_is_used():
    assert used(audit(lambda x: x[:, 0] + np.exp(x[:, 1]) * RANDOM.normal(size=len(x)), X)) == ["x[0]", "x[1]"]


def test_a_flag_that_is_raised_once_is_found():
    x = RANDOM.normal(size=(200_000, 3))
    x[:, 1:] = 0
    x[1234, 1] = 1
    assert [unit.verdict for unit in audit(linear, x).units] == ["used", "used", "constant"]


def test_rounding_is_no_use():
    turn = np.linalg.qr(RANDOM.normal(size=(4, 4)))[0]
    assert used(audit(lambda x: (x @ turn @ turn.T)[:, 0], X)) == ["x[0]"]


def test_copies_that_outvote_each_other_are_found_as_a_group():
    x = np.column_stack([X, X[:, 0], X[:, 0]])
    result = audit(lambda x: np.median(x[:, [0, 4, 5]], axis=1), x, forbid=["x[1]", "x[4]", "x[5]"], min_effect=0.1)
    (group,) = result.one_of
    assert not used(result) and set(group) <= {"x[0]", "x[4]", "x[5]"}
    assert [unit["ruling"] == "absent" for unit in result.gate["units"]] == [True, False, False]


@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_the_gate_rules_on_each_forbidden_unit(noise):
    x = np.column_stack([X, np.ones(len(X))])
    x[:, 2] += x[:, 0]

    def ruling(name, least):
        def policy(x):
            return linear(x) + noise * RANDOM.normal(size=(len(x), 1))

        return audit(policy, x, forbid=[name], min_effect=least).gate["units"][0]

    assert ruling("x[1]", 0.1)["ruling"] == "used" and ruling("x[1]", 0.6)["ruling"] == "absent"
    assert ruling("x[4]", 0.1)["ruling"] == ruling("x[3]", 1e-5)["ruling"] == "cannot_tell"
    blind = ruling("x[2]", 0.05 if noise else 0.01)
    assert blind["ruling"] == "absent" and blind["tracked_by"] == ["x[0]"]


def test_groups_and_kept_features():
    result = audit(linear, X, feature_names=list("abcd"), group={"pair": ["b", "c"]}, keep=["a"])
    assert [(unit.name, unit.verdict) for unit in result.units] == [("pair", "used"), ("d", "no_evidence")]


def test_a_budget_of_calls_is_kept():
    wide = RANDOM.normal(size=(500, 300))
    for budget in (6, 11, 40):
        policy = Counted(lambda x: x[:, ::2].sum(axis=1))
        with pytest.warns(PolicyspaceWarning, match="out_of_calls"):
            result = audit(policy, wide, max_calls=budget)
        assert policy.calls == result.audit["calls"] <= budget and not result.complete
        assert used(result) and all(int(name[2:-1]) % 2 == 0 for name in used(result))
    assert len(used(result)) == 150


class Integrator:
    def reset(self):
        self.total = 0

    def __call__(self, x):
        before, self.total = self.total, self.total + x[:, 1]
        return before + 0 * x[:, 0] + np.sin(x[:, 2])


def test_memory_runs_through_uneven_and_interleaved_episodes():
    episodes = RANDOM.integers(12, size=400)
    x = X[:400].copy()
    # A clock is the same in every episode at the same step.
    x[:, 2] = pandas.Series(episodes).groupby(episodes).cumcount()
    result = audit(Integrator(), x, episodes, forbid=["x[0]"], min_effect=0.05)
    assert used(result) == ["x[1]", "x[2]"] and result.gate["ruling"] == "absent"
    first, *_, last = result.units[1].along_episode
    assert last > 2 * first
    with pytest.warns(PolicyspaceWarning, match="no_episodes"):
        assert used(audit(Integrator(), X[:300])) == ["x[1]", "x[2]"]


def test_a_policy_that_turns_random_is_noticed():
    policy = Counted(lambda x: x[:, 0] + (policy.calls > 12) * RANDOM.normal(size=len(x)))
    with pytest.warns(PolicyspaceWarning, match="turned_random"):
        assert used(audit(policy, X)) == ["x[0]"]
    policy.calls = 0
    with pytest.raises(ValueError, match=r"by call \d+ .* random"):
        audit(policy, X, deterministic=True)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda x: x[:-1], "shape"),
        (lambda x: x[:, :2], "and the first call"),
        (lambda x: np.where(x[:, 0] > 2, np.nan, 0), "nan in row"),
        (lambda x: None, "NoneType"),
        (lambda x: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_call_is_named(answer, words):
    policy = Counted(lambda x: x[:, 0] if policy.calls < 5 else answer(x))
    with pytest.raises(PolicyError, match=f"call 5 .*{words}"):
        audit(policy, X)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"forbid": ["x[0]"]}, "min_effect"),
        ({"forbid": ["y"], "min_effect": 0.1}, "no feature has that name"),
        ({"lags": 2}, "does not take"),
        ({"unit": "action"}, "feature"),
        ({"max_calls": 2}, "at least 6"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_options_are_refused_before_any_call(options, words):
    with pytest.raises(ValueError, match=words):
        audit(lambda x: 1 / 0, X, **options)


def test_ctrl_c_ends_it_at_once(request):
    # A shell's background job ignores the signal, and Python then installs no handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    policy = Counted(lambda x: x if policy.calls < 4 else signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        audit(policy, X)
    assert policy.calls == 4


def test_a_policy_may_write_to_its_batch():
    def policy(x):
        x *= 2
        return x[:, 0]

    x, state = X.copy(), np.random.get_state()[1].copy()
    assert used(audit(policy, x, batch_size=1)) == ["x[0]"]
    assert (x == X).all() and (np.random.get_state()[1] == state).all()


def test_the_page_and_the_file(tmp_path):
    frames = RANDOM.integers(256, size=(200, 32, 48, 3), dtype="u1")
    log = {"<top>": frames, "joints": X[:200]}
    page, out = tmp_path / "audit.html", tmp_path / "audit.h5"
    result = audit(
        lambda batch: batch["<top>"][:, 8:12, 42:].mean(axis=(1, 2)), log, np.arange(200) // 20, html=page, out=out
    )
    (regions,) = (image["regions"] for image in result.audit["maps"])
    assert [(region["top"], region["left"], region["size"]) for region in regions if region["used"]] == [
        (0.25, 0.875, 0.125)
    ]
    assert sum(region["size"] ** 2 for region in regions) == 1
    text = page.read_text()
    assert "data:image/png" in text and "Along an episode" in text and "<top>" not in text and "nats" not in text
    with h5py.File(out) as file:
        assert list(file["units/verdict"].asstr()) == ["used"] + 4 * ["no_evidence"]
