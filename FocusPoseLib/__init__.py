"""FocusPose: places the 2D views of a focused cardiac ultrasound exam in 3D."""
