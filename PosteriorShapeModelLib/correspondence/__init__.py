"""From raw scans to shapes in correspondence."""
