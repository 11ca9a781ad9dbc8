"""How a contraction is usually shared among the segments. The septum moves a third as far as the free wall, so by
motion alone it would be taken for the weakest region of most hearts."""

from functools import cache

import numpy as np

from FocusPoseLib.anatomy.beating_heart import BeatingHeart
from FocusPoseLib.anatomy.motion import MODES
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, surface_model


@cache
def _usual_motion() -> np.ndarray:
    """The first mode of motion is the usual contraction, one way or the other."""
    weights = np.zeros((3, MODES))
    weights[1:, SHAPE_MODES] = 1, -1
    heart = BeatingHeart(surface_model(), weights)
    return max((heart.wall([0, way]).segment_figures()["motion_percent"] for way in (1, 2)), key=np.sum)


def beyond_usual(motion_percent: np.ndarray, seen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Each segment's motion less its usual share of what the `seen` ones move together."""
    usual = _usual_motion()
    return motion_percent - usual * motion_percent[seen].sum() / max(usual[seen].sum(), 1e-9)
