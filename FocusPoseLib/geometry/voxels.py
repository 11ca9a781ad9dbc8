"""Closed surfaces to voxels."""

import numpy as np

_OFF_THE_EDGES = np.array([np.pi, np.e, -1]) * 1e-6  # so that no ray passes exactly between two triangles


def enclosed_voxels(corners: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Whether each voxel's centre is inside triangles (face, 3, ijk) that are wound outwards and lie within `size`.
    Counts, along each column of the last axis, the faces that are entered less those that are left."""
    corners = corners + _OFF_THE_EDGES
    flat = corners[..., :2]
    low = np.ceil(flat.min(axis=1)).astype(int)
    spans = np.floor(flat.max(axis=1)).astype(int) - low + 1
    counts = spans.prod(axis=1)
    faces = np.repeat(np.arange(len(corners)), counts)
    within = np.arange(len(faces)) - (counts.cumsum() - counts)[faces]
    columns = low[faces] + np.stack(np.divmod(within, spans[faces, 1]), axis=1)
    following, last = (np.roll(flat[faces] - columns[:, None], -turn, axis=1) for turn in (1, 2))
    areas = following[..., 0] * last[..., 1] - following[..., 1] * last[..., 0]  # opposite each corner
    hit = (areas > 0).all(axis=1) | (areas < 0).all(axis=1)
    depths = (areas[hit] * corners[faces[hit], :, 2]).sum(axis=1) / areas[hit].sum(axis=1)
    crossings = np.zeros((*size[:2], size[2] + 1), np.int8)
    np.add.at(crossings, (*columns[hit].T, np.ceil(depths).astype(int)), np.where(areas[hit, 0] < 0, 1, -1))
    return crossings.cumsum(axis=2, dtype=np.int8)[..., :-1] > 0
