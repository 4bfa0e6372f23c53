"""The compiled loops of a simulated run."""
