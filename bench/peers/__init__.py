"""What a user would run instead of rhs_fast."""
