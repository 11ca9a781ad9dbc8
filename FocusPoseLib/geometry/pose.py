"""Rigid poses of image planes.

An image's own frame is in millimetres: x to the right of the screen, y down the beam, and z = x cross y.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two single vectors, for which NumPy's own takes twenty times as long."""
    (a, b, c), (x, y, z) = first.tolist(), second.tolist()
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def unit(vector: ArrayLike) -> np.ndarray:
    vector = np.asarray(vector, float)
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def cross_matrices(vectors: np.ndarray) -> np.ndarray:
    """(..., 3, 3): the matrices that take the cross product with `vectors`."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., 2, 1], matrices[..., 0, 2], matrices[..., 1, 0] = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    return matrices - matrices.swapaxes(-1, -2)


def turn(axis: ArrayLike, degrees: float) -> np.ndarray:
    """The rotation matrix for a right-handed turn about an axis."""
    return Rotation.from_rotvec(unit(axis) * degrees, degrees=True).as_matrix()


@dataclass(frozen=True)
class Pose:
    """Maps a local frame, usually an image's, into a shared one."""

    rotation: np.ndarray
    translation: np.ndarray

    @classmethod
    def identity(cls) -> Pose:
        return cls(np.eye(3), np.zeros(3))

    @classmethod
    def in_plane(cls, x: float, y: float, degrees: float) -> Pose:
        return cls(turn((0, 0, 1), degrees), np.array([x, y, 0.0]))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Pose:
        matrix = np.asarray(matrix, float)
        return cls(matrix[:3, :3], matrix[:3, 3])

    @classmethod
    def from_axes(cls, origin: ArrayLike, right: ArrayLike, down: ArrayLike) -> Pose:
        """`down` is kept exactly; `right` is made perpendicular to it."""
        y = unit(down)
        z = unit(_cross(np.asarray(right, float), y))
        return cls(np.column_stack([_cross(y, z), y, z]), np.asarray(origin, float))

    @classmethod
    def mean(cls, poses: list[Pose]) -> Pose:
        rotation = Rotation.from_matrix([pose.rotation for pose in poses]).mean().as_matrix()
        return cls(rotation, np.mean([pose.translation for pose in poses], axis=0))

    @property
    def matrix(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.translation
        return matrix

    @property
    def normal(self) -> np.ndarray:
        return self.rotation[:, 2]

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.rotation @ other.translation + self.translation)

    def apply(self, points: ArrayLike) -> np.ndarray:
        """Maps points (..., 3), or points of the image plane (..., 2)."""
        points = np.asarray(points)
        return points @ self.rotation[:, : points.shape[-1]].T + self.translation

    def degrees_to(self, other: Pose) -> float:
        return float(np.degrees(Rotation.from_matrix(self.rotation.T @ other.rotation).magnitude()))

    def offset_from(self, reference: Pose) -> np.ndarray:
        """The six numbers that pose covariances are about: how the shared frame, as the image sees it, has
        turned (radians) and how its origin has moved (millimetres), both along the image's axes."""
        turned = Rotation.from_matrix(self.rotation.T @ reference.rotation).as_rotvec()
        return np.concatenate([turned, self.inverse().translation - reference.inverse().translation])

    def offset_by(self, offset: np.ndarray) -> Pose:
        """The inverse of `offset_from`."""
        seen = self.inverse()
        turned = Rotation.from_rotvec(offset[:3]).as_matrix()
        return Pose(turned @ seen.rotation, seen.translation + offset[3:]).inverse()


@dataclass(frozen=True)
class PoseBelief:
    """A pose in the heart frame, with the 6 x 6 covariance of `Pose.offset_from` about it."""

    pose: Pose
    covariance: np.ndarray
