"""Clinical questions put to a posterior: healthy shape, measurements and the next point."""
