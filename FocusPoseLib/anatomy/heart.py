"""Turns any label map of a heart into smooth distance fields and landmarks in the heart frame."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy import ndimage

from FocusPoseLib.anatomy.frame import heart_frame
from FocusPoseLib.anatomy.labels import CHAMBER_NAMES, MapLabel
from FocusPoseLib.errors import InputError
from FocusPoseLib.files import itk_name
from FocusPoseLib.geometry.coordinates import LPS_TO_RAS
from FocusPoseLib.geometry.pose import Pose, unit

if TYPE_CHECKING:
    from SimpleITK import Image

# The box of the heart frame that fields cover, as (x, y, z) corners.
BOX_LOW = np.array([-114.0, -102.0, -78.0])
BOX_HIGH = np.array([78.0, 78.0, 132.0])
FIELD_STEP_MM = 1.5
MAX_VOXELS = 600**3
OPEN_VALVE_VOXELS = 100
GROWN_LV_WALL_MM = 8.5
GROWN_THIN_WALL_MM = 2.5


class Field(IntEnum):
    """Signed distances in millimetres, negative inside; a `_SIDE` is negative on that chamber's side."""

    LEFT_BLOOD = 0
    RIGHT_BLOOD = 1
    LV_OUTER = 2
    HULL = 3
    LV_SIDE = 4  # against the left atrium and aorta
    LA_SIDE = 5  # against the aorta
    RV_SIDE = 6  # against the right atrium and pulmonary artery
    RA_SIDE = 7  # against the pulmonary artery


@dataclass(frozen=True)
class Valve:
    centre: np.ndarray
    flow: np.ndarray  # unit vector, the way the blood goes
    radius: float


@dataclass(frozen=True)
class LabelMap:
    labels: np.ndarray  # indexed (k, j, i)
    ijk_to_ras: np.ndarray

    @classmethod
    def read(cls, path: Path) -> LabelMap:
        import SimpleITK as sitk  # late, so that packed hearts can be rendered without it

        reader = sitk.ImageFileReader()
        reader.SetFileName(itk_name(path))
        try:
            reader.ReadImageInformation()
            if reader.GetDimension() != 3 or np.prod(reader.GetSize(), dtype=float) > MAX_VOXELS:
                raise InputError(f"{path.name} is not a 3D label map of at most 600 x 600 x 600 voxels")
            image = reader.Execute()
        except RuntimeError as error:
            raise InputError(f"{path.name} cannot be read as a label map") from error
        return cls.of_image(image)

    @classmethod
    def of_image(cls, image: Image) -> LabelMap:
        import SimpleITK as sitk

        ijk_to_lps = np.eye(4)
        ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        ijk_to_lps[:3, 3] = image.GetOrigin()
        return cls(sitk.GetArrayFromImage(image).astype(np.uint8), LPS_TO_RAS @ ijk_to_lps)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.labels.tobytes() + (self.ijk_to_ras.round(3) + 0.0).tobytes()).hexdigest()[:32]

    def points(self, mask: np.ndarray) -> np.ndarray:
        return np.argwhere(mask)[:, ::-1] @ self.ijk_to_ras[:3, :3].T + self.ijk_to_ras[:3, 3]

    def on_field_grid(self, heart_to_ras: Pose) -> np.ndarray:
        grid_to_heart = np.diag([FIELD_STEP_MM] * 3 + [1.0])
        grid_to_heart[:3, 3] = BOX_LOW
        grid_to_ijk = np.linalg.inv(self.ijk_to_ras) @ heart_to_ras.matrix @ grid_to_heart
        shape = tuple(np.round((BOX_HIGH - BOX_LOW) / FIELD_STEP_MM).astype(int)[::-1] + 1)
        return ndimage.affine_transform(self.labels, grid_to_ijk[2::-1, 2::-1], grid_to_ijk[2::-1, 3], shape, order=0)


@dataclass(frozen=True)
class Heart:
    fields: np.ndarray  # (z, y, x, Field) over the box
    apex: np.ndarray
    mitral: Valve
    tricuspid: Valve
    aortic: Valve
    centres: dict[MapLabel, np.ndarray]  # of the four chambers
    to_ras: Pose
    source: LabelMap

    @property
    def valves(self) -> dict[str, Valve]:
        return {"mitral": self.mitral, "tricuspid": self.tricuspid, "aortic": self.aortic}

    @classmethod
    def from_label_map(cls, source: LabelMap) -> Heart:
        missing = [label.name for label in CHAMBER_NAMES if not (source.labels == label).any()]
        if missing:
            raise InputError(f"The label map has no {', '.join(missing)} (labels 1, 3, 4 and 5 are LV, RV, LA and RA)")
        label_map = LabelMap(_blood_pools(source.labels), source.ijk_to_ras)
        centres = {label: label_map.points(label_map.labels == label).mean(axis=0) for label in CHAMBER_NAMES}
        mitral = _valve_between(label_map, MapLabel.LA, MapLabel.LV)
        tricuspid = _valve_between(label_map, MapLabel.RA, MapLabel.RV)
        cavity = label_map.points(label_map.labels == MapLabel.LV)
        apex = find_apex(cavity, mitral.centre)
        to_ras = heart_frame(apex, mitral.centre, tricuspid.centre)
        to_heart = to_ras.inverse()

        def in_heart(valve: Valve) -> Valve:
            return Valve(to_heart.apply(valve.centre), to_heart.rotation @ valve.flow, valve.radius)

        labels = label_map.on_field_grid(to_ras)
        if (label_map.labels == MapLabel.AORTA).any():
            aortic = in_heart(_valve_between(label_map, MapLabel.LV, MapLabel.AORTA))
        else:
            aortic = _add_aorta(labels, in_heart(mitral))
        centres = {label: to_heart.apply(centre) for label, centre in centres.items()}
        valves = in_heart(mitral), in_heart(tricuspid), aortic
        return cls(_fields(labels), to_heart.apply(apex), *valves, centres, to_ras, source)


def surface_distances(fields: np.ndarray) -> np.ndarray:
    """From (Field, ...) to the signed distances (Surface, ...) of the surface model."""
    left, right, outer, _, *sides = fields
    lv, la, rv, ra = (side / 2 for side in sides)
    cavity, left_beyond = np.maximum(left, lv), np.maximum(left, -lv)
    right_parts = np.maximum(right, rv), np.maximum(np.maximum(right, -rv), ra)
    return np.stack(
        [cavity, np.minimum(outer, cavity), np.maximum(left_beyond, la), *right_parts, np.maximum(left_beyond, -la)]
    )


def find_apex(cavity: np.ndarray, mitral: np.ndarray) -> np.ndarray:
    """From the points (n, 3) of the LV's cavity."""
    reach = np.linalg.norm(cavity - mitral, axis=1)
    tip = cavity[reach > reach.max() - 8].mean(axis=0)
    return mitral + unit(tip - mitral) * reach.max()


def _blood_pools(labels: np.ndarray) -> np.ndarray:
    """Leaflets and papillary muscles are drawn by the simulator, so here they join the blood."""
    pools = {
        MapLabel.MITRAL: MapLabel.LA,
        MapLabel.TRICUSPID: MapLabel.RA,
        MapLabel.AORTIC: MapLabel.AORTA,
        MapLabel.PULMONARY: MapLabel.PULMONARY_ARTERY,
        MapLabel.PAPILLARY: MapLabel.LV,
    }
    table = np.arange(256, dtype=np.uint8)
    table[list(pools)] = list(pools.values())
    labels = table[labels]
    has_wall = (labels == MapLabel.LV_WALL).any()
    for ventricle, beyond in ((MapLabel.LV, MapLabel.LA), (MapLabel.LV, MapLabel.AORTA), (MapLabel.RV, MapLabel.RA)):
        contact = (ndimage.binary_dilation(labels == ventricle) & (labels == beyond)).sum()
        if not has_wall or contact < OPEN_VALVE_VOXELS:  # in CT's blood pools, a shut valve is a gap
            near_both = [ndimage.binary_dilation(labels == label, iterations=5) for label in (ventricle, beyond)]
            labels[(labels == 0) & near_both[0] & near_both[1]] = beyond
    return labels


def _valve_between(label_map: LabelMap, upstream: MapLabel, downstream: MapLabel) -> Valve:
    before, after = label_map.labels == upstream, label_map.labels == downstream
    touching = label_map.points(ndimage.binary_dilation(before, iterations=2) & after)
    if len(touching) < 20:
        first, second = (CHAMBER_NAMES.get(label, "aorta") for label in (upstream, downstream))
        raise InputError(f"The {first} does not reach the {second}; check their labels, or close the gap")
    centre = touching.mean(axis=0)
    spreads, axes = np.linalg.eigh(np.cov(touching.T))
    beyond = label_map.points(after)
    nearby = beyond[np.linalg.norm(beyond - centre, axis=1) < 25].mean(axis=0)
    flow = axes[:, 0] * np.sign(axes[:, 0] @ (nearby - centre))
    return Valve(centre - flow, flow, float(np.sqrt(2 * (spreads[1] + spreads[2]))))


def _add_aorta(labels: np.ndarray, mitral: Valve) -> Valve:
    """Bores a typical root into a map that has none."""
    valve = Valve(mitral.centre + np.array([-15.0, -21.0, 0.0]), unit([-0.3, -0.45, 0.85]), 12.0)
    offsets = np.moveaxis(np.indices(labels.shape)[::-1], 0, -1) * FIELD_STEP_MM + BOX_LOW - valve.centre
    along = offsets @ valve.flow
    across = np.sqrt(np.maximum((offsets**2).sum(axis=-1) - along**2, 0))
    labels[(across < valve.radius + 6) & (along > 0) & (along < 55)] = MapLabel.AORTIC_WALL
    labels[(across < valve.radius + 3) & (along > 0) & (along < 55)] = MapLabel.AORTA
    labels[(across < valve.radius) & (along <= 0) & (along > -18)] = MapLabel.LV
    return valve


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """In millimetres, of a mask on the field grid."""
    if not mask.any():
        return np.full(mask.shape, 100, np.float32)
    voxels = _voxels_to(mask & ~ndimage.minimum_filter(mask, 3, mode="nearest"))
    # That measures from the centres of the outermost voxels, corner neighbours included.
    return ndimage.gaussian_filter(np.where(mask, np.minimum(-voxels - 0.3, -0.5), voxels - 0.5), 0.8) * FIELD_STEP_MM


def _voxels_to(targets: np.ndarray) -> np.ndarray:
    """The exact distance transform, within slices and then across them: several times faster than SciPy's."""
    filled = np.flatnonzero(targets.any(axis=(1, 2)))
    within = [cv2.distanceTransform((~targets[z]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for z in filled]
    squares = np.rint(np.square(within)).astype(np.uint16)  # the grid's diagonal is under 256 voxels
    nearest = [
        (squares + ((filled - z) ** 2).astype(np.uint16)[:, None, None]).min(axis=0) for z in range(len(targets))
    ]
    return np.sqrt(nearest, dtype=np.float32)


def _closed(mask: np.ndarray, radius_mm: float) -> np.ndarray:
    return mask | (signed_distance(signed_distance(mask) < radius_mm) < -radius_mm)


def _fields(labels: np.ndarray) -> np.ndarray:
    has_walls = (labels == MapLabel.LV_WALL).any()
    cavity = labels == MapLabel.LV
    if not has_walls:  # blood pools from CT are hollowed by trabeculae, which count as cavity
        cavity = _closed(cavity, 9) & np.isin(labels, (0, MapLabel.LV))
    lv = signed_distance(cavity)
    rv, la, ra, aorta, artery = (
        signed_distance(labels == label) for label in range(MapLabel.RV, MapLabel.PULMONARY_ARTERY + 1)
    )
    left = cavity | np.isin(labels, (MapLabel.LA, MapLabel.AORTA))
    right = np.isin(labels, (MapLabel.RV, MapLabel.RA, MapLabel.PULMONARY_ARTERY))
    lv_side = lv - np.minimum(la, aorta)
    left_blood, right_blood = signed_distance(left), signed_distance(right)
    if has_walls:
        outer = cavity | (labels == MapLabel.LV_WALL)
    else:
        outer = (lv < GROWN_LV_WALL_MM) & (lv_side < 0) & (right_blood > 0)
    if (labels == MapLabel.RV_WALL).any():
        body = labels > 0
    else:
        # CT also shows the arch and the descending aorta, which lie outside the pericardium.
        near = np.minimum.reduce([lv, rv, la + 25, ra + 10]) < 35
        body = outer | (near & (np.minimum(left_blood, right_blood) < GROWN_THIN_WALL_MM))
    fields = {
        Field.LEFT_BLOOD: left_blood,
        Field.RIGHT_BLOOD: right_blood,
        Field.LV_OUTER: signed_distance(outer),
        Field.HULL: signed_distance(_closed(body, 10)),
        Field.LV_SIDE: lv_side,
        Field.LA_SIDE: la - aorta,
        Field.RV_SIDE: rv - np.minimum(ra, artery),
        Field.RA_SIDE: ra - artery,
    }
    return np.stack([fields[field] for field in Field], axis=-1).astype(np.float32)
