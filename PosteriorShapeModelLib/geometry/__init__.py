"""Surfaces, places on them, rigid motions, closest points, remeshing and grids."""
