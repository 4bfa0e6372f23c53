"""Statistical tests of a transition rule against a heuristic."""
