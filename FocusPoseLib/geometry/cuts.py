"""Where the plane z = 0 cuts curves and meshes that are in an image's frame."""

import numpy as np


def edge_cuts(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(n, 2), for those of the edges (edge, 3) that pass through it."""
    crosses = (starts[:, 2] > 0) != (ends[:, 2] > 0)
    starts, ends = starts[crosses], ends[crosses]
    return (starts + starts[:, 2:] / (starts[:, 2:] - ends[:, 2:]) * (ends - starts))[:, :2]


def mesh_cut(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(n, 2, 2): a piece of line for each triangle that passes through it."""
    return edge_cuts(vertices[faces.ravel()], vertices[np.roll(faces, -1, axis=1).ravel()]).reshape(-1, 2, 2)
