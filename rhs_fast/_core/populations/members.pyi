from typing import Any

from rhs_fast._util.types import Floats, Ints

NEEDS_ARRAY: str

class Member(list[int]): ...

def values_of_members(f: Any, digits: Ints) -> Floats: ...
