"""A surface model's heart at a series of phases: its sizes, and their slopes by the model's weights."""

from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.fields import distances_at, gradients_at, on_border, share_inside, volumes_ml
from FocusPoseLib.anatomy.frame import heart_frame
from FocusPoseLib.anatomy.lv_wall import RAY_LEVELS, Wall
from FocusPoseLib.anatomy.surface_model import SHAPE, STEP_MM, Surface, SurfaceModel, neighbours
from FocusPoseLib.geometry.pose import Pose, unit

INSERTIONS = ("rv_insertion_anterior", "rv_insertion_inferior")
AREA_STEP_MM = 2.0
LEAST_INCIDENCE = 0.3  # the cosine below which a ray only grazes the wall, and its end could be anywhere
Sloped = tuple[float, np.ndarray]  # a value, and its slope by each weight


def four_chamber_points(frame: Pose) -> np.ndarray:
    """(across, along, 3) over the RV, in the plane through the apex and the middles of both inflow valves."""
    return frame.apply(np.moveaxis(np.mgrid[-100:20:AREA_STEP_MM, 0:1, -70:80:AREA_STEP_MM][:, :, 0], 0, -1))


def area_mm2(distances: np.ndarray) -> np.ndarray:
    """From those at `four_chamber_points`."""
    return share_inside(distances[..., :-1], distances[..., 1:]).sum(axis=(-2, -1)) * AREA_STEP_MM**2


class BeatingHeart:
    def __init__(self, model: SurfaceModel, weights: np.ndarray):
        """`weights` are (phase, weight), and the first phase is end-diastole."""
        self._model, self._weights = model, weights
        self._volumes: dict[Surface, np.ndarray] = {}

    @cached_property
    def fields(self) -> list[np.ndarray]:
        """(phase, x, y, z) for each Surface."""
        changes = self._weights.astype(np.float32) @ self._model.modes.T
        parts = (each.reshape(len(Surface), *SHAPE)[: Surface.AORTA] for each in (self._model.mean, self._model.rows))
        return [mean + changes.take(rows, axis=1) for mean, rows in zip(*parts, strict=True)]

    def curve(self, name: str) -> np.ndarray:
        """(phase, point, 3) of a landmark curve."""
        curve = self._model.landmarks.curves[name]
        return curve.mean + np.moveaxis(curve.modes @ self._weights.T, -1, 0)

    def _centre(self, name: str) -> np.ndarray:
        return self.curve(name).mean(axis=1)

    def _slopes_at(self, points: np.ndarray, surface: Surface, factors: np.ndarray) -> np.ndarray:
        """Of the sum of the distances at those points, each times its factor."""
        entries, shares, _ = neighbours(points, surface)
        rows, place = np.unique(self._model.rows[entries.ravel()], return_inverse=True)
        return np.bincount(place, (shares * factors[:, None]).ravel()) @ self._model.modes[rows]

    def volumes_ml(self, surface: Surface) -> np.ndarray:
        if surface not in self._volumes:
            self._volumes[surface] = volumes_ml(self.fields[surface])
        return self._volumes[surface]

    def volume(self, surface: Surface, index: int) -> Sloped:
        border = on_border(self.fields[surface][index].ravel(), STEP_MM)
        rows = self._model.rows.reshape(len(Surface), -1)[surface, border > 0]
        slopes = -border[border > 0] @ self._model.modes[rows] * STEP_MM**3 / 1000
        return float(self.volumes_ml(surface)[index]), slopes

    def wall(self, indices: list[int] | slice) -> Wall:
        fields = [self.fields[surface][indices] for surface in (Surface.LV_INNER, Surface.LV_OUTER)]
        apex, base = self._centre("apex"), self._centre("mitral")
        insertions = np.array([self._centre(name)[0] for name in INSERTIONS]) - base[0]
        axis = unit(apex[0] - base[0])
        septum = unit(insertions - np.outer(insertions @ axis, axis)).sum(axis=0)
        return Wall.cast(
            lambda surface, points: distances_at(fields[surface], points), apex[indices], base[indices], septum
        )

    def length(self, edges: np.ndarray, index: int, vertices: np.ndarray, rays: np.ndarray) -> Sloped:
        """Of edges of the inner wall at one phase. A vertex moves with its ray's start, and along its ray."""
        spans = vertices[edges[0]] - vertices[edges[1]]
        lengths, by_vertex = np.linalg.norm(spans, axis=1), np.zeros(vertices.shape)
        for ends, sign in zip(edges, (1, -1), strict=True):
            np.add.at(by_vertex, ends, sign * spans / (lengths[:, None] + 1e-6))
        gradients = gradients_at(self.fields[Surface.LV_INNER][index, None], vertices[None])[1][0]
        by_distance = -(by_vertex * rays).sum(axis=1) / np.maximum((gradients * rays).sum(axis=1), LEAST_INCIDENCE)
        by_start = by_vertex + by_distance[:, None] * gradients
        apex, base = (self._model.landmarks.curves[name].modes.mean(axis=0) for name in ("apex", "mitral"))
        by_ends = RAY_LEVELS @ by_start @ apex + (1 - RAY_LEVELS) @ by_start @ base
        return float(lengths.sum()), self._slopes_at(vertices, Surface.LV_INNER, by_distance) + by_ends

    def rv_area(self, index: int) -> Sloped:
        """In the four-chamber plane of end-diastole."""
        points = four_chamber_points(heart_frame(*(self._centre(name)[0] for name in ("apex", "mitral", "tricuspid"))))
        distances = distances_at(self.fields[Surface.RV][index, None], points[None])[0]
        border = on_border(distances, AREA_STEP_MM)
        slopes = self._slopes_at(points[border > 0], Surface.RV, -border[border > 0] * AREA_STEP_MM**2)
        return float(area_mm2(distances)), slopes
