"""Stochastic beam search (§3.2).

A population is the sample S of r nodes that is about to be expanded. The beam B is the best μ of
their children, and the next sample is r independent draws from it:

    G(p)_i = [i ∈ B] w_i / Σ_(j ∈ B) w_j,   where B depends only on which nodes are present in p.
"""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rhs_fast._core.steps import flow
from rhs_fast._core.steps.beam import BeamStep
from rhs_fast._core.steps.step import Step
from rhs_fast._util.checks import beyond_rounding, finite_array, frozen, require_repeatable, whole
from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.interrupts import interruptibly
from rhs_fast._util.memory import require_memory
from rhs_fast._util.types import Element, Floats, Ints
from rhs_fast.heuristics.base import Heuristic
from rhs_fast.heuristics.capabilities import (
    Algebra,
)
from rhs_fast.heuristics.genetic.operators.common import with_headroom
from rhs_fast.heuristics.searches.graphs import as_graph
from rhs_fast.heuristics.stochastic import compressed
from rhs_fast.populations.types import (
    type_index,
)

MOST_NODES = 1 << 21  # of a tree that is explored through a function


class BeamSearch(Heuristic):
    """Stochastic beam search (§3.2). r is the number of nodes sampled from the beam to expand.

    A child counts once however often its parent was drawn, a leaf is its own child, and among
    equal scores the lower index is the better.

    Parameters
    ----------
    children : list, matrix, dict or callable
        Each node's children: a list of lists of indices, a matrix (row = parent), a dict between
        nodes of any kind, or a function of a node.
    score : array_like, dict or callable
        How good each node is, more being better.
    width : int
        How many nodes the beam keeps.
    weights : array_like, dict or callable, optional
        How likely a node of the beam is to be drawn; a function takes the node and the list of the
        beam's nodes. By default, its score. If the beam's weights are all 0, its nodes are equally
        likely.
    root : hashable, optional
        The node from which a function for `children` is explored.

    Raises
    ------
    ValueError
        If an argument is invalid, or a function is seen to be random.
    TooLargeError
        If a function or dict gives over 2^21 nodes.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.BeamSearch([[1, 2, 3], [], [], []], [0, 1, 2, 6], width=2)([1, 0, 0, 0])
    array([0.  , 0.  , 0.25, 0.75])
    """

    def __init__(
        self, children: Any, score: Any, width: int, *, weights: Any = None, root: Hashable = None
    ) -> None:
        self.width = whole(width, "width", 1)
        self._nodes: Any
        if callable(children) or isinstance(children, Mapping):
            self._nodes, children = _explore(children, root)
        elif hasattr(children, "shape") or hasattr(children, "__len__"):
            self._nodes = range(children.shape[0] if hasattr(children, "shape") else len(children))
        else:
            raise ValueError(f"children must list each node's children, not {children!r}")
        super().__init__(whole(len(self._nodes), "the number of nodes", 1))
        self._children = as_graph(children, self.n, "children")
        self._score = self._per_node(score, "score")
        self._order = interruptibly(np.argsort, -self._score, kind="stable")
        self._weigh = weights if callable(weights) else None
        if weights is None and self._score.min() < 0:
            raise ValueError("scores below 0 cannot serve as weights: give weights=")
        given = np.ones(self.n) if self._weigh else self._score if weights is None else weights
        self._weights = with_headroom(self._per_node(given, "weights", least=0), 900)

    def __repr__(self) -> str:
        return f"BeamSearch({self.n:,} nodes, width={self.width})"

    def _per_node(self, given: Any, name: str, least: float = -np.inf) -> Floats:
        nodes = self._nodes
        if isinstance(given, Mapping):
            given = [given.get(node, np.nan) for node in nodes]
        listed = list(map(given, nodes)) if callable(given) else given
        values = finite_array(listed, name, ndim=1, least=least)
        if callable(given):

            def same(i: int) -> bool:
                again = float(given(nodes[i]))
                return again == values[i] or not beyond_rounding(values[i], again)

            require_repeatable(name, nodes, same)
        if len(values) != self.n:
            raise ValueError(f"{name} has {len(values)} values, but there are {self.n} nodes")
        return values

    @cached_property
    def nodes(self) -> Sequence[Any]:
        """The node at each index. The search keeps a copy of its own."""
        return self._nodes if isinstance(self._nodes, range) else list(self._nodes)

    @property
    def fitness(self) -> Floats:
        """Each node's score."""
        return frozen(self._score)

    @property
    def optima(self) -> np.ndarray:
        """The nodes of the best score."""
        return np.flatnonzero(self._score == self._score.max())

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {str(node): i for i, node in enumerate(self._nodes)}

    def index(self, element: Element) -> int:
        """The index of a node given by its text or its index."""
        if not isinstance(element, str | tuple):
            return super().index(element)
        if str(element) not in self._indices:
            raise ValueError(f"{element!r} is not a node of the tree")
        return self._indices[str(element)]

    def label(self, i: int) -> str:
        return str(self._nodes[type_index(self, i)])

    def _step(self) -> Step:
        places = np.empty_like(self._order)
        places[self._order] = np.arange(self.n)
        places = places[self._children.indices]
        return BeamStep(self._children.indptr, places, self._order, self._weights, self.width)

    @property
    def rhs_calls_user_code(self) -> bool:
        return self._weigh is not None

    def rhs_compile(self) -> Step | None:
        return self._step() if self._weigh is None else None

    @property
    def rhs_algebra(self) -> Algebra:
        return Algebra(smoothness=lambda: False)

    @cached_property
    def _even_step(self) -> Step:
        return self._step()

    def __reduce__(self) -> tuple[Any, ...]:
        self.__dict__.pop("_even_step", None)
        return super().__reduce__()

    def apply(self, p: Floats, **time: Any) -> Floats:
        """G, with the user's function for the weights."""
        if self._weigh is None:
            return self(p)
        law = flow.iterate(self._even_step, p, 1, None)
        beam = self._order[law[self._order] > 0]
        nodes = [self._nodes[i] for i in beam]
        weights = [self._weigh(node, nodes) for node in nodes]
        scaled = with_headroom(finite_array(weights, "the beam's weights", ndim=1, least=0), 900)
        if scaled.any():
            law[beam] = scaled / scaled.sum()
        return law


def _breadth_first(children: Callable[[Any], Any], nodes: list[Any]) -> tuple[Ints, Ints]:
    """Extend a list of distinct nodes. Returns their children's indices, in compressed rows."""
    indices = {node: i for i, node in enumerate(nodes)}
    targets: list[int] = []
    starts, size = [0], len(nodes)
    for node in nodes:
        given = children(node)
        try:
            for listed, child in enumerate(given, 1):
                targets.append(i := indices.setdefault(child, size))
                if i == size:
                    nodes.append(child)
                    size += 1
                    if size & (size - 1) == 0:
                        room = 3 * size * (sys.getsizeof(child) + 32)  # until the next power of two
                        require_memory(room, "more of the tree", "bound its depth")
                if size > MOST_NODES or listed > MOST_NODES:
                    raise TooLargeError(f"the tree has over {MOST_NODES:,} nodes: bound its depth")
        except TypeError:
            raise ValueError(f"the children of {node!r} must be a list of hashable nodes") from None
        starts.append(len(targets))
    return np.array(targets, np.int64), np.array(starts)


def _explore(
    children: Mapping[Any, Any] | Callable[[Any], Any], root: Hashable
) -> tuple[tuple[Any, ...], Any]:
    """The nodes, and the matrix of their children. Integers are sorted; others go breadth first."""
    if callable(children) and (root is None or not isinstance(root, Hashable)):
        raise ValueError(
            "a function that gives children needs root=, a hashable node to explore from"
        )
    if isinstance(children, Mapping):
        nodes, lookup = list(children), children.get
        targets, starts = _breadth_first(lambda node: lookup(node, ()), nodes)
    else:
        targets, starts = _breadth_first(children, nodes := [root])

        def same(i: int) -> bool:
            known = targets[starts[i] : starts[i + 1]].tolist()
            return set(children(nodes[i])) == {nodes[j] for j in known}

        require_repeatable("children", nodes, same)

    graph = compressed(np.ones(len(targets)), targets, starts)
    if set(map(type, nodes)) == {int}:
        order = sorted(range(len(nodes)), key=nodes.__getitem__)
        nodes, graph = sorted(nodes), graph[order][:, order]
    return tuple(nodes), graph
