import dataclasses
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from storage.other_models import other_models

from FocusPoseLib import InputError, load_result, save_result
from FocusPoseLib.cli import main
from FocusPoseLib.estimation.result import ModelsChangedWarning
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.inference.records import Landmark, Review
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.resources import MODELS
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.codecs import RECORDS
from FocusPoseLib.storage.report import report
from FocusPoseLib.version import VERSION

PAIR = ("A4C", "A2C")


@pytest.fixture(scope="module")
def folder(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    save_result(sample.with_reviewed(by="A. Reader"), folder)
    return folder


def test_every_field_of_a_stored_type_is_in_the_schema():
    for kind, rows in RECORDS.items():
        fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
        assert sorted(attribute for _, attribute, _ in rows) == sorted(fields), kind


def test_a_result_says_what_made_it_and_who_reviewed_it(folder, capsys):
    written = json.loads((folder / "result.json").read_text())
    models = written["made_by"]["models"]
    assert models["joint"] == read_manifest(MODELS)["joint"]["sha256"]
    assert {"heart_surfaces", "pose_prior", "calibration"} < set(models)
    assert written["review"]["by"] == "A. Reader" and written["review"]["at"].endswith("+00:00")
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.split() == ["focuspose", written["made_by"]["version"]] == ["focuspose", VERSION]


def test_other_models_change_nothing_until_an_edit_or_a_request(sample, folder, tmp_path):
    written, systole = json.loads((folder / "result.json").read_text()), sample.measurements.surfaces(0.4)[0]
    assert load_result(folder).models_changed is None
    with other_models(tmp_path / "models"):
        result = load_result(folder)
        assert report(result) == written
        assert result.measurements.surfaces(0.4)[0] == pytest.approx(systole, abs=1e-4)
        assert "heart_surfaces has changed" in result.models_changed
        for unfitted in (result.with_reviewed(False), result.with_edits(rejected_figures={"mass_g": "thin wall"})):
            assert unpack(pack(unfitted)).saved.figures == result.saved.figures
        with pytest.warns(ModelsChangedWarning):
            edited = result.with_line_off(PAIR)
        assert report(unpack(pack(edited.refitted())))["automatic"] == written["automatic"]
        for changed in (edited, result.refitted()):
            new = report(unpack(pack(changed)))
            assert new["measurements"] != written["measurements"] == new["earlier"][0]["measurements"]
            assert new["earlier"][0]["review"] == written["review"] and not new["reviewed"]
            assert new["made_by"]["models"]["pose_prior"] != written["made_by"]["models"]["pose_prior"]


def test_under_the_same_models_a_refit_gives_the_saved_figures(folder):
    assert report(load_result(folder).refitted()) == json.loads((folder / "result.json").read_text())


def test_a_clip_keeps_its_own_grids_landmarks_and_contraction(sample):
    record = sample.views["A4C"]
    grid = PixelGrid((230, 250), (0.8, 0.8), (120.0, 3.0))
    regridded = replace(
        record,
        frame_contours=OnGrid(record.frame_contours.at(grid.all_mm()), grid),
        border_spreads_mm={at: OnGrid(each.at(grid.all_mm()), grid) for at, each in record.border_spreads_mm.items()},
        landmarks={"ed": {"apex": Landmark(np.array([240.25, 51.5]), np.array([[4.0, 1], [1, 9]]))}},
        contraction=np.linspace(0, 1, record.frame_count),
    )
    edits = {"review": Review("rejected", "too dark"), "rejected_clips": {"SX": "lung"}}
    result = replace(sample, views={**sample.views, "A4C": regridded})
    curve = result.measurements.volume_curve["volume_ml"]
    assert curve == pytest.approx(sample.measurements.volume_curve["volume_ml"], rel=0.02)
    stored = unpack(pack(result.with_edits(**edits), figures=False))
    assert stored.views["A4C"].frame_contours.grid == stored.views["A4C"].border_spreads_mm["es"].grid == grid
    assert np.array_equal(stored.views["A4C"].contraction, regridded.contraction)
    assert (stored.edits.review, stored.edits.rejected_clips) == tuple(edits.values())
    apex = {"point": [240.25, 51.5], "covariance": [[4, 1], [1, 9]]}
    assert report(stored)["views"]["A4C"]["landmarks"] == {"ed": {"apex": apex}}


def test_a_result_can_hold_two_clips_of_one_view(sample, tmp_path):
    clips = {"A4C": sample.views["A4C"], "A4C_2": sample.views["A4C"], "PSAX": sample.views["PSAX"]}
    save_result(replace(sample, views=clips), tmp_path)
    index = json.loads(zipfile.ZipFile(io.BytesIO((tmp_path / "evidence.zip").read_bytes())).read("index.json"))
    assert [clip["view"] for clip in index["result"]["clips"]] == ["A4C", "A4C", "PSAX"]
    result = load_result(tmp_path)
    assert report(result)["views"]["A4C_2"]["view"] == "A4C" and (tmp_path / "A4C_2.seg.nrrd").exists()
    assert result.placement.solution.poses["A4C"].degrees_to(result.placement.solution.poses["A4C_2"]) < 5


def test_frames_come_back_from_the_archive_pixel_for_pixel(sample):
    record = sample.views["A4C"]
    dark = replace(record, loop=replace(record.loop, images=np.zeros_like(record.loop.images)))
    result = replace(sample, views=sample.views | {"A4C": dark})
    for clip, stored in unpack(pack(result, figures=False)).views.items():
        assert stored.loop.images.dtype == np.uint8
        assert np.array_equal(stored.loop.images, result.views[clip].loop.images)


def test_a_damaged_or_newer_result_is_refused(sample):
    with pytest.raises(InputError, match="damaged"):
        unpack(pack(sample)[:-200])
    newer = io.BytesIO()
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr("index.json", '{"format": 99}')
    with pytest.raises(InputError, match="newer FocusPose"):
        unpack(newer.getvalue())
