"""What `rhs analyze` finds out, and how it is written down."""
