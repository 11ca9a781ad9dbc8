"""A result in the formats of other programs. Nothing here needs torch or Slicer."""
