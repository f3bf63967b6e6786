"""Points from a tracked pointer, and where to touch next."""
