"""Landscapes from files, tables and names."""
