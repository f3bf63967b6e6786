"""The `psm` command: argument parsing and nothing else."""
