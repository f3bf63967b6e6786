"""Atlases: building them from labelled images, and segmenting with them."""
