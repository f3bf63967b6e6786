"""From shapes in correspondence to a calibrated model, and how good that is."""
