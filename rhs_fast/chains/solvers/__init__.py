"""Linear systems in I - Q: expected visits and stationary laws."""
