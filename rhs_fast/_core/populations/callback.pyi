from typing import Any

from rhs_fast._util.types import Digits, Floats

SIGNATURE: str
FAILED: str

def is_compiled(f: Any) -> bool: ...

class Callback:
    def __init__(self, f: Any) -> None: ...
    def __call__(self, digits: Digits) -> Floats: ...
