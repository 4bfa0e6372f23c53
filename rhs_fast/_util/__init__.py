"""Errors, argument checks, memory, progress and other plumbing that every layer shares."""
