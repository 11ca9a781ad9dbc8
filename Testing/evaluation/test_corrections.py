import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.evaluation.border_points import border_point_tables
from FocusPoseLib.evaluation.mistraced import mistraced, rescues
from FocusPoseLib.evaluation.nudges import VERDICTS, largest_change, nudge_table, nudged
from FocusPoseLib.evaluation.poses import scored
from FocusPoseLib.evaluation.real_volumes import EchoVolume, real_volume_tables
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.training.camus import CamusFrame


def cells(table, start):
    return next(row for row in table.splitlines() if row.startswith(f"| {start}")).strip("| ").split(" | ")


def test_six_points_beat_the_automatic_contour_and_a_spline(sample, models):
    record, trial = sample.views["A4C"], Trial(models)
    expert = np.roll(record.contours["es"], 10, axis=1)
    frame = CamusFrame("patient", "A4C", "ED", record.image, expert, record.grid, True)
    trial.camus_stills = [(frame, record), (frame, None)]
    (table,) = border_point_tables(trial)
    automatic, spline, corrected = (
        cells(table, start) for start in ("None", "Evenly spaced | Baseline", "Evenly spaced | `with")
    )
    assert float(corrected[2]) > max(float(automatic[2]), float(spline[2]))
    assert 2 * float(corrected[2]) > 0.94 and corrected[4] == "0.000"  # the refused frame counts


def test_one_pixel_changes_no_figure_and_no_line_improves_the_verdict(sample):
    rng = np.random.default_rng(1)
    two_planes = replace(sample, views={view: sample.views[view] for view in ("A4C", "A2C")})
    for result in (sample, two_planes):
        for name, edited in nudged(result, rng):
            change, steps = (
                largest_change(result, edited)[0],
                [VERDICTS.index(each.placement.verdict) for each in (result, edited)],
            )
            if "one pixel" in name.lower():
                assert change < 0.5 and steps[0] == steps[1], name
            elif "lines" in name:
                assert steps[1] <= steps[0]
            else:
                assert change > 1
    assert cells(nudge_table([two_planes], "the sample", tries=1), "One pixel far")[3] == "100.0% (1/1)"


@pytest.mark.parametrize("clip", ["A2C", "SX"])
def test_a_mistraced_view_is_brought_back(sample, sample_truth, clip):
    record, wrong = sample.views[clip], mistraced(sample, clip)
    landmarks = {name: each.point for name, each in record.landmarks["ed"].items()}
    assert clip in wrong.placement.misfits and scored(wrong, sample_truth)[clip][0] > 25
    for name, rescued in rescues(wrong, clip, record.contours["ed"], landmarks, np.random.default_rng(0)).items():
        assert not rescued.placement.misfits, name
        assert scored(rescued, sample_truth)[clip][0] < 20, name
        shown, traced = (
            labels == Contour.LV for labels in (rescued.measurements.contours(clip, "ed"), record.contours["ed"])
        )
        assert (shown & traced).sum() > 0.8 * (shown | traced).sum(), name


def test_one_pixel_painted_on_a_rescued_view_changes_no_figure(sample):
    landmarks = {name: each.point for name, each in sample.views["A2C"].landmarks["ed"].items()}
    rescued = mistraced(sample, "A2C").with_landmarks("A2C", "ed", landmarks)
    painted = rescued.measurements.contours("A2C", "ed").copy()
    painted[5, 5] = Contour.LV
    touched = rescued.with_contours("A2C", "ed", painted)
    assert rescued.measurements.is_retraced("A2C") and largest_change(rescued, touched)[0] < 0.5
    assert not touched.with_contours("A2C", "ed", None).edits.painted_over


def test_planes_are_cut_from_a_volume_where_their_poses_say(sample, models, tmp_path):
    """The volume is the sample's A2C, spun about the beam, with a bright spot off to one side."""
    record, spot = sample.views["A2C"], np.array([30.0, 20.0, 90.0])
    points = np.moveaxis(np.mgrid[0:160:2, -100:101:2, -100:101:2][::-1], 0, -1)
    pixels = record.grid.to_pixels(np.stack([np.hypot(points[..., 0], points[..., 1]), points[..., 2]], axis=-1))
    columns, rows = np.moveaxis(pixels.round().astype(int).clip(0, np.subtract(record.grid.shape[::-1], 1)), -1, 0)
    voxels = np.where(np.linalg.norm(points - spot, axis=-1) < 3, 255, record.image[rows, columns].clip(0, 200))
    image = sitk.GetImageFromArray(voxels.astype(np.uint8))
    image.SetSpacing((2, 2, 2))
    image.SetOrigin((100, 100, 0))
    image.SetDirection(np.diag([-1.0, -1, 1]).ravel())
    (folder := tmp_path / "volumes").mkdir()
    sitk.WriteImage(image, folder / "apical.nii.gz")

    volume, through = EchoVolume.read(folder / "apical.nii.gz"), Pose.from_axes((0, 0, 0), (3, 2, 0), (0, 0, 1))
    cut = volume.cut(through)
    found = volume.grid.to_mm(np.argwhere(cut > 220).mean(axis=0)[::-1])
    assert through.apply(found) == pytest.approx(spot, abs=1)

    poses = {"A4C": through, "A2C": through @ Pose(turn((0, 1, 0), 60), np.zeros(3))}
    planes = {view: volume.grid.ijk_to_ras(pose).tolist() for view, pose in poses.items()}
    (folder / "planes.json").write_text(json.dumps({"apical": planes}))
    (table,) = real_volume_tables(Trial(models, tmp_path, count=1, sheets=tmp_path))
    assert cells(table, "apical | FocusPose")[6] == "100.0% (1/1)" and (tmp_path / "apical-1.png").exists()
    assert float(cells(table, "apical | Mean pose")[2]) > 0
