"""From scans to a model: alignment, correspondence, calibration and evaluation."""
