"""A lazy list on whichever scheduler Dask is set to use."""

import math
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.threaded
from dask.base import get_scheduler
from dask.core import flatten
from dask.task_spec import DataNode, List, Task, TaskRef

from softmargin._runtime.memory import total_memory

_FAN_IN = 8
_SHARE_OF_THIS_MACHINE, _SHARE_OF_WORKERS = 0.1, 0.5


def _new_name(label: str) -> str:
    return f"{label.strip('_')}-{uuid.uuid4().hex}"


@dataclass(frozen=True)
class Pieces:
    """`nodes` are expressions over the keys of `graph`, and `get` computes such a graph.

    `map` nests its function around each expression, so a chain of them is one task a piece, and
    the workers hold none of the steps in between.
    """

    graph: dict[Any, Any]
    nodes: list[Any]
    get: Callable[..., Any]
    label: str = "piece"

    @classmethod
    def over(cls, graph: dict[Any, Any], nodes: list[Any]) -> "Pieces":
        return cls(graph, nodes, get_scheduler() or dask.threaded.get)

    @classmethod
    def of_values(cls, values: Sequence[Any]) -> "Pieces":
        return cls.over({}, [DataNode(None, value) for value in values])

    @property
    def on_cluster(self) -> bool:
        return hasattr(getattr(self.get, "__self__", None), "gather")

    def has_room_for(self, n_bytes: float) -> bool:
        """Whether this many bytes may stay in memory. Larger data is recomputed in each pass."""
        if not self.on_cluster:
            return n_bytes < _SHARE_OF_THIS_MACHINE * total_memory()
        facts = self.get.__self__.scheduler_info()  # type: ignore[attr-defined]
        limits = (worker["memory_limit"] or 0 for worker in facts["workers"].values())
        return n_bytes < _SHARE_OF_WORKERS * (facts.get("total_memory") or sum(limits) or math.inf)

    def only(self, places: Any) -> "Pieces":
        return replace(self, nodes=[self.nodes[place] for place in places])

    def map(
        self, function: Callable[..., Any], *shared: Any, each: Sequence[Any] | None = None
    ) -> "Pieces":
        """`function(piece, *shared)`, or `function(piece, each[i], *shared)`.

        `shared` goes into the graph once, however many pieces there are.
        """
        graph, arguments = self.graph, ()
        if shared:
            key = _new_name("arguments")
            graph, arguments = graph | {key: DataNode(key, shared)}, TaskRef(key)
        owns = [()] * len(self.nodes) if each is None else [(own,) for own in each]
        nodes = [
            Task(None, _call, function, node, own, arguments)
            for node, own in zip(self.nodes, owns, strict=True)
        ]
        return Pieces(graph, nodes, self.get, getattr(function, "__name__", self.label))

    def named(self, *suffix: int) -> tuple[dict[Any, Any], list[Any]]:
        """A graph in which each piece has a key, and those keys."""
        name = _new_name(self.label)
        keys = [(name, place, *suffix) for place in range(len(self.nodes))]
        tasks = {key: Task(key, _same, node) for key, node in zip(keys, self.nodes, strict=True)}
        return self.graph | tasks, keys

    def compute(self) -> list[Any]:
        return list(self._run(*self.named()))

    def reduce(self, combine: Callable[..., Any]) -> Any:
        """A tree reduction by `combine(values)`. Its order is fixed, so its rounding is too."""
        graph, keys = self.named()
        while len(keys) > 1:
            name = _new_name(combine.__name__)
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(name, place) for place in range(len(groups))]
            for key, group in zip(keys, groups, strict=True):
                graph[key] = Task(key, combine, List(*map(TaskRef, group)))
        return self._run(graph, keys)[0]

    def kept(self) -> "Pieces":
        """Computed once: into this process's memory, or on the workers.

        Workers spill to their disks what they cannot hold, and the scheduler remembers how to
        compute a piece again if its worker is lost.
        """
        graph, keys = self.named()
        if self.on_cluster:
            held = self._run(graph, keys, sync=False)
        else:
            held = map(DataNode, keys, self._run(graph, keys))
        return Pieces(dict(zip(keys, held, strict=True)), list(map(TaskRef, keys)), self.get)

    def kept_if_small(self, n_bytes: float) -> "Pieces":
        return self.kept() if self.has_room_for(n_bytes) else self

    def _run(self, graph: dict[Any, Any], keys: list[Any], **options: Any) -> Any:
        if not self.on_cluster:
            return self.get(graph, keys)
        with warnings.catch_warnings():
            # Dask advises scattering, but scattered data is lost if its worker dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.get(graph, keys, **options)


def row_blocks(values: Any, name: str) -> tuple[Pieces, tuple[float, ...]]:
    """A collection's blocks of whole rows, and their lengths, which are NaN if unknown.

    The graph is not optimized. That would give X and y a copy each of the steps they share, and
    two copies of a shuffle need not agree.
    """
    if not hasattr(type(values), "ndim"):
        raise TypeError(f"{name} must be a Dask array or data frame, not {type(values).__name__}.")
    if values.ndim != 2 and (name == "X" or values.ndim != 1):
        raise ValueError(f"{name} needs a row for each sample, but is {values.ndim}-dimensional.")
    if is_array := hasattr(values, "chunks") and hasattr(type(values), "rechunk"):
        values = values.rechunk({1: -1}) if math.prod(values.numblocks[1:]) > 1 else values
    keys = list(flatten(values.__dask_keys__()))
    pieces = Pieces.over(dict(values.__dask_graph__()), list(map(TaskRef, keys)))
    return pieces, values.chunks[0] if is_array else (math.nan,) * len(keys)


def _call(function: Callable[..., Any], piece: Any, own: Any, shared: Any) -> Any:
    return function(piece, *own, *shared)


def _same(piece: Any) -> Any:
    return piece
