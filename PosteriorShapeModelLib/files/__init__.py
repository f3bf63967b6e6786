"""Reading and writing. The only place that knows LPS from RAS on disk."""
