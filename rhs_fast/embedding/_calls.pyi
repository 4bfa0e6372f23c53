"""Compiled only: see _calls.pxd."""
