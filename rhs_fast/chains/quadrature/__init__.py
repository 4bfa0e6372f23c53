"""Large populations of two types: sums over the counts are replaced by a positive rule."""
