"""The genetic operators, assembled into one generation on a population of strings."""

from typing import Any


def breeder(landscape: Any, selection: Any, mutation: Any, crossover: Any) -> Any:
    """None: no operator has a form on strings."""
    return None
