"""The inner loops of basins, cheapest paths and homotopy continuation."""
