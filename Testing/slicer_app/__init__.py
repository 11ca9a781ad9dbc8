"""Tests of the Slicer module, on Slicer's real core (`slicer-core`) and real Qt widgets (PySide6)."""
