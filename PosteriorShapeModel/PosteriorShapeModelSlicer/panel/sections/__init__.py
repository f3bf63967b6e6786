"""A file for each part of the panel that the tasks share."""
