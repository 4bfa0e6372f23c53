"""Fixed points, classification, basins, the meta-level chain, epochs and audits."""
