"""Q as a SciPy operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from rhs_fast._util.types import Floats
from rhs_fast.chains.transitions.base import Transitions


def as_operator(transitions: Transitions) -> LinearOperator:
    """Both products, for real and complex vectors and blocks."""
    size = transitions.size

    def lifted(multiply: Callable[[Floats], Floats]) -> Callable[[Any], np.ndarray]:
        def apply(x: Any) -> np.ndarray:
            x = np.asarray(x)
            if np.iscomplexobj(x):
                return apply(x.real) + 1j * apply(x.imag)
            if not np.isfinite(x).all():
                raise ValueError("a vector that multiplies Q must be finite")
            columns = np.array(x.reshape(size, -1).T, np.float64, order="C")
            for column in columns:
                scale = np.abs(column).max() or 1.0
                column[:] = scale * multiply(column / scale)
            return columns.T.reshape(x.shape)

        return apply

    right, left = lifted(transitions.right), lifted(transitions.left)
    shape = size, size
    return LinearOperator(shape, right, rmatvec=left, matmat=right, rmatmat=left, dtype=np.float64)
