"""Nodes to the library's values and back: the only code that knows that the scene is RAS."""
