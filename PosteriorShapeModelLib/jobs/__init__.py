"""Whole jobs from input files to output files, shared by the command line and Slicer."""
