"""Hitting times of three or four types at any r, by collocation on a graded grid."""
