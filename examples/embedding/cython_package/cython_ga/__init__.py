"""A Cython package that embeds the kernels of rhs_fast."""

from cython_ga.loops import drift, evolve, flow, successor

__all__ = ["drift", "evolve", "flow", "successor"]
