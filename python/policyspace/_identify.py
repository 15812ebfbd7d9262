"""Identification from arrays, frames and files."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, overload

from . import _native
from ._columns import Column, columns
from ._native import Engine
from ._options import flags, names
from ._results import AgentResults, Result

Path = str | os.PathLike[str]


@overload
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> Result: ...
@overload
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: Any,
    threads: int | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> AgentResults: ...
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: Any = None,
    threads: int | None = None,
    engine: Engine | None = None,
    **options: Any,
) -> Result | AgentResults:
    """Find the features that the logged policy uses.

    Args:
        x: An array with a row per step, a pandas frame, a path, or a list of paths that make one log.
            Arrays are read in place where their layout allows, so do not write to them during the call.
        actions: Each step's action, or the names of the columns that hold it. Integers and text are
            choices; floats are amounts.
        episodes: Each step's episode id, flags that end episodes, or the name of such a column.
        by: Each step's agent, or the name of such a column. The result then has an answer per agent.
        threads: How many threads to use. The default is one per core.
        engine: An `Engine`, in place of `threads`. Without one, any GPU is opened for this call alone.
        **options: The options of `psi identify`, with underscores: `rule="combinatorial"`,
            `exclude=["rain"]`, `bounds=(-1, 1)`, `group={"pole": ["angle", "spin"]}`, `out="result.h5"`.

    Raises:
        ValueError: The log or an option cannot be used, or the job is beyond a limit.
        TypeError: There is no such option.
        OSError: A file cannot be read or written. Outputs are checked before the run.
        RuntimeError: The GPU is missing, or failed.
    """
    out: Path | None = options.pop("out", None)
    html: Path | None = options.pop("html", None)
    groups = _groups(options.pop("group", None) or {})
    paths = _paths(x)
    table: list[Column] = [] if paths else list(columns("x", x))
    for role, values in (("actions", actions), ("episodes", episodes), ("by", by)):
        if values is None or _names_columns(values, [name for name, *_ in table], from_file=bool(paths)):
            options[role] = values
        elif paths:
            raise ValueError(f"with a path, {role} must name a column of the log")
        else:
            own = list(columns(role, values))
            options[role] = [name for name, *_ in own] if role == "actions" else own[0][0]
            replaced = {name for name, *_ in own}
            table = [column for column in table if column[0] not in replaced] + own

    outcome = _native.identify(
        paths=paths,
        columns=table,
        flags=flags(options),
        groups=groups,
        out=out,
        html=html,
        engine=engine,
        threads=threads,
    )
    result = Result(outcome) if by is None else AgentResults(outcome)
    if out is not None:
        outcome.write_hdf5(out)
    if html is not None:
        outcome.write_html(html)
    result._warn()
    return result


def _paths(x: Any) -> list[Path]:
    candidates = x if isinstance(x, list | tuple) else [x]
    return list(candidates) if all(isinstance(path, str | os.PathLike) for path in candidates) else []


def _names_columns(values: Any, known: list[str], from_file: bool) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and all(isinstance(name, str) and (from_file or name in known) for name in values)
    return isinstance(values, str | int)


def _groups(groups: Mapping[str, Any] | Iterable[str] | str) -> list[tuple[str, list[str]]]:
    if not isinstance(groups, Mapping):
        typed = [groups] if isinstance(groups, str) else groups
        groups = {name: members for name, _, members in (group.partition("=") for group in typed)}
    return [(str(name), names(members)) for name, members in groups.items()]
