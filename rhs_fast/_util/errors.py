"""The library's own exceptions. Bad values raise ValueError."""


class TooLargeError(MemoryError):
    """The work cannot fit. Raised before allocating, with the size and what to use instead.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> try:
    ...     rhs.Lattice(100, 100).states()
    ... except rhs.TooLargeError as error:
    ...     print("use simulate" in str(error))
    True
    """


class ConvergenceError(RuntimeError):
    """A solver cannot vouch for its answer. The message says what to try instead.

    Examples
    --------
    >>> import rhs_fast as rhs
    >>> issubclass(rhs.ConvergenceError, RuntimeError)
    True
    """


class NotDifferentiableError(ValueError):
    """G has no differential at the population."""
