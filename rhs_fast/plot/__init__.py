"""Pictures of results, on matplotlib. Each function takes `ax=` and returns the axes it drew on."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError("plots need matplotlib: pip install matplotlib") from error

from rhs_fast.plot.laws import distribution
from rhs_fast.plot.runs import run
from rhs_fast.plot.settings import tuning
from rhs_fast.plot.space import basins, simplex
from rhs_fast.plot.stability import continuation, fixed_points
from rhs_fast.plot.substitutions import paths

__all__ = [
    "basins",
    "continuation",
    "distribution",
    "fixed_points",
    "paths",
    "run",
    "simplex",
    "tuning",
]
