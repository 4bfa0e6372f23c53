"""Products with Q as a product of sparse non-negative factors: selection, then mutation."""
