"""Sets of populations, as descriptions. `targets.bind` resolves one against a heuristic."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.vectors import as_proportions
from rhs_fast._util.checks import as_array, frozen, number, whole
from rhs_fast._util.immutable import Immutable, immutable
from rhs_fast._util.types import Element, Floats

SetLike: TypeAlias = "PopulationSet | str | Callable[[Any], ArrayLike]"


class PopulationSet(Immutable):
    """A set of populations. Sets combine with `|`, `&` and `~`."""

    _built_by = "contains(...), near(...), |, & or ~"

    def __or__(self, other: SetLike) -> PopulationSet:
        return Or(self, as_set(other))

    def __ror__(self, other: SetLike) -> PopulationSet:
        return Or(as_set(other), self)

    def __and__(self, other: SetLike) -> PopulationSet:
        return And(self, as_set(other))

    def __rand__(self, other: SetLike) -> PopulationSet:
        return And(as_set(other), self)

    def __invert__(self) -> PopulationSet:
        return Not(self)

    def __bool__(self) -> bool:
        raise ValueError("sets of populations combine with |, & and ~, not with or, and, not")

    def leaves(self) -> Iterator[PopulationSet]:
        """The sets that are combined, left to right."""
        yield self

    def fold(self, value: Callable[[Any], Any]) -> Any:
        """Combine value(leaf) over the leaves with |, & and ~: NumPy booleans, or other sets."""
        return value(self)


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Contains(PopulationSet):
    """Once bound, `elements` is an ascending array of distinct indices."""

    elements: Any
    at_least: Any

    def needed(self, members: Any) -> Any:
        """`at_least` as a number, in a population of that many members."""
        return members if self.at_least == "all" else self.at_least

    @property
    def is_mask(self) -> bool:
        """Whether `elements` is one boolean per element."""
        return isinstance(self.elements, np.ndarray) and self.elements.dtype == bool

    def __repr__(self) -> str:
        elements = np.flatnonzero(self.elements) if self.is_mask else self.elements
        shown = [e if isinstance(e, str) else int(e) for e in elements[:6]]
        text = repr(shown[0] if len(shown) == 1 else shown)
        text = f"{text[:-1]}, ...]" if len(elements) > 6 else text
        return f"contains({text}, at_least={self.at_least!r})"


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Near(PopulationSet):
    """A closed ball."""

    point: Floats
    radius: float

    @property
    def limit(self) -> float:
        """The largest squared distance inside, with room for rounding at the boundary."""
        return (min(self.radius, 2) * (1 + 1e-14) + 1e-15) ** 2

    def __repr__(self) -> str:
        point = np.array2string(self.point, precision=4, threshold=8, separator=", ")
        return f"near({point}, {self.radius:g})"


class Optimum(PopulationSet):
    """The populations with one of `G.optima`, which are not listed until counts are tested."""

    _is_built = True  # it has no parameters

    def __repr__(self) -> str:
        return "'optimum'"


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Predicate(PopulationSet):
    """The user's function from an (N, n) array of counts to N booleans."""

    function: Callable[[Any], ArrayLike]

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        inside = as_array(self.function(counts), "the result of a set's function")
        if inside.shape != (len(counts),) or inside.dtype != bool:
            raise ValueError(
                f"a set's function must return one boolean per row of counts: {len(counts)} rows "
                f"gave {inside.dtype} of shape {inside.shape}"
            )
        return inside

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Not(PopulationSet):
    """The complement."""

    inner: PopulationSet

    def leaves(self) -> Iterator[PopulationSet]:
        return self.inner.leaves()

    def fold(self, value: Callable[[Any], Any]) -> Any:
        return ~self.inner.fold(value)

    def __repr__(self) -> str:
        return f"~{self.inner!r}"


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Pair(PopulationSet):
    """Two sets combined."""

    left: PopulationSet
    right: PopulationSet

    def leaves(self) -> Iterator[PopulationSet]:
        yield from self.left.leaves()
        yield from self.right.leaves()


class And(Pair):
    """The intersection."""

    def fold(self, value: Callable[[Any], Any]) -> Any:
        return self.left.fold(value) & self.right.fold(value)

    def __repr__(self) -> str:
        return f"({self.left!r} & {self.right!r})"


class Or(Pair):
    """The union."""

    def fold(self, value: Callable[[Any], Any]) -> Any:
        return self.left.fold(value) | self.right.fold(value)

    def __repr__(self) -> str:
        return f"({self.left!r} | {self.right!r})"


def contains(
    elements: Element | Iterable[Element], at_least: int | Literal["all"] = 1
) -> PopulationSet:
    """The populations in which at least that many members, in all, are among `elements`.

    An element is an index or a text, and an array of booleans picks those where it is true.
    `at_least="all"` is fixation.
    """
    if not (isinstance(at_least, str) and at_least == "all"):
        if isinstance(at_least, str):
            raise ValueError(f'at_least must be a whole number or "all", not {at_least!r}')
        at_least = whole(at_least, "at_least")
    if isinstance(elements, np.ndarray) and elements.dtype.kind in "biu":
        return Contains(frozen(elements.flatten()), at_least)
    listed = elements.ravel().tolist() if isinstance(elements, np.ndarray) else elements
    several = isinstance(listed, Iterable) and not isinstance(listed, str | bytes)
    names: list[Any] = list(listed) if several else [listed]  # type: ignore[arg-type]
    for i, name in enumerate(names):
        if not (isinstance(name, str) or (type(name) is int and name >= 0)):
            names[i] = whole(name, "an element's index")
    return Contains(tuple(names), at_least)


def near(point: ArrayLike, radius: float) -> PopulationSet:
    """The populations whose proportions are within Euclidean distance `radius` of `point`."""
    centre = as_proportions(point, name="point")
    if centre.ndim != 1:
        raise ValueError(f"point must be one population, not an array of shape {centre.shape}")
    return Near(frozen(centre), number(radius, "radius", 0))


def as_set(description: SetLike) -> PopulationSet:
    """Any of the forms that a set of populations can take."""
    if isinstance(description, PopulationSet):
        return description
    if isinstance(description, str) and description == "optimum":
        return Optimum()
    if callable(description):
        return Predicate(description)
    raise ValueError(
        'a set of populations is contains(elements), near(point, radius), "optimum" or a function '
        f"of an array of counts, not {description!r}"
    )
