"""The module's panel: the only code that uses Qt."""
