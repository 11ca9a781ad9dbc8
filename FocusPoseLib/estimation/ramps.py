"""Soft thresholds, so that no figure jumps where a view or an edit crosses a limit."""

import numpy as np


def ramp(values: np.ndarray | float, low: float, high: float) -> np.ndarray:
    """Smoothly from 0 up to `low`, to 1 from `high` on."""
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def fading(over_limit: float, steepness: float) -> float:
    """From 1 to 0, and a half at the limit."""
    return 1 / (1 + min(over_limit, 1e3) ** steepness)
