"""Accuracy and speed, each beside its baseline."""
