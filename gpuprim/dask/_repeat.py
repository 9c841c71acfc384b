"""Making an array's chunks a second time.

Only the tasks that serve a single chunk are repeated, such as loading it and the elementwise steps
after that. Dask keeps the results that several tasks share, as it would anyway.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

# Dask has no public way to read tasks that are tuples, and exports Alias only in later releases.
from dask._task_spec import Alias, convert_legacy_graph
from dask.core import flatten
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import key_split


class Repeated(NamedTuple):
    tasks: dict[Any, Any]
    keys: dict[Any, Any]  # the new key of each task that is repeated
    layers: set[str]  # those of the array's graph whose results the new tasks take


def _when_done(after: Any, result: Any) -> Any:
    return result


def renamed(node: Any, keys: dict[Any, Any]) -> Any:
    """The same step, with these keys in place of those that it takes."""
    if isinstance(node, Alias):
        return TaskRef(keys.get(node.target, node.target))
    return node.substitute({key: keys[key] for key in node.dependencies if key in keys})


def _can_repeat(task: Any, tasks: dict[Any, Any]) -> bool:
    """A special kind of task, such as the barrier of a shuffle, may let others read only once."""
    inputs = (tasks[key] for key in task.dependencies if key in tasks)
    return type(task) in (Task, Alias) and all(type(t) in (Task, Alias, DataNode) for t in inputs)


def repeat(array: Any, name: str, after: Any) -> Repeated:
    """The new tasks wait for the task `after`."""
    graph = array.__dask_graph__()
    tasks, layers = convert_legacy_graph(dict(graph)), getattr(graph, "layers", {})
    waiting = list(flatten(array.__dask_keys__()))
    uses = Counter([*waiting, *(key for task in tasks.values() for key in task.dependencies)])
    # A copy would lose its annotations, which may say where it must run.
    annotated = {key for layer in layers.values() if layer.annotations for key in layer}
    keys: dict[Any, Any] = {}
    taken = set()
    while waiting:
        key = waiting.pop()
        task = tasks.get(key)
        if task is None or uses[key] > 1 or key in annotated or not _can_repeat(task, tasks):
            taken.add(key)
            continue
        # The scheduler paces the loading of chunks only if those tasks have their own name.
        keys[key] = f"{key_split(key)}-{name}", len(keys)
        waiting += sorted(task.dependencies, key=str)
    copies = {}
    for old, new in keys.items():
        is_first = keys.keys().isdisjoint(tasks[old].dependencies)
        copies[new] = Task(new, _when_done, after if is_first else None, renamed(tasks[old], keys))
    return Repeated(
        copies, keys, {at for at, layer in layers.items() if not taken.isdisjoint(layer)}
    )
