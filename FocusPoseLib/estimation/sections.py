"""What a plane shows of a fitted heart: its chambers and its landmarks."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmark_model import Curve
from FocusPoseLib.anatomy.motion import courses, mode_weights
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.anatomy.surface_model import LOW, SHAPE, STEP_MM, Surface, SurfaceModel
from FocusPoseLib.estimation.borders import Borders
from FocusPoseLib.estimation.clip_evidence import ClipEvidence
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.cuts import edge_cuts
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import VIEW_TABLE, view_of

SECTION_STEP_MM = 2.5  # half the model's own
FEWEST_AROUND_CHAMBER = 4  # points, for their middle to be near its own
ONE_WALL_MM = 4.0  # points whose SD across is less do not go round a chamber
_WHOLE_PLANE = PixelGrid((48, 48), (5.0, 5.0), (23.5, 0.0))
# Later ones are painted over earlier ones.
_PAINTED = {
    Surface.RA: Contour.RA,
    Surface.RV: Contour.RV,
    Surface.AORTA: Contour.AORTA,
    Surface.LA: Contour.LA,
    Surface.LV_OUTER: Contour.LV_WALL,
    Surface.LV_INNER: Contour.LV,
}


def section(field: np.ndarray, pose: Pose, grid: PixelGrid) -> np.ndarray:
    """Labels on the grid's pixels."""
    counts = [
        max(int(size * step / SECTION_STEP_MM), 2) for size, step in zip(grid.shape, grid.spacing[::-1], strict=True)
    ]
    rows, columns = (np.linspace(0, size - 1, count) for size, count in zip(grid.shape, counts, strict=True))
    cells = (pose.apply(grid.to_mm(np.stack(np.meshgrid(columns, rows), axis=2))) - LOW) / STEP_MM
    down, across = (
        (1 - np.abs(np.arange(size)[:, None] - knots) / knots[1]).clip(0).astype(np.float32)
        for size, knots in zip(grid.shape, (rows, columns), strict=True)
    )
    labels = np.zeros(grid.shape, np.uint8)
    for surface, label in _PAINTED.items():
        distances = field.reshape(len(Surface), *SHAPE)[surface]
        cut = ndimage.map_coordinates(distances, np.moveaxis(cells, 2, 0), order=1, cval=STEP_MM)
        labels[down @ cut @ across.T < 0] = label
    return labels


def _cuts(curve: Curve, weights: np.ndarray, pose: Pose) -> np.ndarray:
    """(n, 2): where the curve passes through the image's plane."""
    points = pose.inverse().apply(curve.at(weights))
    starts, ends = (points, np.roll(points, -1, axis=0)) if curve.is_closed else (points[:-1], points[1:])
    return edge_cuts(starts, ends)


def landmarks_in_plane(model: SurfaceModel, weights: np.ndarray, clip: str, pose: Pose) -> dict[str, np.ndarray]:
    """In image millimetres."""
    curves, seen = model.landmarks.curves, pose.inverse()
    if VIEW_TABLE[view_of(clip)].short_axis:
        cuts = {name: _cuts(curve, weights, pose) for name, curve in curves.items() if not curve.is_closed}
        return {name: points[0] for name, points in cuts.items() if len(points)}
    apex = seen.apply(curves["apex"].at(weights))[0, :2]
    found = {"apex": apex}
    for name, curve in curves.items():
        if curve.is_closed and len(hinges := _cuts(curve, weights, pose)) >= 2:
            x, y = apex - hinges.mean(axis=0)
            rightwards = hinges @ (-y, x)
            found |= {f"{name}_left": hinges[rightwards.argmin()], f"{name}_right": hinges[rightwards.argmax()]}
    return found


def _chamber_pairs(
    model: SurfaceModel, heart: np.ndarray, pose: Pose, drawn: Borders
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The middle of each chamber that was drawn, and where the plane at `pose` has it."""
    for surface, label in _PAINTED.items():
        own = drawn[drawn.surfaces == surface]
        if surface == Surface.LV_OUTER or own.shares.sum() < FEWEST_AROUND_CHAMBER:
            continue
        if np.linalg.eigvalsh(np.cov(own.points.T))[0] >= ONE_WALL_MM**2:
            field = model.field(mode_weights(heart, courses(own.phases[:1]))[0])
            if len(inside := _WHOLE_PLANE.all_mm()[section(field, pose, _WHOLE_PLANE) == label]):
                yield np.average(own.points, axis=0, weights=own.shares), inside.mean(axis=0)


def aligned_to_landmarks(
    model: SurfaceModel, heart: np.ndarray, clip: str, evidence: ClipEvidence
) -> tuple[Pose, float] | None:
    """The view's textbook pose, slid and turned in its own plane onto the landmarks that a person set, and the factor
    on an estimated scale. Drawn chambers stand in where there are no landmarks."""
    usual, pairs = pose_prior()[view_of(clip)].pose, []
    for landmark in evidence.hand_landmarks:
        expected = landmarks_in_plane(model, mode_weights(heart, courses(np.array([landmark.phase])))[0], clip, usual)
        pairs += [(landmark.point, expected[landmark.name])] if landmark.name in expected else []
    pairs = pairs or list(_chamber_pairs(model, heart, usual, evidence.borders[evidence.borders.by_hand]))
    if not pairs:
        return None
    given, wanted = (np.array(pairs) @ (1, 1j)).T
    # As complex numbers, with a pull towards no change that settles what one point, or close ones, leave open.
    offsets, hold = given - given.mean(), 5.0**2
    factor = (offsets.conj() @ (wanted - wanted.mean()) + hold) / (offsets.conj() @ offsets + hold)
    scale, turn = 1.0 if evidence.record.is_calibrated else abs(factor), factor / abs(factor)
    origin = usual.inverse().translation[:2] @ (1, 1j)  # the heart's, about which an image is scaled
    shift = origin - (origin - wanted.mean()) / scale - turn * given.mean()
    return usual @ Pose.in_plane(shift.real, shift.imag, np.degrees(np.angle(turn))), float(scale)
