from dataclasses import replace

import numpy as np
import pytest
import slicer
from exports.slicer_readers import ijk_to_ras, read_sequence

from FocusPoseLib import export_result
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.evaluation.tables import dice
from FocusPoseLib.exports import sequences
from FocusPoseLib.exports.frame_contours import resampled_labels
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid


def pixels(node):
    return slicer.util.arrayFromVolume(node)[0]


def test_slicer_opens_every_frames_contours_and_the_beat_in_the_clips_place(sample, tmp_path):
    exported = export_result(sample, tmp_path / "João", ["contours"])
    assert not exported.skipped and sorted(exported.files) == sorted((tmp_path / "João").iterdir())
    for clip, record in sample.views.items():
        contours = read_sequence(tmp_path / "João" / f"{clip}_contours.seq.nrrd")
        images = read_sequence(tmp_path / "João" / f"{clip}_beat.seq.nrrd")
        assert list(contours) == list(range(record.frame_count)) and list(images) == sorted(record.loop.frames)
        assert contours[0].IsA("vtkMRMLLabelMapVolumeNode") and not images[record.frame].IsA(
            "vtkMRMLLabelMapVolumeNode"
        )
        for node in (contours[record.frame_count - 1], images[record.systole]):
            assert ijk_to_ras(node) == pytest.approx(sample.placement.ijk_to_ras(clip), abs=1e-6)
        assert np.array_equal(pixels(images[record.systole]), record.loop.image_of(record.systole))
        assert np.array_equal(pixels(contours[record.systole]), sample.measurements.contours(clip, "es"))
        beside = pixels(contours[record.systole + 1]) == Contour.LV
        assert dice(beside, record.contours["es"] == Contour.LV) > 0.85


def test_a_corrected_frame_is_exported_as_corrected_and_a_rejected_clip_not_at_all(sample, tmp_path):
    painted = sample.views["A4C"].contours["ed"].copy()
    painted[100:104, 230:234] = Contour.AORTA
    export_result(sample.with_contours("A4C", "ed", painted).with_rejection("blurred", "SX"), tmp_path, "contours")
    contours = read_sequence(tmp_path / "A4C_contours.seq.nrrd")
    assert np.array_equal(pixels(contours[sample.views["A4C"].frame]), painted)
    assert not list(tmp_path.glob("SX*"))


def test_a_long_clip_is_written_in_parts_that_hold_every_frame_once(sample, tmp_path, monkeypatch):
    record = sample.views["A4C"]
    monkeypatch.setattr(sequences, "MAX_PART_BYTES", 8 * record.image.size)
    export_result(replace(sample, views={"A4C": record}, lines={}), tmp_path, "contours")
    parts = [read_sequence(path) for path in sorted(tmp_path.glob("A4C_contours_from_*"))]
    assert len(parts) == 3 and [frame for items in parts for frame in items] == list(range(record.frame_count))


def test_a_frame_that_was_not_traced_is_not_given_as_empty(sample, tmp_path):
    record = sample.views["A4C"]
    first = record.frame_contours.values * (np.arange(record.frame_count) < 15)[:, None, None]
    record = replace(record, frame_contours=OnGrid(first, record.frame_contours.grid))
    export_result(replace(sample, views={"A4C": record}), tmp_path, "contours")
    assert set(read_sequence(tmp_path / "A4C_contours.seq.nrrd")) == {*range(15), *record.key_frames}


@pytest.mark.parametrize("flip", ["none", "lr", "both"])
def test_resampled_labels_keep_their_place_and_are_smoother_than_the_nearest_pixels(flip):
    random = np.random.default_rng(len(flip))
    coarse = PixelGrid((64, 64), (2.0, 2.0), (31.5, 0.0))
    fine = PixelGrid((300, 260), (0.45, 0.4), (130 + random.normal(), 299.0 * (flip == "both")), flip)
    centre = random.uniform((-15, 50), (15, 70))

    def discs(grid):
        distance = np.linalg.norm(grid.all_mm() - centre, axis=-1)
        return np.select([distance < 20, distance < 30], [1, 6]).astype(np.uint8)

    smooth, nearest = resampled_labels(discs(coarse), coarse, fine), OnGrid(discs(coarse), coarse).at(fine.all_mm())
    assert set(np.unique(smooth)) == {0, 1, 6}
    assert (smooth != discs(fine)).mean() < 0.9 * (nearest != discs(fine)).mean() < 0.02
