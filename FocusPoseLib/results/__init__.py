"""What a run produced, its corrections, and its files."""
