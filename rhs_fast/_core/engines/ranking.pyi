"""Only Cython calls this module: see ranking.pxd."""
