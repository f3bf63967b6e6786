"""Putting the pieces of a broken bone back together."""
