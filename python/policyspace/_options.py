"""Converts keyword arguments to the command line's flags."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._native import LIST_OPTIONS


def names(value: Any) -> list[str]:
    """Return a list of names, from a list or from one string with commas."""
    if isinstance(value, str):
        return value.split(",")
    return [str(name) for name in value] if isinstance(value, Iterable) else [str(value)]


def flags(options: Mapping[str, Any]) -> list[str]:
    typed = []
    for keyword, value in options.items():
        flag = "--" + keyword.replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool | np.bool_):
            typed += [flag] if value else []
        elif keyword == "bounds" and not isinstance(value, str):
            typed += [f"{flag}={','.join(map(str, pair))}" for pair in np.atleast_2d(value).tolist()]
        elif keyword == "per_action":
            typed += [f"{flag}={name}={','.join(sources)}" for name, sources in value]
        elif keyword == "where" and not isinstance(value, str):
            typed += [f"{flag}={condition}" for condition in value]
        elif keyword in LIST_OPTIONS:
            if not names(value) and keyword in ("features", "observations", "actions"):
                raise ValueError(f"{keyword} is empty; leave it out to use the usual columns")
            typed += [f"{flag}={name}" for name in names(value)]
        else:
            typed.append(f"{flag}={value}")
    return typed
