"""Poses of freehand pairs of planes that are cut from real 3D echo: real images whose poses are known."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from tqdm import tqdm

from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.comparison import Errors
from FocusPoseLib.evaluation.poses import SUMMARY, summary
from FocusPoseLib.evaluation.tables import share, table
from FocusPoseLib.evaluation.trial import Trial, array_source, result_or_none
from FocusPoseLib.files import itk_name, replacing
from FocusPoseLib.geometry.coordinates import LPS_TO_RAS, PixelGrid
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.geometry.scoring import pose_errors
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.simulation.probe import ROCK_SD, TILT_SD, TURN_SD, X, Y, Z
from FocusPoseLib.storage.picture import ExamPictures

PAIRS = 60
PIXEL_MM, MARGIN_PX = 0.5, 4
# The volume, and the standard plane in planes.json of each view.
WINDOWS = (
    ("apical", {"A4C": "A4C", "A2C": "A2C"}),
    ("parasternal", {"PLAX": "PLAX", "PSAX": "PSAX"}),
    ("apical", {"A4C": "A4C", "A2C": "A2C"}),
    ("parasternal", {"PLAX": "PLAX", "PSAX": "PSAX_mitral"}),
)


@dataclass(frozen=True, eq=False)
class EchoVolume:
    """With the probe at the origin, and 0 where nothing was scanned."""

    voxels: np.ndarray  # (k, j, i)
    ijk_to_ras: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "EchoVolume":
        image, ijk_to_lps = sitk.ReadImage(itk_name(path)), np.eye(4)
        ijk_to_lps[:3] = np.column_stack(
            [np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()]
        )
        return cls(sitk.GetArrayFromImage(image), LPS_TO_RAS @ ijk_to_lps)

    @property
    def grid(self) -> PixelGrid:
        """Of a screen that has room for any cut."""
        ends = (self.ijk_to_ras @ np.array([[0, 0, 0, 1], [*self.voxels.shape[::-1], 1]]).T)[:3]
        half, depth = np.abs(ends[:2]).max() / PIXEL_MM, np.abs(ends[2]).max() / PIXEL_MM
        shape = (int(depth) + 2 * MARGIN_PX, 2 * int(half) + 1)
        return PixelGrid(shape, (PIXEL_MM, PIXEL_MM), (int(half), MARGIN_PX))

    def cut(self, pose: Pose) -> np.ndarray:
        """A scanner's fan is the same to either side of the beam, so the wider side is trimmed."""
        voxels = Pose.from_matrix(np.linalg.inv(self.ijk_to_ras)).apply(pose.apply(self.grid.all_mm()))
        image = ndimage.map_coordinates(self.voxels, np.moveaxis(voxels, -1, 0)[::-1], order=1)
        scanned = (np.cumsum(image > 0, axis=1) > 0) & (np.cumsum(image[:, ::-1] > 0, axis=1)[:, ::-1] > 0)
        return image * (scanned & scanned[:, ::-1])


def freehand(ijk_to_ras: np.ndarray, rng: np.random.Generator) -> Pose:
    """A novice's turn, tilt and rock about a standard plane. The probe cannot slide within one volume."""
    rock, turned, tilt = rng.normal(0, (ROCK_SD, TURN_SD, TILT_SD))
    standard = Pose.from_axes(np.zeros(3), *np.array(ijk_to_ras)[:3, :2].T)
    return standard @ Pose(turn(Y, turned) @ turn(X, tilt) @ turn(Z, rock), np.zeros(3))


def _placed(result: Result | None, grid: PixelGrid) -> dict[str, Pose]:
    views = [view for view in result.views if result.placement.is_placed(view)] if result else []
    return {view: grid.pose_of(result.placement.ijk_to_ras(view)) for view in views if result}


def real_volume_tables(trial: Trial) -> Iterator[str]:
    folder, rng = trial.folder("volumes"), np.random.default_rng(0)
    planes = json.loads((folder / "planes.json").read_bytes())
    volumes = {name: EchoVolume.read(folder / f"{name}.nii.gz") for name in planes}
    pairs: list[tuple[str, Errors, Errors, bool, bool, list[bool]]] = []
    windows = list(islice(cycle(WINDOWS), trial.count or PAIRS))
    for number, (name, standard) in enumerate(tqdm(windows, disable=None, leave=False), 1):
        volume, true = volumes[name], {view: freehand(planes[name][plane], rng) for view, plane in standard.items()}
        grid = volume.grid
        sources = {
            view: array_source(volume.cut(pose), view, FileOptions(view, grid.spacing)) for view, pose in true.items()
        }
        result, centres = result_or_none(sources, trial.models), dict.fromkeys(true, grid.to_mm(grid.centre_px))
        mean, found = {view: pose_prior()[view].pose for view in true}, _placed(result, grid)
        is_placed = found.keys() == true.keys()
        ours, baseline = (
            pose_errors(poses, true, centres, next(iter(true))) for poses in (found if is_placed else mean, mean)
        )
        (error,), bounds = ours.values(), [*result.placement.bounds.values()] if result and is_placed else [(0, 0)]
        held = np.less_equal(error, bounds[0]).tolist()
        pairs.append((name, ours, baseline, is_placed, bool(result and result.placement.misfits), held))
        if trial.sheets and result:
            with replacing(trial.sheets / f"{name}-{number}.png") as path:
                ExamPictures(result).overview().save(path, compress_level=1)
    rows = []
    for name in (*dict(windows), "both"):
        _, found_errors, baselines, placed, flagged, holds = zip(
            *(pair for pair in pairs if name in (pair[0], "both")), strict=True
        )
        rows.append(
            [
                name,
                "FocusPose",
                *summary(found_errors),
                share(placed),
                share(flagged),
                *map(share, zip(*holds, strict=True)),
            ]
        )
        rows.append([name, "Mean pose", *summary(baselines), *[""] * 4])
    yield table(
        f"Pose error of {len(pairs)} freehand pairs cut from two real 3D volumes: A2C from A4C, and PSAX from PLAX. "
        f"Each plane is turned by SD {TURN_SD:g}°, tilted by SD {TILT_SD:g}° and rocked by SD {ROCK_SD:g}°. Views and "
        "scale are given, and that scale is itself good to about 15%.",
        ["Volume", "Method", *SUMMARY, "Placed", "Flagged", "Within the 90% bound: °", "mm"],
        rows,
    )
