"""Whole exams through the shipped weights."""

import json
import shutil

import cv2
import numpy as np
import pytest
from estimation.changed_records import with_scale_source
from PIL import Image
from reading.made_files import write_video

from FocusPoseLib import FileOptions, InputError, Options, analyse
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.calibration import Calibration
from FocusPoseLib.evaluation.comparison import errors_against, mean_pose_errors
from FocusPoseLib.evaluation.trial import array_source
from FocusPoseLib.geometry.lines import crossing, distances_to
from FocusPoseLib.geometry.scoring import pose_errors
from FocusPoseLib.geometry.views import PAPER_VIEWS
from FocusPoseLib.networks.manifest import MANIFEST
from FocusPoseLib.pipeline import analyse_sources, by_the_paper, kept_models
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.resources import MODELS, SAMPLE_EXAM
from FocusPoseLib.simulation.export import record
from FocusPoseLib.storage.report import report


@pytest.fixture(scope="module")
def cases(stills, models):
    return [
        (analyse(folder, models=models), json.loads((folder / "truth.json").read_text()))
        for folder in sorted(stills.iterdir())
    ]


@pytest.fixture(scope="module")
def clips():
    return {view: np.stack(list(open_clip(SAMPLE_EXAM / f"{view}.dcm").frames())) for view in PAPER_VIEWS}


@pytest.fixture(scope="module")
def typed(sample):
    """As if its scales were typed, as a video's are. The fit lets those be a little out."""
    return with_scale_source(sample, "user")


def median(errors):
    return np.median([error for exam in errors for error in exam.values()], axis=0)


def moved(result, reference):
    centres = {view: record.centre_mm for view, record in reference.views.items()}
    return median([pose_errors(result.placement.solution.poses, reference.placement.solution.poses, centres)])


def with_image(result, models, view, image, spacing):
    images = {name: (seen.image, seen.grid.spacing) for name, seen in result.views.items()} | {view: (image, spacing)}
    sources = {name: array_source(pixels, name, FileOptions(name, step)) for name, (pixels, step) in images.items()}
    return analyse_sources("changed", sources, models=models)


def test_poses_are_within_the_papers_errors_and_well_below_the_mean_poses(cases):
    found = median(errors_against(*case) for case in cases)
    assert (found < (14.8, 10.5)).all()
    assert (found < 0.7 * median(mean_pose_errors(*case) for case in cases)).all()


def test_hardly_any_pose_is_outside_its_bound_and_none_is_far_outside(cases):
    """A median would hide a view that is placed quite wrongly."""
    over_bound = np.array(
        [
            np.divide(error, result.placement.bounds[view])
            for result, truth in cases
            for view, error in errors_against(result, truth).items()
        ]
    )
    assert len(over_bound) == 24 and (over_bound <= 1).mean() >= 0.8 and over_bound.max() < 2.5


def test_the_papers_network_finds_lines_better_than_the_mean_pose(cases, models):
    found, usual = [], []
    for result, truth in cases:
        paper = by_the_paper(result, models)
        assert len(paper.lines) == 20
        assert all(paper.placement.is_placed(view) for view in PAPER_VIEWS)
        for entry in (entry for entry in truth["lines"] if entry["points"]):
            pair, grid = (entry["view"], entry["other"]), result.views[entry["view"]].grid
            true = grid.to_mm(entry["points"])
            found.append(distances_to(grid.to_mm(paper.lines[pair].points), true).mean())
            usual.append(distances_to(crossing(*(pose_prior()[view].pose for view in pair)), true).mean())
    assert np.median(found) < 0.8 * np.median(usual)


def test_the_papers_method_needs_all_five_views(stills, models):
    with pytest.raises(InputError, match="no A2C or PLAX or PSAX or SX"):
        analyse(stills / "exam0/A4C.dcm", method="triplets", models=models)


def test_the_sample_is_measured(sample, sample_truth):
    figures = sample.measurements.figures
    assert figures["edv_ml"] == pytest.approx(sample_truth["edv_ml"], rel=0.12)
    assert figures["ef_percent"] == pytest.approx(sample_truth["ef_percent"], abs=7)
    assert figures["lvidd_mm"] == pytest.approx(sample_truth["lvidd_mm"], rel=0.06)
    assert figures["lvids_mm"] == pytest.approx(sample_truth["lvids_mm"], rel=0.1)
    curve = sample.measurements.volume_curve["volume_ml"]
    assert (curve[0], min(curve)) == pytest.approx((figures["edv_ml"], figures["esv_ml"]), rel=0.05)


def test_views_are_recognised_without_their_names(stills, models, tmp_path):
    for number, view in enumerate(PAPER_VIEWS):
        shutil.copy(stills / f"exam1/{view}.dcm", tmp_path / f"IM_{number}")
    (tmp_path / "IM_9").write_bytes((tmp_path / "IM_0").read_bytes()[:900])
    result = analyse(tmp_path, models=models)
    assert [record.file for record in result.views.values()] == [f"IM_{number}" for number in range(5)]
    assert any("IM_9" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("change", "scale", "flip"),
    [
        (lambda frames: frames[:, :, ::-1], 1, "lr"),
        (lambda frames: frames[:, ::-1], 1, "ud"),
        (lambda frames: np.pad(frames, ((0, 0), (70, 10), (20, 130))), 1, None),
        (lambda frames: np.stack([cv2.resize(each, None, None, 0.5, 0.5, cv2.INTER_AREA) for each in frames]), 2, None),
    ],
    ids=["mirrored", "apex down", "padded", "half size"],
)
def test_the_way_an_exam_is_saved_does_not_move_its_poses(typed, clips, models, tmp_path, change, scale, flip):
    options = {}
    for view, frames in clips.items():
        times_ms = typed.views[view].times_ms.round().astype(int).tolist()
        write_video(tmp_path / f"{view}.mp4", np.ascontiguousarray(change(frames)), times_ms=times_ms)
        spacing = tuple(scale * step for step in typed.views[view].grid.spacing)
        options[f"{view}.mp4"] = FileOptions(spacing_mm=spacing, flip=flip)
    assert (moved(analyse(tmp_path, Options(options), models=models), typed) < 2).all()


def test_typing_the_files_own_scales_hardly_moves_the_poses(typed, sample):
    assert (moved(typed, sample) < 2).all()


def test_an_uncalibrated_exam_is_placed_and_gives_no_millimetres(sample, clips, models):
    result = analyse_sources("video", {view: array_source(clip, view) for view, clip in clips.items()}, models=models)
    written = report(result)

    def lengths(value, key=""):
        if isinstance(value, dict):
            return [found for name, item in value.items() for found in lengths(item, name)]
        if key.endswith(("_mm", "_ml", "_g")):
            return [] if value is None else [key]
        return [found for item in value for found in lengths(item)] if isinstance(value, list) else []

    assert all(isinstance(reason, str) for reason in written.pop("withheld").values())
    del written["reference_ranges"]  # of other people's hearts
    assert lengths(written) == []
    assert "edv_ml" in lengths(report(sample)["measurements"])
    assert {view["scale_source"] for view in written["views"].values()} == {"estimated"}
    assert written["measurements"]["ef_percent"] == pytest.approx(sample.measurements.figures["ef_percent"], abs=8)
    assert moved(result, sample)[0] < 8


def test_one_still_gives_contours_but_no_pose_and_no_ef(stills, models):
    result = analyse(stills / "exam0/A4C.dcm", models=models)
    true, found = np.array(Image.open(stills / "exam0/A4C_gt.png")) == 1, result.views["A4C"].contours["ed"] == 1
    assert 2 * (true & found).sum() / (true.sum() + found.sum()) > 0.85
    assert report(result)["views"]["A4C"]["ijk_to_ras"] is None
    assert result.measurements.figures["ef_percent"] is None


@pytest.mark.parametrize("fault", ["wrong label", "no heart", "another heart"])
def test_a_view_that_does_not_fit_is_flagged_and_drags_no_other(sample, cohort, models, fault):
    own = sample.views["PLAX"]
    if fault == "wrong label":
        image, spacing = sample.views["A2C"].image, sample.views["A2C"].grid.spacing
    elif fault == "no heart":
        nothing = record(next(cohort.exams(1, 3, ["no heart"])).views["no heart"])
        image, spacing = nothing.frames[0], nothing.grid.spacing
    else:
        image, spacing = own.image, tuple(0.65 * step for step in own.grid.spacing)
    result = with_image(sample, models, "PLAX", image, spacing)
    assert result.placement.misfits == ["PLAX"]
    assert result.placement.verdict == "poor"
    assert result.measurements.figures["lvidd_mm"] is None
    others = {
        view: array_source(seen.image, view, FileOptions(view, seen.grid.spacing))
        for view, seen in sample.views.items()
        if view != "PLAX"
    }
    assert (moved(result, analyse_sources("without", others, models=models)) < 1).all()


def test_a_cine_is_chosen_before_a_still_of_it(sample, clips, models):
    sources = {
        "still": array_source(clips["PSAX"][0], "still"),
        "cine": array_source(clips["PSAX"], "cine", FileOptions(spacing_mm=sample.views["PSAX"].grid.spacing)),
    }
    result = analyse_sources("twice", sources, models=models)
    assert result.passed_over == {"still": "it is a copy of cine"}


def test_a_model_folder_is_loaded_again_once_it_is_calibrated(tmp_path):
    shutil.copy(MODELS / MANIFEST, tmp_path)
    assert kept_models(tmp_path) is kept_models(tmp_path) and kept_models(tmp_path).calibration == Calibration()
    Calibration(most_chi_square=7).save(tmp_path)
    assert kept_models(tmp_path).calibration.most_chi_square == 7
