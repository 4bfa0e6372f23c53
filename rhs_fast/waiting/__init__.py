"""Waiting times at any size, and the choice of settings that shortens them."""
