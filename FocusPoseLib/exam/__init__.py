"""Files to calibrated, masked clips."""
