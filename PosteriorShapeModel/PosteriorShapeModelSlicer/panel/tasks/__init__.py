"""A file for each thing that a user comes to do."""
