"""The flow p, G(p), G²(p), ... from one start, and its limit (§4.2)."""
