"""Moved to populations/trials.py."""

from rhs_fast.populations.trials import interior_points, is_random, require_row_by_row

__all__ = ["interior_points", "is_random", "require_row_by_row"]
