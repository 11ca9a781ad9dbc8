"""Makes a result in which the networks took something else in one clip for the heart."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.geometry.coordinates import OnGrid
from FocusPoseLib.geometry.pose import Pose, PoseBelief


def mistraced(result, clip, shift_mm=(-25, -10), degrees=35, size=0.65):
    """All that they said of it is shrunk, turned and moved, in every frame and no less surely. Its pose goes along."""
    record = result.views[clip]
    centre = record.grid.to_mm(np.argwhere(record.contours["ed"] == Contour.LV).mean(axis=0)[::-1])
    move = Pose.in_plane(*(centre + shift_mm), degrees) @ Pose.in_plane(*-centre, 0)

    def points(pixels):
        return record.grid.to_pixels(move.apply(centre + size * (record.grid.to_mm(pixels) - centre))[..., :2])

    def pictures(each, mode):
        sources = centre + (move.inverse().apply(each.grid.all_mm())[..., :2] - centre) / size
        pixels = np.moveaxis(each.grid.to_pixels(sources), -1, 0)[::-1]
        flat = each.values.reshape(-1, *each.grid.shape)
        moved = [ndimage.map_coordinates(one.astype(np.float32), pixels, order=0, mode=mode) for one in flat]
        return OnGrid(np.reshape(moved, each.values.shape).astype(each.values.dtype), each.grid)

    wrong = replace(
        record,
        contours={
            phase: pictures(OnGrid(labels, record.grid), "constant").values * (record.image > 0)
            for phase, labels in record.contours.items()
        },
        frame_contours=record.frame_contours and pictures(record.frame_contours, "constant"),
        border_spreads_mm={phase: pictures(each, "nearest") for phase, each in record.border_spreads_mm.items()},
        landmarks={
            phase: {name: replace(each, point=points(each.point)) for name, each in found.items()}
            for phase, found in record.landmarks.items()
        },
        calipers=None if record.calipers is None else points(record.calipers),
        predicted=PoseBelief(record.predicted.pose @ move.inverse(), record.predicted.covariance),
    )
    return replace(result, views={**result.views, clip: wrong}, saved=None)  # a worker's result comes with its figures
