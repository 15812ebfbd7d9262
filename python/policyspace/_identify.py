"""Identification from arrays, frames and files."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, overload

from . import _native
from ._arguments import Path, groups_in, log_of, paths_in
from ._columns import is_frame
from ._dataset import is_dataset
from ._encoders import Encoders
from ._native import Engine
from ._options import flags, names
from ._results import AgentResults, Result
from ._sources import Logs


@overload
def identify(
    x: Any,
    actions: Any = None,
    episodes: Any = None,
    *,
    by: None = None,
    feature_names: Iterable[str] | None = None,
    encoders: Mapping[str, Callable[..., Any]] | None = None,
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
    encoders: Mapping[str, Callable[..., Any]] | None = None,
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
    encoders: Mapping[str, Callable[..., Any]] | None = None,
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
            discrete; floats are continuous, unless they take a few whole values.
        episodes: Each step's episode id, flags that end episodes, or the name of such a column.
        by: Each step's agent, or the names of such columns. The result then has an answer per agent, and their
            `differences`. Unless the name is one such as `checkpoint`, add `exogenous=True` to say that it is no
            outcome of the actions.
        feature_names: A name for each column of an array `x`.
        encoders: For each camera, a function or a PyTorch module from a batch of its frames to a batch of vectors.
            Each is then tested as one unit. `x` may also be a data set of steps, such as LeRobot's.
        threads: How many threads to use. The default is one per core.
        engine: An `Engine`, in place of `threads`. Without one, any GPU is opened for this call alone.
        cluster: A `dask.distributed.Client`, whose workers then read the files in `x` and do the work.
        **options: The options of `psi identify`, with underscores: `rule="combinatorial"`,
            `exclude=["rain"]`, `bounds=(-1, 1)`, `group={"pole": ["angle", "spin"]}`, `out="result.h5"`,
            `where="phase == grasp"`.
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
    groups = groups_in(options.pop("group", None) or {})
    if cluster is not None and (encoders or not paths_in(x)):
        raise ValueError(
            "with a cluster, x must be the paths of files that its workers can read, and needs no encoders"
        )
    options |= {"actions": actions, "episodes": episodes, "by": by}
    with Encoders(encoders) if encoders else nullcontext() as encoding:
        x = encoding.of_steps(x) if encoding and is_dataset(x) else x
        paths, held = log_of(x, options, feature_names, reads_images=bool(encoders))

        with _slots(cluster) as slots:
            outcome = _native.identify(
                paths=paths,
                held=held,
                flags=flags(options),
                groups=groups,
                out=out,
                html=html,
                engine=engine,
                threads=threads,
                slots=slots,
                encoders=encoding,
            )
    result = Result(outcome) if by is None else AgentResults(outcome)
    if out is not None:
        outcome.write_hdf5(out)
    if html is not None:
        outcome.write_html(html)
    result._warn()
    return result


def compare(logs: Mapping[Any, Any] | Iterable[Any], *, by: Any = None, **options: Any) -> AgentResults:
    """Test where agents differ, with each log as one agent.

    Args:
        logs: Two or more, in order or by name. Each is a path, a frame, a dict of arrays or a list of episodes.
        by: The names of any columns that divide each log further.
        **options: As for `identify`. Those for the actions and the episodes must name columns.
    """
    if isinstance(logs, str | os.PathLike) or is_frame(logs):
        raise ValueError("compare takes two or more logs. For the agents of one log, use identify(log, by=...)")
    given = dict(logs) if isinstance(logs, Mapping) else dict(enumerate(logs))
    if len(given) < 2:
        raise ValueError("compare takes two or more logs")
    paths = [] if isinstance(logs, Mapping) else paths_in(list(given.values()))
    named = Logs({str(name): log for name, log in given.items()})
    result: AgentResults = identify(paths or named, by=",".join([*names(by or []), "@log"]), **options)
    return result


def _slots(cluster: Any) -> AbstractContextManager[object]:
    if cluster is None:
        return nullcontext()
    # Dask is optional.
    from ._cluster import slots_of

    return slots_of(cluster)
