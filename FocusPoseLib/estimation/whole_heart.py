"""The four chambers through one beat, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from FocusPoseLib.anatomy.beats import nearest_phase
from FocusPoseLib.anatomy.labels import Contour

# The meshes by name, each with its label in CONTOUR_STYLES. `lv_wall` is the LV's outer surface.
CHAMBERS = {"lv": Contour.LV, "lv_wall": Contour.LV_WALL, "la": Contour.LA, "rv": Contour.RV, "ra": Contour.RA}
STEPS_PER_MM = 32


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed surface. A vertex is the same place on the chamber in every phase."""

    vertices: np.ndarray  # (phase, vertex, 3) in RAS
    faces: np.ndarray  # (face, 3), wound outwards

    @classmethod
    def rounded(cls, vertices: np.ndarray, faces: np.ndarray) -> "Mesh":
        """To the steps in which it is stored, so that it opens exactly as it was."""
        return cls((np.round(vertices * STEPS_PER_MM) / STEPS_PER_MM).astype(np.float32), faces)


@dataclass(frozen=True, eq=False)
class WholeHeart:
    """Whatever the views do not show, or would need a scale that they lack, is absent from the mappings."""

    phases: np.ndarray  # rising from 0, which is end-diastole; just that one if no clip beats
    systole: int | None  # the index of end-systole among them
    cycle_s: float | None  # the length of the beat, where a clip has frame times
    times_s: np.ndarray | None  # of each phase, from end-diastole
    is_calibrated: bool  # if not, the meshes have a typical heart's size and not the patient's
    meshes: Mapping[str, Mesh]  # by the names of CHAMBERS; `lv` and `lv_wall` match vertex for vertex
    curves: Mapping[str, np.ndarray]  # (phase,), by the names of CURVES
    segments: Mapping[str, np.ndarray]  # (17,), by the names of SEGMENT_FIGURES; NaN where unseen
    seen: np.ndarray  # (17,) whether a trusted plane comes near, in the order of SEGMENT_NAMES
    vertex_segments: np.ndarray  # of each vertex of `lv` and `lv_wall`: 1 to 17, or 0 on the valves

    def lv_surfaces(self, phase: float) -> tuple[np.ndarray, np.ndarray]:
        """The inner and outer vertices at the nearest phase."""
        index = nearest_phase(self.phases, phase)
        return self.meshes["lv"].vertices[index].astype(float), self.meshes["lv_wall"].vertices[index].astype(float)

    def on_vertices(self, name: str) -> np.ndarray:
        """A figure of `segments` for each vertex of the LV, to colour it by; NaN where there is none."""
        return np.append(np.nan, self.segments[name])[self.vertex_segments]
