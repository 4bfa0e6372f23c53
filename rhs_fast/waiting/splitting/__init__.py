"""Mean waiting times too long to simulate, by a stratified weighted ensemble."""

from rhs_fast.waiting.splitting.estimator import SplittingEstimate, estimate, generation_cost
from rhs_fast.waiting.splitting.problem import in_scope

__all__ = ["SplittingEstimate", "estimate", "generation_cost", "in_scope"]
