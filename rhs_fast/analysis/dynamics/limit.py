"""Moved to `analysis.flow.limit`."""

from rhs_fast.analysis.flow.limit import limit as limit
