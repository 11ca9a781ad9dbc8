"""Results as MRML nodes, and edits of those nodes as results. Needs Slicer's core, but neither Qt nor torch."""
