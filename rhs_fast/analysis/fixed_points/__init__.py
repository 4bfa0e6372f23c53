"""Finding the fixed points of G, and following them along a parameter (§4.2)."""
