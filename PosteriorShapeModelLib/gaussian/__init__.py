"""The Gaussian over a surface and its algebra. It knows no kind of evidence."""
