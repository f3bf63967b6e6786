"""Measurements with their intervals."""
