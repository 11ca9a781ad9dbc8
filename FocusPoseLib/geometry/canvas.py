"""The square of image millimetres that the pose networks see, with the probe at the top centre."""

from FocusPoseLib.geometry.coordinates import PixelGrid

CANVAS_MM = 208.0
CANVAS_PIXELS = 128
ABOVE_PROBE_MM = 2.0


def canvas_grid(pixels: int = CANVAS_PIXELS) -> PixelGrid:
    step = CANVAS_MM / pixels
    return PixelGrid((pixels, pixels), (step, step), ((pixels - 1) / 2, ABOVE_PROBE_MM / step - 0.5))
