"""Objects that cannot be changed once built, so that nothing computed from them goes stale."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np


class Immutable:
    """A base class whose public attributes are read-only once `__init__` has returned.

    Private attributes and `cached_property` work as usual. A subclass from outside the library
    may keep state in attributes of its own: only those that the library set are protected.
    """

    #: The call that builds such an object, for the error message, if that is not the class.
    _built_by: str = ""

    _is_built = False
    _protected: frozenset[str] = frozenset()  # in a subclass from outside the library

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            cls.__init__ = _sealing(cls.__init__, _is_ours(cls))  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_built and self._protects(name):
            raise self._refusal(name)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_built and self._protects(name):
            raise self._refusal(name)
        object.__delattr__(self, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickling and deep copies drop an array's read-only flag, so it is set again."""
        vars(self).update(state)
        for name, value in state.items():
            if isinstance(value, np.ndarray) and self._protects(name):
                value.flags.writeable = False

    def _protects(self, name: str) -> bool:
        return not name.startswith("_") and (_is_ours(type(self)) or name in self._protected)

    def _refusal(self, name: str) -> AttributeError:
        kind = type(self).__name__
        call = (_is_ours(type(self)) and self._built_by) or f"{kind}(...)"
        return AttributeError(
            f"{kind} is immutable, so {name!r} cannot be changed: for a changed copy, build a new "
            f"one with {call}"
        )


_Class = TypeVar("_Class", bound=type[Immutable])


def immutable(cls: _Class) -> _Class:
    """Put above `@dataclass(frozen=True)`, whose own methods would hide those of `Immutable`."""
    delattr(cls, "__setattr__")
    delattr(cls, "__delattr__")
    cls.__init__ = _sealing(cls.__init__, True)  # type: ignore[method-assign]
    return cls


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("rhs_fast.")


def _sealing(init: Callable[..., None], ours: bool) -> Callable[..., None]:
    """`init`, which marks the object as built unless a subclass's `__init__` is still running."""

    @functools.wraps(init)
    def __init__(self: Immutable, /, *args: Any, **options: Any) -> None:
        if ours and not _is_ours(type(self)):
            before = set(vars(self))
            init(self, *args, **options)
            vars(self)["_protected"] = self._protected | (vars(self).keys() - before)
        else:
            init(self, *args, **options)
        if type(self).__init__ is __init__:
            object.__setattr__(self, "_is_built", True)

    return __init__
