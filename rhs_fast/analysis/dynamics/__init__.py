"""The flow of G: its limits, their basins, and the paper's classification (§4.2)."""
