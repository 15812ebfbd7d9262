"""Results, with the fields of the command line's JSON."""

import json
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ._native import Outcome
from ._policy import Array, FittedPolicy

if TYPE_CHECKING:
    import pandas


class PolicyspaceWarning(UserWarning):
    """Something to know before trusting an answer."""


@dataclass(frozen=True)
class Notice:
    """A warning in a result: a stable code, and what to do."""

    code: str
    message: str


@dataclass(frozen=True)
class Backend:
    kind: str
    device: str


@dataclass(frozen=True)
class Unit:
    """What happens when one unit is dropped from the full policy, or swapped. An unconfirmed one has a `reason`."""

    name: str
    statistic: float
    df: int | None
    p_value: float
    log10_p: float
    effect: float
    verdict: str
    level: float
    inclusion: float | None = None
    effect_low: float = 0.0
    effect_high: float = math.inf
    test: str = "lr"
    reason: str | None = None
    change: float | None = None
    change_by_action: list[float] | None = None
    share: float | None = None
    within_misfit: bool = False
    steps_needed: int | None = None
    # Only an audit gives these. docs/audit.md explains them.
    swaps: int | None = None
    read: bool | None = None
    share_high: float | None = None
    along_episode: list[float | None] | None = None


@dataclass(frozen=True)
class Difference:
    """Whether the agents differ in their use of one unit. `between` is the pair that does so most clearly."""

    name: str
    p_value: float
    level: float
    differs: bool
    between: list[str] | None


_OF_AUDITS = ["swaps", "read", "share_high", "along_episode"]


def _unit(fields: dict[str, Any]) -> Unit:
    # JSON has no infinity, and holds null in its place.
    return Unit(**{name: value for name, value in fields.items() if value is not None or name != "effect_high"})


def warn(notices: Iterable[Notice], depth: int) -> None:
    for notice in notices:
        warnings.warn(f"{notice.code}: {notice.message}", PolicyspaceWarning, stacklevel=depth + 1)


class _Report:
    """The forms in which any finished run can be shown. It keeps no rows, and can be pickled."""

    def __init__(self, outcome: Outcome) -> None:
        self._json, self._text, self._html = outcome.json(), outcome.text(), outcome.html()
        self.warnings: list[Notice] = [Notice(code, message) for code, message in outcome.warnings()]

    def to_dict(self) -> dict[str, Any]:
        """The object that `psi identify --json` prints. Its messages name flags, and not keywords."""
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def to_html(self) -> str:
        """The page that `psi identify --html` writes."""
        return self._html

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._text

    def _warn(self) -> None:
        warn(self.warnings, depth=3)


class Result(_Report):
    """The answer for one agent."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        fields = self.to_dict()
        self.schema: int = fields["schema"]
        self.rows: int = fields["rows"]
        self.episodes: int | None = fields["episodes"]
        self.policy: str = fields["policy"]
        self.rule: str = fields["rule"]
        self.test: str = fields["test"]
        self.backend: Backend = Backend(**fields["backend"])
        self.log_likelihood: float = fields.get("log_likelihood", math.nan)
        self.units: list[Unit] = [_unit(unit) for unit in fields["units"]]
        self.identified: list[list[str]] = fields["identified"]
        self.sufficient: bool | None = fields["sufficient"]
        self.one_of: list[list[str]] = fields["one_of"]
        self.groups: list[dict[str, Any]] = fields["groups"]
        self.close_groups: list[dict[str, Any]] = fields["close_groups"]
        self.actions: list[str] = fields["actions"]
        self.complete: bool = fields["complete"]
        self.doubtful: bool = fields["doubtful"]
        self.checks: list[dict[str, Any]] = fields["checks"]
        self.memory: dict[str, Any] | None = fields.get("memory")
        self.families: list[dict[str, Any]] = fields["families"]
        self.subsets_fitted: int = fields["subsets_fitted"]
        self.significance: float = fields["significance"]
        self.design_effect: float | None = fields["design_effect"]
        self.reference_action: str | None = fields["reference_action"]
        self.posterior: dict[str, Any] | None = fields.get("posterior")
        self.weights: dict[str, Any] = fields["weights"]
        self.log: dict[str, Any] = fields["log"]
        self.command: str = fields["command"]
        self.history: dict[str, int] | None = fields.get("history")
        self.gate: dict[str, Any] | None = fields.get("gate")
        self.audit: dict[str, Any] | None = fields.get("audit")
        self._fitted = outcome.policy()

    @property
    def fitted_policy(self) -> FittedPolicy:
        """The policy, fitted within the identified space."""
        if self.audit:
            raise ValueError("an audit asks the policy, and fits none")
        if self._fitted is None:
            raise ValueError("the search ended early, so there is no space to fit in. Raise max_fits")
        return FittedPolicy(self._fitted)

    def predict(self, x: Any = None, *, mask: Any = None, per_action: Any = None) -> Array:
        """As `fitted_policy.predict`: probabilities as rows × actions, or means as rows × dimensions."""
        return self.fitted_policy.predict(x, mask=mask, per_action=per_action)

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each unit, indexed by its name."""
        import pandas

        frame = pandas.DataFrame([asdict(unit) for unit in self.units]).set_index("name")
        return frame.drop(columns=([] if self.posterior else ["inclusion"]) + ([] if self.audit else _OF_AUDITS))


class AgentResults(_Report, Mapping[str, Result]):
    """A mapping from each agent to its result. Agents that could not be fitted are in `errors`."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.agents: dict[str, Result] = {name: Result(agent) for name, agent in outcome.agents()}
        self.errors: dict[str, str] = dict(outcome.errors())
        self.differences: list[Difference] = [Difference(**fields) for fields in self.to_dict()["differences"]]

    def __getitem__(self, agent: str) -> Result:
        return self.agents[agent]

    def __iter__(self) -> Iterator[str]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self.agents)

    def to_frame(self, field: str = "verdict") -> "pandas.DataFrame":
        """Agents × units, holding one field of each unit."""
        import pandas

        rows = {name: {unit.name: getattr(unit, field) for unit in result.units} for name, result in self.items()}
        return pandas.DataFrame.from_dict(rows, orient="index")

    def _warn(self) -> None:
        notices = [*self.warnings, *(Notice("no_answer", f"{name}: {why}") for name, why in self.errors.items())]
        for code in sorted({notice.code for result in self.values() for notice in result.warnings}):
            concerned = [
                name for name, result in self.items() if any(notice.code == code for notice in result.warnings)
            ]
            notices.append(Notice(code, f"see the warnings of {len(concerned)} agents, such as {concerned[0]!r}"))
        warn(notices, depth=3)
