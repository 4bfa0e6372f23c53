"""The texts of many strings at once."""

from collections.abc import Iterable, Iterator

import numpy as np

from rhs_fast._util.types import Digits
from rhs_fast.landscapes.strings import Strings


def texts(space: Strings, batches: Iterable[Digits]) -> Iterator[str]:
    """The text of each row of digits, without passing through its index."""
    alphabets = {alphabet: i for i, alphabet in enumerate(set(space.alphabets))}
    widest = max(map(len, alphabets))
    table = np.array([[*alphabet, *[""] * (widest - len(alphabet))] for alphabet in alphabets])
    places = [alphabets[alphabet] for alphabet in space.alphabets] if len(alphabets) > 1 else None
    for digits in batches:
        symbols = table.take(digits if places is None else widest * np.array(places) + digits)
        if space._separator:
            yield from map(space._separator.join, symbols.tolist())
        else:
            yield from symbols.view(f"U{space.length}").ravel().tolist()
