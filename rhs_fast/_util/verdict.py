"""A yes or no that says how sure it is."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """True or false, with its grounds. It can be tested like a bool.

    Attributes
    ----------
    holds : bool
        The answer.
    proved : bool
        False when only samples support the answer.
    reason : str
        The grounds, in words.
    witness : object
        For a false verdict, the thing that shows it false.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> verdict = rhs.Verdict(holds=True, proved=False, reason="no sample refutes it")
    >>> bool(verdict), verdict.proved
    (True, False)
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
