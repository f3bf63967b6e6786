"""One `Part` in each file. The logic finds them, and offers each under the name of its file."""
