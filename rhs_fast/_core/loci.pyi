
import numpy as np

from rhs_fast._util.types import Bools, Digits, Ints

def codes_seen(codes: Digits) -> Bools: ...
def numerals(codes: Digits, worth: np.ndarray) -> Ints: ...
