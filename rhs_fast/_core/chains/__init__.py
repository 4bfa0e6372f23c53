"""Assembly of the transition matrix Q, products with it, and elimination."""
