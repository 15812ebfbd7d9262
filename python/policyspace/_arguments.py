"""Converts a caller's log and options to what the engine takes."""

import math
import os
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ._columns import Column, Roles, check_order, columns
from ._options import names
from ._sources import Source, source

Path = str | os.PathLike[str]
# This begins the name of a column that is passed as a per-action feature.
_PER_ACTION = "each action's "


def log_of(
    x: Any, options: dict[str, Any], feature_names: Iterable[str] | None, reads_images: bool
) -> tuple[list[Path], Source]:
    """Return the log's paths, or else its arrays.

    Any of the `options` that holds values is added to the log as a column, and is replaced by that column's name.
    """
    per_action = _sources(options.pop("per_action", {}))
    paths = paths_in(x)
    given = {
        role: options.pop(role, None)
        for role in ("actions", "episodes", "by", "mask", "weights", "decision", "alternative")
    }
    given |= {_PER_ACTION + name: values for name, values in per_action.items()}
    check_order({**(x if isinstance(x, Mapping) else {"x": x}), **given})
    labels = _column_names(
        [given["episodes"], given["by"], options.get("categorical"), given["decision"], given["alternative"]]
    )
    roles = Roles({"by", "decision", "alternative", *labels}, _column_names(per_action.values()), reads_images)
    held = Source("columns") if paths or x is None and per_action else source(x, roles)
    if feature_names is not None:
        held.columns = _named(held, names(feature_names))
    known = None if paths or held.stream or held.episodes else [name for name, *_ in held.columns]
    for role, values in given.items():
        if values is None or _names_columns(values, known, may_be_values=not paths):
            options[role] = ",".join(values) if role == "by" and _is_text_list(values) else values
        elif paths or held.episodes:
            raise ValueError(f"with {'a path' if paths else held.kind}, {role} must name a column of the log")
        else:
            added = held.add(role, list(columns(role, values, roles)))
            takes_several = role in ("actions", "mask") or role.startswith(_PER_ACTION)
            taken = [name for name, *_ in added]
            options[role] = taken if takes_several else ",".join(taken) if role == "by" else taken[0]
    options["per_action"] = [(name, names(options.pop(_PER_ACTION + name))) for name in per_action]
    return paths, held


def paths_in(x: Any) -> list[Path]:
    candidates = x if isinstance(x, list | tuple) else [x]
    return list(candidates) if all(isinstance(path, str | os.PathLike) for path in candidates) else []


def _column_names(options: Iterable[Any]) -> set[str]:
    """Return the column names among some options, in lower case. Options that hold arrays are skipped."""
    are_names = [option for option in options if isinstance(option, str | int) or _is_text_list(option)]
    return {name.lower() for option in are_names for name in names(option)}


def _sources(per_action: Any) -> dict[str, Any]:
    if isinstance(per_action, Mapping):
        return {str(name): values for name, values in per_action.items()}
    if per_action is None or isinstance(per_action, str) or _is_text_list(per_action):
        return dict(groups_in(per_action or {}))
    raise ValueError('per_action must name each feature, as in {"price": prices}')


def _is_text_list(values: Any) -> bool:
    return isinstance(values, list | tuple) and bool(values) and all(isinstance(name, str) for name in values)


def _named(held: Source, feature_names: list[str]) -> list[Column]:
    """Attach the names to the columns. An array that is stored by column arrives as several."""
    if held.kind != "columns" or not held.columns:
        raise ValueError("feature_names is for an array; frames, files and episodes name their own columns")
    shapes = [np.shape(values) for _, _, values, _ in held.columns]
    # A buffer of environments has three axes, and names only the last.
    widths = [shape[2] if shape[2:] == (len(feature_names),) else math.prod(shape[1:]) for shape in shapes]
    if len(set(feature_names)) != len(feature_names) or len(feature_names) != sum(widths):
        raise ValueError(f"feature_names must give {sum(widths)} distinct names, and has {feature_names}")
    rest = iter(feature_names)
    return [(*column[:3], list(islice(rest, width))) for column, width in zip(held.columns, widths, strict=True)]


def _names_columns(values: Any, known: list[str] | None, may_be_values: bool) -> bool:
    """Say whether an option names columns.

    A list of text holds each step's value instead if it repeats itself, or names what is known not to be a column.
    """
    if not _is_text_list(values):
        return isinstance(values, str | int)
    if known is None:
        return not may_be_values or len(set(values)) == len(values)
    return all(name in known for name in values)


def groups_in(groups: Mapping[str, Any] | Iterable[str] | str) -> list[tuple[str, list[str]]]:
    if not isinstance(groups, Mapping):
        typed = [groups] if isinstance(groups, str) else groups
        groups = {name: members for name, _, members in (group.partition("=") for group in typed)}
    return [(str(name), names(members)) for name, members in groups.items()]
