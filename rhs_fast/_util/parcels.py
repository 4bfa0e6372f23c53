"""Objects on their way to another process, whose arrays must arrive aligned.

Dask sends arrays out of band (pickle protocol 5) and leaves each wherever it lay in the message,
which may be at any byte. The kernels need theirs aligned. So a parcel travels as one pickle with
its arrays in band, and unpickling allocates each of them afresh.
"""

import pickle
import sys
from typing import Any, SupportsIndex


class Parcel:
    """Holds a value, or its pickle. Threads share the value itself."""

    def __init__(self, value: Any, pickled: bytes | None = None) -> None:
        self._content = value, pickled

    def open(self) -> Any:
        """The value, which is unpickled on first use."""
        value, pickled = self._content
        if pickled is not None:
            value = pickle.loads(pickled)
            self._content = value, None
        return value

    def seal(self) -> int:
        """Replace the value by its pickle, and return the size of that."""
        self._content = None, (pickled := self._pickled())
        return len(pickled)

    def _pickled(self) -> bytes:
        value, pickled = self._content
        return pickled or sys.modules.get("cloudpickle", pickle).dumps(value, 5)

    def __sizeof__(self) -> int:
        """Dask weighs the data that it moves by this."""
        return len(self._content[1] or b"")

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """The standard library's pools send nothing out of band, and pickle in their own way."""
        if int(protocol) < 5 or "cloudpickle" not in sys.modules:
            return Parcel, self._content
        return Parcel, (None, self._pickled())
