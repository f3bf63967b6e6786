"""Numbers as the commands print them."""


def length(millimetres: float, decimals: int = 2) -> str:
    """With two significant digits at least, which a specimen of a millimetre needs."""
    return f"{millimetres:.{decimals}f}" if abs(millimetres) >= 10 ** (1 - decimals) else f"{millimetres:.2g}"
