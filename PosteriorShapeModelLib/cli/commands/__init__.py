"""One module for each command: `add_to(subparsers)` adds its parser, with `run` as a default."""
