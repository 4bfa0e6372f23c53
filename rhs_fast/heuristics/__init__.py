"""Heuristics: the maps G that every question is put to."""
