"""Measurements of the left ventricle."""
