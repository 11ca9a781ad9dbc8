"""Stacks of rotations as matrices (..., 3, 3) and as vectors (..., 3) in radians.

SciPy's Rotation costs more per call than a whole solver step, and fails where torch is blocked.
"""

import numpy as np


def cross_matrices(vectors: np.ndarray) -> np.ndarray:
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., 2, 1], matrices[..., 0, 2], matrices[..., 1, 0] = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    return matrices - matrices.swapaxes(-1, -2)


def rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    angles, cross = np.sqrt((vectors**2).sum(axis=-1) + 1e-30)[..., None, None], cross_matrices(vectors)
    return np.eye(3) + np.sin(angles) / angles * cross + 2 * (np.sin(angles / 2) / angles) ** 2 * cross @ cross


def _axes_and_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    skew = (matrices - matrices.swapaxes(-1, -2))[..., (2, 0, 1), (1, 2, 0)]
    lengths = np.sqrt((skew**2).sum(axis=-1) + 1e-60)
    return skew / lengths[..., None], np.arctan2(lengths, matrices.trace(axis1=-1, axis2=-2) - 1)


def rotation_angles(matrices: np.ndarray) -> np.ndarray:
    return _axes_and_angles(matrices)[1]


def rotation_vectors(matrices: np.ndarray) -> np.ndarray:
    """For turns of less than half a circle."""
    axes, angles = _axes_and_angles(matrices)
    return axes * angles[..., None]


def mean_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices.sum(axis=0))
    return left * (1, 1, np.linalg.det(left @ right)) @ right
