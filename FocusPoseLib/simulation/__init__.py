"""Simulated hearts, probes and B-mode images."""
