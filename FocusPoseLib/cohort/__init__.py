"""Many exams into one output folder."""
