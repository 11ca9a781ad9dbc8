"""What a person sees in the real clips, for a scripted user to click on and for a fit to be scored against.

All of it is model-labelled, in one end-diastolic frame of each clip. Optical flow carries it to the shown frame.
"""

import json
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.training.real_frames import CLIP_LABELS, carried_labels, painted_polygons

_APICAL = "apex", "mitral_left", "mitral_right"
_LONG_AXIS = "mitral_left", "mitral_right", "aortic_right"
_SHORT_AXIS = "papillary_anterolateral", "papillary_posteromedial", "rv_insertion_anterior", "rv_insertion_inferior"
LANDMARKS = {
    "case005_tamponade/a4c.mp4": (_APICAL, [(347, 119), (353, 342), (464, 321)]),
    "case005_tamponade/plax.mp4": (_LONG_AXIS, [(428, 347), (472, 288), (484, 233)]),
    "case005_tamponade/psax.mp4": (_SHORT_AXIS, [(380, 249), (301, 261), (252, 172), (252, 296)]),
    "case005_tamponade/subcostal.mp4": (_APICAL, [(502, 291), (354, 338), (397, 425)]),
    "case091_takotsubo/a4c.mp4": (_APICAL, [(391, 74), (340, 264), (416, 259)]),
    "case091_takotsubo/plax.mp4": (_LONG_AXIS, [(414, 304), (478, 260), (497, 198)]),
    "case091_takotsubo/psax-1.mp4": (_SHORT_AXIS, [(441, 249), (357, 298), (293, 159), (268, 255)]),
    "case091_takotsubo/psax-2.mp4": (_SHORT_AXIS[:2], [(441, 236), (333, 296)]),
}


def border_pixels(mask, sector):
    """(column, row), without the sector's own edge."""
    return np.argwhere(mask & ~ndimage.binary_erosion(mask) & ndimage.binary_erosion(sector, iterations=4))[:, ::-1]


@dataclass(frozen=True)
class Anatomy:
    labels: np.ndarray
    landmarks: dict
    sector: np.ndarray
    pixel_mm: float
    diastole: int  # the frame that a person would choose

    @classmethod
    def of_real_clip(cls, data, file, record):
        key, polygons = next(
            entry
            for entry in json.loads(CLIP_LABELS.read_bytes())["clips"][file]["frames"].items()
            if entry[1]["phase"] == "ed"
        )
        labelled, shape = next(iter(open_clip(data / "clips" / file).frames([int(key)]))), record.grid.shape
        # Where each pixel of the labelled frame has gone.
        places = [carried_labels(axis, record.image, labelled) for axis in np.indices(shape, np.float32)[::-1]]
        landmarks = {
            name: np.array([axis[row, column] for axis in places], float)
            for name, (column, row) in zip(*LANDMARKS[file], strict=True)
        }
        labels = carried_labels(painted_polygons(polygons, shape), labelled, record.image)
        return cls(labels, landmarks, record.image > 0, record.grid.spacing[0], int(key))

    def border(self, labels=None, inside=(Contour.LV,)):
        return border_pixels(np.isin(self.labels if labels is None else labels, inside), self.sector)

    def gap_mm(self, labels, inside=(Contour.LV,)):
        """The mean distance between its border and that of `labels`, taken both ways."""
        borders = self.border(None, inside), self.border(labels, inside)
        if not all(map(len, borders)):
            return np.inf
        return self.pixel_mm * np.mean([KDTree(one).query(other)[0].mean() for one, other in (borders, borders[::-1])])
