"""The public names."""

__all__: list[str] = []
