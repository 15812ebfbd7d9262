"""Identification from arrays, frames and files."""

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any, overload

import numpy as np

from . import _native
from ._columns import Column, Roles, check_order, columns
from ._native import Engine
from ._options import flags, names
from ._results import AgentResults, Result
from ._sources import Source, source

Path = str | os.PathLike[str]
# Begins the name of a column that is passed as a per-action feature.
_PER_ACTION = "each action's "


@overload
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: None = None,
    feature_names: Iterable[str] | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    cluster: Any = None,
    **options: Any,
) -> Result: ...
@overload
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: Any,
    feature_names: Iterable[str] | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    cluster: Any = None,
    **options: Any,
) -> AgentResults: ...
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: Any = None,
    feature_names: Iterable[str] | None = None,
    threads: int | None = None,
    engine: Engine | None = None,
    cluster: Any = None,
    **options: Any,
) -> Result | AgentResults:
    """Find the features that the logged policy uses.

    Args:
        x: An array with a row per step, a pandas frame, any Arrow stream (polars, pyarrow, DuckDB), a dict
            of arrays, an iterable of such dicts with one per episode, a path, or a list of paths.
            Arrays are read in place where their layout allows, so do not write to them during the call.
        actions: Each step's action, or the names of the columns that hold it. Integers and text are
            choices; floats are amounts, unless they take a few whole values.
        episodes: Each step's episode id, flags that end episodes, or the name of such a column.
        by: Each step's agent, or the name of such a column. The result then has an answer per agent.
        feature_names: A name for each column of an array `x`.
        threads: How many threads to use. The default is one per core.
        engine: An `Engine`, in place of `threads`. Without one, any GPU is opened for this call alone.
        cluster: A `dask.distributed.Client`, whose workers then read the files in `x` and do the work.
        **options: The options of `psi identify`, with underscores: `rule="combinatorial"`,
            `exclude=["rain"]`, `bounds=(-1, 1)`, `group={"pole": ["angle", "spin"]}`, `out="result.h5"`.
            `mask`, `weights`, `decision`, `alternative` and each entry of `per_action={"price": ...}` take
            values or names, as `actions` does. With `per_action`, `x` may be None.

    Raises:
        ValueError: The log or an option cannot be used, or the job is beyond a limit.
        TypeError: There is no such option.
        OSError: A file cannot be read or written. Outputs are checked before the run.
        RuntimeError: The GPU is missing, or failed.
    """
    out: Path | None = options.pop("out", None)
    html: Path | None = options.pop("html", None)
    groups = _groups(options.pop("group", None) or {})
    per_action = _sources(options.pop("per_action", {}))
    paths = _paths(x)
    if cluster is not None and not paths:
        raise ValueError("with a cluster, x must be the paths of files that its workers can read")
    given = {"actions": actions, "episodes": episodes, "by": by}
    given |= {role: options.pop(role, None) for role in ("mask", "weights", "decision", "alternative")}
    given |= {_PER_ACTION + name: values for name, values in per_action.items()}
    check_order({**(x if isinstance(x, Mapping) else {"x": x}), **given})
    labels = _typed([episodes, by, options.get("categorical"), given["decision"], given["alternative"]])
    roles = Roles({"by", "decision", "alternative", *labels}, _typed(per_action.values()))
    held = Source("columns") if paths or x is None and per_action else source(x, roles)
    if feature_names is not None:
        held.columns = _named(held, names(feature_names))
    known = None if paths or held.stream or held.episodes else [name for name, *_ in held.columns]
    for role, values in given.items():
        if values is None or _names_columns(values, known, may_be_values=not paths):
            options[role] = values
        elif paths or held.episodes:
            raise ValueError(f"with {'a path' if paths else 'episodes'}, {role} must name a column of the log")
        else:
            own = held.add(role, list(columns(role, values, roles)))
            takes_several = role in ("actions", "mask") or role.startswith(_PER_ACTION)
            options[role] = [name for name, *_ in own] if takes_several else own[0][0]
    options["per_action"] = [(name, names(options.pop(_PER_ACTION + name))) for name in per_action]

    with _seats(cluster) as seats:
        outcome = _native.identify(
            paths=paths,
            held=held,
            flags=flags(options),
            groups=groups,
            out=out,
            html=html,
            engine=engine,
            threads=threads,
            seats=seats,
        )
    result = Result(outcome) if by is None else AgentResults(outcome)
    if out is not None:
        outcome.write_hdf5(out)
    if html is not None:
        outcome.write_html(html)
    result._warn()
    return result


def _seats(cluster: Any) -> AbstractContextManager[object]:
    if cluster is None:
        return nullcontext()
    # Dask is optional.
    from ._cluster import seats_of

    return seats_of(cluster)


def _paths(x: Any) -> list[Path]:
    candidates = x if isinstance(x, list | tuple) else [x]
    return list(candidates) if all(isinstance(path, str | os.PathLike) for path in candidates) else []


def _typed(options: Iterable[Any]) -> set[str]:
    """The names among some options, of which others may be arrays."""
    are_names = [own for own in options if isinstance(own, str | int) or _is_text_list(own)]
    return {name.lower() for own in are_names for name in names(own)}


def _sources(per_action: Any) -> dict[str, Any]:
    if isinstance(per_action, Mapping):
        return {str(name): values for name, values in per_action.items()}
    if per_action is None or isinstance(per_action, str) or _is_text_list(per_action):
        return dict(_groups(per_action or {}))
    raise ValueError('per_action must name each feature, as in {"price": prices}')


def _is_text_list(values: Any) -> bool:
    return isinstance(values, list | tuple) and bool(values) and all(isinstance(name, str) for name in values)


def _named(held: Source, feature_names: list[str]) -> list[Column]:
    """An array that is stored by column arrives as several."""
    if held.kind != "columns" or not held.columns:
        raise ValueError("feature_names is for an array; frames, files and episodes name their own columns")
    shapes = [np.shape(values) for _, _, values, _ in held.columns]
    # A buffer of environments has three axes, and names only the last.
    widths = [own[2] if own[2:] == (len(feature_names),) else math.prod(own[1:]) for own in shapes]
    if len(set(feature_names)) != len(feature_names) or len(feature_names) != sum(widths):
        raise ValueError(f"feature_names must give {sum(widths)} distinct names, and has {feature_names}")
    rest = iter(feature_names)
    return [(*column[:3], list(islice(rest, width))) for column, width in zip(held.columns, widths, strict=True)]


def _names_columns(values: Any, known: list[str] | None, may_be_values: bool) -> bool:
    """A list of text is each step's value if it repeats itself, or names what is known not to be a column."""
    if not _is_text_list(values):
        return isinstance(values, str | int)
    if known is None:
        return not may_be_values or len(set(values)) == len(values)
    return all(name in known for name in values)


def _groups(groups: Mapping[str, Any] | Iterable[str] | str) -> list[tuple[str, list[str]]]:
    if not isinstance(groups, Mapping):
        typed = [groups] if isinstance(groups, str) else groups
        groups = {name: members for name, _, members in (group.partition("=") for group in typed)}
    return [(str(name), names(members)) for name, members in groups.items()]
