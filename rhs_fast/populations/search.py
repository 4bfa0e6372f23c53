"""Moved to populations/types.py."""

from rhs_fast.populations.types import HeuristicLike as Search
from rhs_fast.populations.types import population_size as admitted_size

__all__ = ["Search", "admitted_size", "element_count"]


def element_count(G: Search) -> int:
    """The number of elements."""
    return G.rhs_types.element_count
