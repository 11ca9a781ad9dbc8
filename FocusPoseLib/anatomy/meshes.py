"""Closed meshes of chambers of any shape: one template, drawn onto the zero level of each phase."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

from FocusPoseLib.anatomy.fields import ellipsoids, gradients_at

VERTICES = 640  # about 4 mm apart on an atrium and 6 mm on the RV, like the model's grid
WRAPPING_STEPS, FOLLOWING_STEPS = 40, 5
WRAPPING_MM = 10.0
LONGEST_STEP_MM = 3.0


@cache
def sphere() -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread vertices, and faces that are wound outwards."""
    heights, turns = np.linspace(-1, 1, 2 * VERTICES + 1)[1::2], np.arange(VERTICES) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    vertices = np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])
    faces = ConvexHull(vertices).simplices
    return vertices, np.where(np.linalg.det(vertices[faces])[:, None] > 0, faces, faces[:, ::-1])


@cache
def _neighbours_mean() -> sparse.csr_matrix:
    faces = sphere()[1]
    linked = sparse.csr_matrix((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    return sparse.csr_matrix(linked / linked.sum(axis=1), dtype=np.float32)


def _towards_neighbours(values: np.ndarray) -> np.ndarray:
    """For values (mesh, vertex, 3)."""
    means = _neighbours_mean() @ values.transpose(1, 0, 2).reshape(VERTICES, -1)
    return means.reshape(VERTICES, -1, 3).transpose(1, 0, 2) - values


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Of meshes (mesh, vertex, 3)."""
    first, second, third = (vertices[:, corner] for corner in faces.T)
    areas = np.repeat(np.cross(second - first, third - first), 3, axis=1)
    sums = np.stack([[np.bincount(faces.ravel(), axis) for axis in mesh.T] for mesh in areas]).transpose(0, 2, 1)
    return sums / (np.linalg.norm(sums, axis=-1, keepdims=True) + 1e-9)


def enclosed_ml(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = (vertices[..., corner, :] for corner in faces.T)
    return (np.cross(first, second) * third).sum(axis=(-2, -1), dtype=float) / 6000


def enclosing(vertices: np.ndarray, faces: np.ndarray, volumes_ml: np.ndarray) -> np.ndarray:
    """Flat faces cut corners, which loses about 2%. These meshes are scaled to make that good."""
    centres = vertices.mean(axis=1, keepdims=True)
    shortfall = volumes_ml / np.maximum(enclosed_ml(vertices - centres, faces), 1e-3)
    return centres + (vertices - centres) * np.cbrt(shortfall.clip(0.9, 1.1))[:, None, None]


def _towards_level(fields: np.ndarray, vertices: np.ndarray, level_mm: float = 0.0) -> np.ndarray:
    distances, gradients = gradients_at(fields, vertices)
    squares = np.maximum(np.einsum("...i,...i->...", gradients, gradients), 0.5)
    return gradients * np.clip((level_mm - distances) / squares, -LONGEST_STEP_MM, LONGEST_STEP_MM)[..., None]


def wrap(fields: np.ndarray) -> np.ndarray:
    """(mesh, vertex, 3), spread evenly over each field's surface.

    It closes in from outside, where even the RV's thin crescent is round and the mesh cannot pass through it."""
    centres, stretches = ellipsoids(fields)
    vertices = centres[:, None] + sphere()[0] @ (stretches + 2 * WRAPPING_MM * np.eye(3))
    for level in np.linspace(2 * WRAPPING_MM, -WRAPPING_MM / 3, WRAPPING_STEPS).clip(0, WRAPPING_MM):
        vertices += _towards_neighbours(vertices)
        vertices += _towards_level(fields, vertices, level)
    return vertices


def follow(fields: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(phase, vertex, 3), from the first phase's mesh. It moves as the whole chamber does, then onto the surface."""
    centres, stretches = ellipsoids(fields)
    carried = (centres[:, None] + (start - centres[0]) @ np.linalg.solve(stretches[0], stretches)).astype(np.float32)
    shifts = np.zeros_like(carried)
    for _ in range(FOLLOWING_STEPS):
        shifts += _towards_neighbours(shifts)
        shifts += _towards_level(fields, carried + shifts)
    return carried + shifts
