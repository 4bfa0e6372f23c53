"""All the flows of G: basins, times to converge, and the paper's classification (§4.2)."""
