"""One generation's matrix Q, in each of the forms in which it is held."""
