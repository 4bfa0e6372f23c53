"""Moved to `analysis.flow.local`."""

from rhs_fast.analysis.flow.local import homogeneous as homogeneous
from rhs_fast.analysis.flow.local import in_threads as in_threads
