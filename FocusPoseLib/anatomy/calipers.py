"""Linear measurements from four caliper points in PLAX.

From the probe down, the points mark the two sides of the septum, then those of the posterior wall.
"""

import numpy as np


def caliper_lengths(points_mm: np.ndarray) -> np.ndarray:
    """(..., 4, 2) points to (..., 3) lengths: IVS, LVID and LVPW."""
    return np.linalg.norm(np.diff(points_mm, axis=-2), axis=-1)


def beat_indices(diastole_mm: np.ndarray, systole_mm: np.ndarray | None) -> dict[str, float | None]:
    septum, cavity, wall = map(float, caliper_lengths(diastole_mm))
    smallest = None if systole_mm is None else float(caliper_lengths(systole_mm)[1])
    shortening = None if smallest is None or not cavity else 100 * (cavity - smallest) / cavity
    # Devereux's formula.
    mass = 0.8 * 1.04 * ((septum + cavity + wall) ** 3 - cavity**3) / 1000 + 0.6
    return {
        "lvidd_mm": cavity,
        "lvids_mm": smallest,
        "ivsd_mm": septum,
        "lvpwd_mm": wall,
        "fractional_shortening_percent": shortening,
        "relative_wall_thickness": 2 * wall / cavity if cavity else None,
        "linear_mass_g": mass,
    }
