"""A yes or no that says how sure it is."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """True or false, with its grounds.

    `proved` is False when only samples support the answer. A false verdict has a `witness`:
    the thing that shows it false.
    """

    holds: bool
    proved: bool
    reason: str = ""
    witness: Any = None

    def __bool__(self) -> bool:
        return bool(self.holds)

    def __repr__(self) -> str:
        grounds = "proved" if self.proved else "not proved"
        return f"Verdict({bool(self)}, {grounds}{': ' if self.reason else ''}{self.reason})"
