"""Sets of populations, as descriptions. `targets.bind` resolves one against a heuristic."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rhs_fast._core.runtime.vectors import as_proportions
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
        if self.is_share:
            return math.ceil(self.at_least * int(members))
        return members if self.at_least == "all" else self.at_least

    @property
    def is_share(self) -> bool:
        """Whether `at_least` is a fraction of the population, short of all of it."""
        return isinstance(self.at_least, Fraction)

    def looks_like_mask(self, n: int) -> bool:
        """Whether the indices are one 0 or 1 for each of n elements."""
        if self.is_mask or n < 3 or len(self.elements) != n:
            return False
        return all(element in (0, 1) for element in self.elements)

    @property
    def is_mask(self) -> bool:
        """Whether `elements` is one boolean per element."""
        return isinstance(self.elements, np.ndarray) and self.elements.dtype == bool

    def __repr__(self) -> str:
        elements = np.flatnonzero(self.elements) if self.is_mask else self.elements
        shown = [e if isinstance(e, str) else int(e) for e in elements[:6]]
        text = repr(shown[0] if len(shown) == 1 else shown)
        text = f"{text[:-1]}, ...]" if len(elements) > 6 else text
        at_least = float(self.at_least) if self.is_share else self.at_least
        return f"contains({text}, at_least={at_least!r})"


class Matches(Contains):
    """`contains` of schemata, once bound: `elements` has a row of digits for each, -1 for *."""


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Reaches(PopulationSet):
    """The populations with a member at least that good, in the user's own values."""

    fitness: float

    def __repr__(self) -> str:
        return f"reaches({self.fitness!r})"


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
        if len(counts) == counts.shape[1] > 1:
            # On a square array, a function of one population would return the right shape.
            half = len(counts) // 2
            return np.concatenate([self(counts[:half]), self(counts[half:])])
        inside = as_array(self.function(counts), "the result of a set's function")
        if inside.shape != (len(counts),) or inside.dtype != bool:
            raise ValueError(
                f"a set's function must return one boolean per row of counts: {len(counts)} rows "
                f"gave {inside.dtype} of shape {inside.shape}. Type j is counts[:, j]"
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
    elements: Element | Iterable[Element], at_least: float | Fraction | Literal["all"] = 1
) -> PopulationSet:
    """The populations in which enough members, in all, are among `elements`.

    Parameters
    ----------
    elements : int, str, iterable of these, or array of bool
        Each element by its index or its text, or one boolean for every element. A text with ``*``
        is a schema: "1**0" stands for every string that begins with 1 and ends with 0.
    at_least : int, float, Fraction or "all"
        An integer is a number of members. A float or fraction from 0 to 1 is a share of the
        population, rounded up to whole members: 0.1 of 30 is 3. 1.0 and "all" are fixation.

    Returns
    -------
    PopulationSet
        Sets combine with `|`, `&` and `~`.

    Raises
    ------
    ValueError
        If `at_least` is negative, or is above 1 and not whole.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.contains("11", at_least=0.9) & ~rhs.contains("00")
    (contains('11', at_least=0.9) & ~contains('00', at_least=1))
    """
    threshold = _threshold(at_least)
    if isinstance(elements, np.ndarray) and elements.dtype.kind in "biu":
        return Contains(frozen(elements.flatten()), threshold)
    listed = elements.ravel().tolist() if isinstance(elements, np.ndarray) else elements
    several = isinstance(listed, Iterable) and not isinstance(listed, str | bytes)
    names: list[Any] = list(listed) if several else [listed]  # type: ignore[arg-type]
    for i, name in enumerate(names):
        if not (isinstance(name, str) or (type(name) is int and name >= 0)):
            names[i] = whole(name, "an element's index")
    return Contains(tuple(names), threshold)


def _threshold(at_least: Any) -> int | Fraction | str:
    if isinstance(at_least, str) and at_least == "all":
        return at_least
    if isinstance(at_least, float | np.floating | Fraction) and 0 < at_least <= 1:
        share = at_least if isinstance(at_least, Fraction) else _intended_fraction(at_least)
        return "all" if share == 1 else share
    try:
        return whole(at_least, "at_least")
    except ValueError:
        raise ValueError(
            f'at_least must be a whole number of members, a share from 0 to 1, or "all", not '
            f"{at_least!r}"
        ) from None


def _intended_fraction(share: float | np.floating) -> Fraction:
    """The number that was rounded to this float: 1/10 for 0.1, 1/3 for 1 / 3, 3/10 for 1 - 0.7."""
    precision, text = np.finfo(type(share)), np.format_float_scientific(share)
    if text.index("e") < precision.precision:  # a short decimal, or by chance a simpler ratio
        decimal = Fraction(text)
        ratio = decimal.limit_denominator(math.isqrt(10 * decimal.denominator))
        return ratio if type(share)(ratio) == share else decimal
    exact = Fraction(float(share))
    for digits in range(1, 19):
        simple = exact.limit_denominator(10**digits)
        # A difference such as 1 - 0.9995 carries the rounding error of 1.
        scale = 1 if 2 * digits < precision.precision else exact
        if simple and abs(simple - exact) <= 2 * float(precision.eps) * scale:
            return simple
    return exact


def reaches(fitness: float) -> PopulationSet:
    """The populations with a member whose fitness is at least that good.

    Parameters
    ----------
    fitness : float
        A member must have this value or more; or this or less, in annealing and on a landscape
        that is minimised. The comparison is exact. If fitness is noisy, the value drawn counts.

    Returns
    -------
    PopulationSet
        Sets combine with `|`, `&` and `~`.

    Raises
    ------
    ValueError
        If `fitness` is not a finite number.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> G = rhs.SGA(rhs.onemax(100), mutation=0.01, crossover=0.7, selection=rhs.Tournament(3))
    >>> bool(rhs.simulate(G, 50, 1000, until=rhs.reaches(90), rng=0).best_fitness[-1] >= 90)
    True
    """
    return Reaches(number(fitness, "fitness"))


def near(point: ArrayLike, radius: float) -> PopulationSet:
    """The populations whose proportions lie in a closed Euclidean ball.

    Parameters
    ----------
    point : array_like, shape (n,)
        The centre: proportions, or counts with any sum.
    radius : float
        At least 0.

    Returns
    -------
    PopulationSet
        Sets combine with `|`, `&` and `~`.

    Raises
    ------
    ValueError
        If `point` is not one population, or `radius` is negative.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> rhs.near([3, 1], 0.1)
    near([0.75, 0.25], 0.1)
    """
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
        "a set of populations is contains(elements), reaches(fitness), near(point, radius), "
        f'"optimum" or a function of an array of counts, not {description!r}'
    )
