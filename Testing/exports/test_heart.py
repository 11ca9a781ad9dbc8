"""The meshes, the 3D segmentation and the tables, and what holds for every export."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer
import vtk
from exports.slicer_readers import read_model, read_segmentation
from storage.written_files import rows
from vtk.util.numpy_support import vtk_to_numpy

from FocusPoseLib import SAMPLE_EXAM, InputError, export_result, load_result, save_result
from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, Contour
from FocusPoseLib.cli import main
from FocusPoseLib.estimation.figures import FIGURES
from FocusPoseLib.evaluation.tables import dice
from FocusPoseLib.exports import heart_labels
from FocusPoseLib.exports.kinds import DEFAULT_KINDS


@pytest.fixture(scope="module")
def saved(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results") / "=exam"
    save_result(replace(sample, name=folder.name), folder)
    return folder


@pytest.fixture(scope="module")
def exported(saved, tmp_path_factory):
    output = tmp_path_factory.mktemp("João")
    assert main(["export", str(saved.parent), "-o", str(output)]) == 0
    return output / saved.name


def millilitres(model):
    surface, properties = vtk.vtkGeometryFilter(), vtk.vtkMassProperties()
    surface.SetInputData(model.GetMesh())
    properties.SetInputConnection(surface.GetOutputPort())
    return properties.GetVolume() / 1000


def segment_at(segmentation, name, points):
    """Whether each RAS point is in that segment, and the segment's millilitres."""
    image, to_ijk = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    segmentation.GetBinaryLabelmapRepresentation(segmentation.GetSegmentation().GetSegmentIdBySegmentName(name), image)
    image.GetWorldToImageMatrix(to_ijk)
    mask = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1]).T > 0
    matrix = slicer.util.arrayFromVTKMatrix(to_ijk)
    cells = (points @ matrix[:3, :3].T + matrix[:3, 3]).round().astype(int) - image.GetExtent()[::2]
    cells = (cells + 1).clip(0, np.add(mask.shape, 1))
    return np.pad(mask, 1)[tuple(np.moveaxis(cells, -1, 0))], mask.sum() * np.prod(image.GetSpacing()) / 1000


def test_slicer_reads_the_meshes_in_their_place_with_the_reported_volumes(sample, exported):
    heart, listed = sample.measurements.whole_heart, rows(exported / "meshes/meshes.csv")
    assert {row["file"] for row in listed} == {path.name for path in (exported / "meshes").glob("*.vtu")}
    assert {row["surface"] for row in listed} == {"lv", "lv_wall", "la", "rv", "ra"}
    for surface, key, figure in (("lv", "ed", "edv_ml"), ("lv", "es", "esv_ml"), ("rv", "ed", "rv_edv_ml")):
        [row] = (row for row in listed if (row["surface"], row["key_phase"]) == (surface, key))
        model, index = read_model(exported / "meshes" / row["file"]), heart.systole if key == "es" else 0
        assert slicer.util.arrayFromModelPoints(model) == pytest.approx(heart.meshes[surface].vertices[index], abs=0.02)
        faces = vtk_to_numpy(model.GetMesh().GetCells().GetConnectivityArray())
        assert np.array_equal(faces, heart.meshes[surface].faces.ravel())
        assert millilitres(model) == pytest.approx(sample.figures[figure], rel=0.005)
    on_vertices = read_model(exported / "meshes/lv_03.vtu").GetMesh().GetPointData()
    assert np.array_equal(vtk_to_numpy(on_vertices.GetArray("segment")), heart.vertex_segments)


@pytest.mark.parametrize("phase", ["ed", "es"])
def test_slicer_reads_the_3d_segmentation_where_the_images_show_the_heart(sample, exported, phase):
    index = sample.measurements.whole_heart.systole if phase == "es" else 0
    enclosed = millilitres(read_model(exported / f"meshes/lv_{index:02}.vtu"))
    segmentation = read_segmentation(exported / f"heart_{phase}.seg.nrrd")
    for clip, label in (("A4C", Contour.LV), ("PLAX", Contour.LV), ("A4C", Contour.LA), ("A4C", Contour.RV)):
        pose, record = sample.placement.ijk_to_ras(clip), sample.views[clip]
        pixels = np.moveaxis(np.indices(record.grid.shape)[::-1], 0, -1) @ pose[:3, :2].T + pose[:3, 3]
        inside, volume = segment_at(segmentation, CONTOUR_STYLES[label][0], pixels)
        assert dice(inside & (record.image > 0), record.contours[phase] == label) > 0.75
        assert label != Contour.LV or volume == pytest.approx(enclosed, rel=0.005)


def test_the_tables_hold_the_figures_curves_segments_and_frames(sample, exported):
    heart, figures = sample.measurements.whole_heart, {row["figure"]: row for row in rows(exported / "figures.csv")}
    assert figures.keys() == FIGURES.keys() and figures["edv_ml"]["exam"] == "'=exam"
    edv = [float(figures["edv_ml"][column]) for column in ("value", "low", "high")]
    assert edv == pytest.approx(sample.intervals["edv_ml"], abs=1e-3)
    assert (figures["bsa_m2"]["value"], figures["bsa_m2"]["state"]) == ("", "withheld")
    curve = [row for row in rows(exported / "curves.csv") if row["curve"] == "lv_ml"]
    assert [float(row["value"]) for row in curve] == pytest.approx(heart.curves["lv_ml"], abs=1e-3)
    assert [float(row["phase"]) for row in curve] == pytest.approx(heart.phases)
    walls = [row for row in rows(exported / "segments.csv") if row["figure"] == "thickness_mm"]
    found = [float(row["value"] or "nan") for row in walls]
    assert found == pytest.approx(heart.segments["thickness_mm"], abs=1e-3, nan_ok=True)
    assert [(row["segment"], row["name"]) for row in walls[::16]] == [("1", "basal anterior"), ("17", "apex")]
    frames = [row for row in rows(exported / "frames.csv") if row["clip"] == "PLAX"]
    assert [float(row["lvid_mm"]) for row in frames] == pytest.approx(sample.measurements.lvid_curve, abs=1e-3)
    assert frames[sample.views["PLAX"].systole]["key_phase"] == "es" and float(frames[1]["time_s"]) == 0.043


def with_saved(result, **changes):
    return replace(result, saved=replace(result.saved, **changes))


def test_a_timed_beat_gives_seconds_and_one_with_no_esv_does_not_move(saved, tmp_path):
    result = load_result(saved)
    heart = replace(result.saved.whole_heart, times_s=0.8 * result.saved.whole_heart.phases)
    export_result(with_saved(result, whole_heart=heart), tmp_path, ["tables", "meshes"])
    for row in rows(tmp_path / "curves.csv") + rows(tmp_path / "meshes/meshes.csv"):
        assert float(row["time_s"]) == pytest.approx(0.8 * float(row["phase"]))
    unsure = with_saved(result, figures={**result.saved.figures, "esv_ml": None})
    names = {path.name for path in export_result(unsure, tmp_path / "unsure", ["meshes", "heart"]).files}
    assert names == {"heart_ed.seg.nrrd", "meshes.csv", *(f"{surface}_00.vtu" for surface in heart.meshes)}


@pytest.mark.parametrize("stored", ["format_1/output/cines", "format_2"])
def test_what_an_earlier_release_stored_is_exported_with_its_own_figures(stored, tmp_path):
    result = load_result(Path(__file__).parents[1] / "storage" / stored)
    assert not export_result(result, tmp_path).skipped
    assert millilitres(read_model(tmp_path / "meshes/lv_00.vtu")) == pytest.approx(result.figures["edv_ml"], rel=0.02)


def test_exporting_needs_neither_torch_nor_opencv(saved, tmp_path):
    program = (
        "import sys, without_packages; without_packages.block('torch', 'monai', 'cv2', 'matplotlib');"
        "from FocusPoseLib import SAMPLE_EXAM, export_result, load_result; from FocusPoseLib.exports import kinds;"
        "assert not export_result(load_result(sys.argv[1]), sys.argv[2], kinds.EXPORTS, SAMPLE_EXAM).skipped"
    )
    testing = Path(__file__).parents[1]
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (testing, testing.parent)))}
    subprocess.run([sys.executable, "-c", program, saved, tmp_path], env=os.environ | paths, check=True)


def test_the_default_exports_hold_no_identity(exported):
    source = pydicom.dcmread(SAMPLE_EXAM / "A4C.dcm")
    assert not list(exported.rglob("*.dcm"))
    for content in (path.read_bytes() for path in exported.rglob("*.*")):
        assert not any(str(tag).encode() in content for tag in (source.PatientName, source.StudyInstanceUID))


def test_an_uncalibrated_exam_gives_no_size(sample, tmp_path):
    views = {clip: replace(sample.views[clip], scale_source="estimated") for clip in ("A4C", "PLAX")}
    exported = export_result(replace(sample, views=views, lines={}), tmp_path)
    assert exported.skipped.keys() == {"meshes", "heart"} and "calibrated" in exported.skipped["heart"]
    assert all("not_to_scale" in path.name for path in exported.files if path.suffix != ".csv")
    values = [row for name in ("figures", "curves", "segments") for row in rows(tmp_path / f"{name}.csv")]
    assert {"%"} <= {row["unit"] for row in values if row["value"] or row.get("automatic")} <= {"%", "", "bpm"}
    assert not any(row["lvid_mm"] for row in rows(tmp_path / "frames.csv"))


def test_what_was_rejected_is_not_handed_on(saved, tmp_path):
    result = load_result(saved)
    rejected = export_result(result.with_rejection("dark"), tmp_path / "exam")
    assert not rejected.files and list(rejected.skipped) == list(DEFAULT_KINDS)
    export_result(result.with_rejection("=cut off", "la_volume_ml"), tmp_path, ["meshes", "heart", "tables"])
    assert not list(tmp_path.glob("meshes/la_*")) and "la_ml" not in {
        row["curve"] for row in rows(tmp_path / "curves.csv")
    }
    assert (
        not read_segmentation(tmp_path / "heart_ed.seg.nrrd").GetSegmentation().GetSegmentIdBySegmentName("Left atrium")
    )
    [row] = (row for row in rows(tmp_path / "figures.csv") if row["figure"] == "la_volume_ml")
    assert (row["value"], row["state"], row["reason"]) == ("", "rejected", "'=cut off")


def test_nothing_is_written_over_a_file_or_left_by_a_failure(saved, tmp_path, monkeypatch, capsys):
    own = tmp_path / saved.name / "segments.csv"
    own.parent.mkdir()
    own.write_text("mine")
    assert main(["export", str(saved), "-o", str(tmp_path)]) == 1
    assert "already holds segments.csv" in capsys.readouterr().err
    monkeypatch.setattr(heart_labels, "write_posed", lambda *_: open(tmp_path / "no/such/folder"))  # noqa: SIM115
    with pytest.raises(OSError):
        export_result(load_result(saved), own.parent, ["meshes", "heart"])
    with pytest.raises(InputError, match="'stl' is not an export"):
        export_result(load_result(saved), own.parent, ["stl"])
    assert list(own.parent.iterdir()) == [own] and own.read_text() == "mine"
