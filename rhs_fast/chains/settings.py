"""How a chain's work is to be run, and what it is predicted to cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rhs_fast._util.errors import TooLargeError
from rhs_fast._util.memory import bytes_text, fits, require_memory
from rhs_fast._util.progress import Progress, duration_text

# Rough seconds for one core. Only their ratios decide anything short of a refusal.
MULTIPLY = 2e-11  # a term of a matrix product
STREAM = 3e-10  # an entry that is built, or read from memory
CALL = 5e-6  # a step that runs in Python
WIDE = 7  # how much slower wide numbers are

INSTEAD = "use a smaller population, a quotient with fewer types, or simulate"


@dataclass(frozen=True, repr=False)
class Cost:
    """A prediction for one method: rough `seconds`, and `bytes` of memory."""

    method: str
    seconds: float
    bytes: float

    @property
    def fits(self) -> bool:
        """Whether that much memory is available now."""
        return fits(self.bytes)

    def __repr__(self) -> str:
        time = duration_text(self.seconds)
        return f"Cost({self.method}: about {time} and {bytes_text(self.bytes)})"


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `Chain`, checked."""

    method: str = "auto"
    workers: int = 1
    executor: Any = None
    progress: bool | None = False
    time_limit: float = float("inf")

    def __reduce__(self) -> tuple[Any, ...]:
        """An executor stays in the process that made it."""
        return Settings, (self.method, self.workers, None, self.progress, self.time_limit)

    def admit(self, cost: Cost, what: str) -> None:
        """Refuse work that cannot fit, or that would take too long."""
        require_memory(cost.bytes, what, INSTEAD)
        if cost.seconds > self.time_limit:
            raise TooLargeError(
                f"{what} would take about {duration_text(cost.seconds)}; {INSTEAD}, or raise the "
                "chain's time_limit to run it anyway"
            )

    def bar(self, label: str, total: float) -> Progress:
        """A progress bar, if one is wanted."""
        return Progress(self.progress, label, total)
