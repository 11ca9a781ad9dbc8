"""What the networks make of an exam's clips."""
