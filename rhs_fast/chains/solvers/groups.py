"""The small chain on a partition of the states, given the shape of a vector within each group.

The flux from one group to another may be 1e-30 of the flux within it, so each is summed on its own.
That takes the image of every group, or else every state's chance of entering each group.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from rhs_fast._util.types import Floats, Ints
from rhs_fast.chains.numbers import ExtendedFloat
from rhs_fast.chains.solvers.prediction import STEPS, STORED
from rhs_fast.chains.transitions.base import GroupedProducts, Transitions

#: Every step is given this much probability, which covers what a product loses to underflow.
ENTRY_FLOOR = 1e-290


class Groups(ABC):
    """A partition of some states. `products` counts the products with Q."""

    #: The steps of Q in a cycle.
    steps = 1
    _multiplier: GroupedProducts | Transitions

    def __init__(self, transitions: Transitions, states: Ints, labels: Ints) -> None:
        self._states, self._size, self.labels = states, transitions.size, labels
        self._sizes = np.bincount(labels)
        self._count, self.products = len(self._sizes), 0
        self._members = states[np.argsort(labels, kind="stable")]
        self._columns = np.full(self._size, self._count)  # the last label is the outside
        self._columns[states] = labels
        self._shapes = np.zeros(self._size)
        self._source: tuple[ExtendedFloat, ExtendedFloat] | None = None

    def totals(self, x: ExtendedFloat) -> ExtendedFloat:
        """The sum over each group."""
        return x.sum_by(self.labels, self._count)

    def source_totals(self, source: ExtendedFloat) -> ExtendedFloat:
        """`totals`, remembered from one cycle to the next."""
        if self._source is None or self._source[0] is not source:
            self._source = source, self.totals(source)
        return self._source[1]

    def coarse_chain(self, u: Floats) -> tuple[ExtendedFloat, ExtendedFloat]:
        """The transitions between the groups and their exits, if they are shaped like exp(u)."""
        self._shape_like(u)
        floors = ENTRY_FLOOR * np.append(self._sizes, self._size - len(self._states))
        rows = self._fluxes() + floors
        return ExtendedFloat.of(rows[:, :-1]), ExtendedFloat.of(rows[:, -1])

    def step(self, weights: ExtendedFloat, source: ExtendedFloat | None = None) -> ExtendedFloat:
        """After `steps` of x = source + x Q on the states, from those shapes and these totals.

        With no source, only the direction of the result counts.
        """
        total = weights.sum()
        x = self._first_step((weights / total).floats())[self._states] + ENTRY_FLOOR
        if self.steps > 1:
            whole = np.zeros(self._size)
            added = None if source is None else (source / total).floats()
            for _ in range(self.steps - 1):
                whole[self._states] = x / x.sum() if added is None else x + added
                x = self.left(whole)[self._states] + ENTRY_FLOOR
        return total * x if source is None else source + total * x

    def arrivals(self, h: ExtendedFloat) -> ExtendedFloat:
        """Entry I, J is the sum over group I of h times the law that follows group J."""
        totals, weights = self.totals(h), np.zeros(self._size)
        weights[self._states] = (h / totals[self.labels]).floats()
        return totals[:, None] * (self._arrivals(weights) + ENTRY_FLOOR)

    def left(self, x: Floats) -> Floats:
        """x Q, for an x that is zero off the states."""
        self.products += 1
        return self._multiplier.left(x)

    def right(self, v: Floats) -> Floats:
        """Q v, of which only the states' entries are meant."""
        self.products += 1
        return self._multiplier.right(v)

    def _shape_like(self, u: Floats) -> None:
        tops = np.full(self._count, -np.inf)
        np.maximum.at(tops, self.labels, u)
        shapes = np.exp(u - tops[self.labels])
        shapes /= np.bincount(self.labels, shapes)[self.labels]
        self._shapes[self._states] = shapes

    def _first_step(self, shares: Floats) -> Floats:
        return self.left(self._shapes * np.append(shares, 0)[self._columns])

    @abstractmethod
    def prepare_arrivals(self, u: Floats) -> None:
        """Shape the groups like exp(u), for `arrivals`."""

    @abstractmethod
    def _fluxes(self) -> Floats:
        """From each group's shape into each group, and to the outside."""

    @abstractmethod
    def _arrivals(self, weights: Floats) -> Floats:
        """As `arrivals`, in doubles."""


class GroupsByRows(Groups):
    """For a Q that is multiplied a row at a time: all the groups' images cost one product."""

    def __init__(self, transitions: Transitions, states: Ints, labels: Ints) -> None:
        super().__init__(transitions, states, labels)
        assert transitions.product_form is not None
        members = np.split(self._members, self._sizes.cumsum()[:-1])
        self._multiplier = self._rows = transitions.product_form.grouped_products(members)
        stored = self._count * self._size <= STORED
        self._images = np.empty((self._count, self._size)) if stored else None

    def prepare_arrivals(self, u: Floats) -> None:
        self.coarse_chain(u)

    def _new_images(self) -> Iterator[Floats]:
        self.products += 1
        return self._rows.images(self._shapes)

    def _fluxes(self) -> Floats:
        rows = np.empty((self._count, self._count + 1))
        for k, image in enumerate(self._new_images()):
            rows[k] = np.bincount(self._columns, image, self._count + 1)
            if self._images is not None:
                self._images[k] = image
        return rows

    def _first_step(self, shares: Floats) -> Floats:
        return super()._first_step(shares) if self._images is None else shares @ self._images

    def _arrivals(self, weights: Floats) -> Floats:
        images: Iterable[Floats] = self._new_images() if self._images is None else self._images
        sums = [np.bincount(self._columns, y * weights, self._count + 1)[:-1] for y in images]
        return np.array(sums, np.float64).T


class GroupsByColumns(Groups):
    """For a factorised Q, where one group's image would cost a whole product in every cycle.

    A state's chance of entering a group does not depend on the shapes, so it is found only once.
    """

    steps = STEPS

    def __init__(self, transitions: Transitions, states: Ints, labels: Ints) -> None:
        super().__init__(transitions, states, labels)
        self._multiplier = transitions
        # Over the members, one vector for each group: those chances, or else its image.
        self._table = np.empty((self._count + 1, len(states)))
        self._holds_chances = False

    def prepare_arrivals(self, u: Floats) -> None:
        self._shape_like(u)
        self._holds_chances = False
        for k in range(self._count):
            self._table[k] = self.left(self._shapes * (self._columns == k))[self._members]

    def _fluxes(self) -> Floats:
        if not self._holds_chances:
            for k in range(self._count + 1):
                self._table[k] = self.right((self._columns == k).astype(float))[self._members]
            self._holds_chances = True
        return self._sums(self._table, self._shapes)

    def _arrivals(self, weights: Floats) -> Floats:
        return self._sums(self._table[:-1], weights)

    def _sums(self, table: Floats, weights: Floats) -> Floats:
        """Entry I, J is the weighted sum of vector J over group I."""
        weights, ends = weights[self._members], pairwise([0, *self._sizes.cumsum()])
        return np.array([table[:, a:b] @ weights[a:b] for a, b in ends])
