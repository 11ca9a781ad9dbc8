"""Architectures, weights and inference."""
