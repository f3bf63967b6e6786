"""Pose search, and fitting a model to surfaces and images."""
