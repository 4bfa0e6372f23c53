"""Moved to `analysis.flow.support_graph`."""

from rhs_fast.analysis.flow.support_graph import limited_type as limited_type
from rhs_fast.analysis.flow.support_graph import surely_interior as surely_interior
from rhs_fast.analysis.flow.support_graph import vertex as vertex
