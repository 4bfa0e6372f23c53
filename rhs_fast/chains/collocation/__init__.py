"""Hitting times of three or four types on grids: collocation, and a nested quadrature rule."""
