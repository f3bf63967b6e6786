"""Completing a piece of a surface: which of it is anatomy, and what is missing."""
