import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.simulation.export import record

BEAT = 20  # frames


def simulated_beat(cohort, screen):
    """One A4C beat from end-diastole, its true cavity's area in each frame, and the probe's place."""
    view = next(cohort.exams(1, 5, ["A4C"])).views["A4C"]
    recording = record(view, BEAT, BEAT, screen=screen)
    cavities = [view.beams(phase).contours(recording.grid.all_mm()) == Contour.LV for phase in recording.phases]
    return recording.frames, np.sum(cavities, axis=(1, 2)).astype(float), recording.grid.origin_px
