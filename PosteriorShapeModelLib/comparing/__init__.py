"""Statistics on a model's training shapes: group differences, regressions and asymmetry."""
