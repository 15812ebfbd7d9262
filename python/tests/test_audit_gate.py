"""The gate of an audit must not pass an input that matters, however the policy hides it."""

import numpy as np
import pandas
import pytest

from policyspace import audit

pytestmark = pytest.mark.filterwarnings("ignore::policyspace.PolicyspaceWarning")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2000, 4))


def ruling(policy, log=X, forbid="x[1]", min_effect=0.05, **options):
    return audit(policy, log, forbid=forbid, min_effect=min_effect, **options).to_dict()["gate"]["ruling"]


def masked_logits(x):
    return np.where(x[:, 2:3] > 2, -1e9, np.c_[x[:, 0], 3 * x[:, 1]]).astype("f4")


def one_head_of_ten(x):
    first = np.c_[x[:, 1] > 0, np.full((len(x), 9), 0.5)]
    return np.stack([first, 1 - first], axis=-1)


def sampled_tokens(x):
    return (128 + 20 * x[:, 1:2] + 10 * RANDOM.normal(size=(len(x), 7))).astype(int)


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (masked_logits, {"returns": "logits"}),
        (lambda x: 3 * x[:, 1], {"returns": "logits"}),
        (one_head_of_ten, {"min_effect": 0.3}),
        (sampled_tokens, {}),
        (lambda x: np.c_[1e3 * x[:, 0], 1e-3 * x[:, 1]], {"min_effect": 0.5}),
        (lambda x: {"action": {"arm": x[:, 2:], "grip": x[:, 1]}}, {}),
    ],
)
def test_each_part_of_an_answer_counts(policy, options):
    assert ruling(policy, **options) == "used"


def test_a_change_of_spread_is_not_absence():
    assert ruling(lambda x: (x[:, 1] > 0) * RANDOM.normal(size=len(x)), min_effect=0.2) == "cannot_tell"
    assert ruling(lambda x: x[:, 0] + 0.05 * x[:, 1] + RANDOM.normal(size=len(x)), min_effect=0.2) == "absent"


def test_a_huge_change_that_only_a_rare_donor_brings_is_not_absence():
    log = RANDOM.normal(size=(200_000, 2))
    log[:, 1] = np.arange(len(log)) == 7
    assert ruling(lambda x: x[:, 0] + 1000 * x[:, 1], log) != "absent"


@pytest.mark.parametrize("calls", [40, 60, 90, None])
def test_no_budget_passes_copies_that_outvote_each_other(calls):
    def policy(x):
        return x[:, 0] + np.median(x[:, 1:], axis=1)

    assert ruling(policy, X[:, [0, 1, 1, 1]], ["x[1]", "x[2]", "x[3]"], max_calls=calls) != "absent"


def test_the_small_effects_of_an_array_add_up():
    log = {"arm": X[:, 0], "wrist": RANDOM.normal(size=(2000, 100))}
    assert ruling(lambda batch: batch["arm"] + 0.03 * batch["wrist"].sum(axis=1), log, "wrist", 0.1) == "used"
    assert ruling(lambda batch: batch["arm"], log, "wrist", 0.1) == "absent"


def test_a_cue_at_the_start_of_an_episode_is_swapped():
    class Latch:
        def reset(self):
            self.is_set = None

        def __call__(self, x):
            self.is_set = (x[:, 0] > 0) & (x[:, 1] > 0) if self.is_set is None else self.is_set
            return np.where(self.is_set, 2, x[:, 2] > 0)

    log = RANDOM.normal(size=(40, 50, 3))
    log[:, :, 1] = 0
    log[28:, 0, 1], log[:, 0, 0] = 1, np.repeat([1, -1], 20)
    assert ruling(Latch(), log.reshape(-1, 3), episodes=np.arange(2000) // 50, min_effect=0.02) == "used"


def test_the_policy_gets_the_values_that_the_log_holds(tmp_path):
    frame = pandas.DataFrame({0: X[:, 0], "gear": pandas.Categorical(RANDOM.choice([10, 20], 2000))})
    assert ruling(lambda batch: batch[0] + 5 * (batch["gear"] == 20), frame, "gear") == "used"
    pandas.DataFrame(X, columns=list("dcba")).to_csv(tmp_path / "log.csv", index=False)
    assert ruling(lambda x: x[:, 1], tmp_path / "log.csv", "b", observations=list("abcd")) == "used"
    with pytest.raises(ValueError, match="beyond 2"):
        ruling(lambda x: x[:, 1] & 1, RANDOM.integers(2**62, size=(100, 2)))


@pytest.mark.parametrize("log", [tuple(X.T), [X[:100], X[100:200]], [X[:10, 0], X[10:, 0]]])
def test_a_sequence_of_arrays_is_not_guessed_at(log):
    with pytest.raises(ValueError, match="steps, episodes or parts"):
        audit(lambda x: x, log)


def test_every_parameter_of_a_distribution_counts():
    torch = pytest.importorskip("torch")
    kinds = torch.distributions

    def spread(x):
        return kinds.Normal(x[:, 0], x[:, 1].exp())

    for head in [
        spread,
        lambda x: kinds.TransformedDistribution(spread(x), kinds.TanhTransform()),
        lambda x: kinds.Independent(kinds.Categorical(logits=x.reshape(-1, 2, 2)), 1),
        lambda x: kinds.Bernoulli(logits=x[:, 1]),
    ]:
        assert ruling(lambda x, head=head: head(torch.as_tensor(x))) != "absent"


def test_no_array_is_withheld_from_a_module():
    torch = pytest.importorskip("torch")

    class ByKeyword(torch.nn.Module):
        def forward(self, pos, **others):
            return pos + others["goals"]

    class Optional(torch.nn.Module):
        def forward(self, pos, goal=None):
            return pos if goal is None else pos + goal

    log = {"pos": X[:, 0], "goals": X[:, 1]}
    assert ruling(ByKeyword(), log, "goals") == "used"
    with pytest.raises(ValueError, match="lacks goal"):
        ruling(Optional(), log, "goals")
