"""Planted faults that the commands must catch, and honest variations that they must pass."""
