"""Laws after some generations, and the law of a hitting time."""
