"""Epochs, and the costs of moving between stable points (§4.3)."""
