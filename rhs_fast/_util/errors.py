"""The library's own exceptions. Bad values raise ValueError."""


class TooLargeError(MemoryError):
    """The work cannot fit. Raised before allocating, with the size and what to use instead."""


class ConvergenceError(RuntimeError):
    """A solver cannot vouch for its answer."""


class NotDifferentiableError(ValueError):
    """G has no differential at the population."""
