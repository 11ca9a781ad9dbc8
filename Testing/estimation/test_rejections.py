import json
from dataclasses import replace

import numpy as np
import pytest

from FocusPoseLib.errors import InputError
from FocusPoseLib.pipeline import by_the_paper
from FocusPoseLib.storage.folder import load_result, save_result
from FocusPoseLib.training.own_exams import OwnExam, find_own_exams

LINE = [(230.0, 60.0), (250.0, 250.0)]


def measured(result):
    return {name: value for name, value in result.figures.items() if value is not None}


@pytest.fixture(scope="module")
def corrected(sample):
    result = sample.with_line(("A4C", "PLAX"), LINE).with_calipers(0, sample.views["PLAX"].calipers[0])
    return result.with_contours("A4C", "ed", sample.views["A4C"].contours["ed"])


@pytest.mark.parametrize("view", ["A4C", "PLAX"])
def test_a_rejected_view_counts_as_little_as_one_that_was_never_there(corrected, view, tmp_path):
    views = {name: record for name, record in corrected.views.items() if name != view}
    absent = replace(corrected, views=views, edits=corrected.edits.in_clips(views))
    save_result(corrected, tmp_path)
    rejected = load_result(tmp_path).with_rejection("off axis", view)
    save_result(rejected, tmp_path)
    for result in (rejected, load_result(tmp_path)):
        assert measured(result) == pytest.approx(measured(absent), rel=1e-3) and measured(result) != measured(corrected)
        assert result.placement.doubt == pytest.approx(absent.placement.doubt, rel=1e-3)
        assert result.placement.pairs_by_doubt == absent.placement.pairs_by_doubt
        np.testing.assert_allclose(result.placement.ijk_to_ras("SX"), absent.placement.ijk_to_ras("SX"), atol=0.01)
        assert measured(result.without_rejection(view)) == pytest.approx(measured(corrected), rel=1e-3)
    report = json.loads((tmp_path / "result.json").read_bytes())
    assert report["rejected_views"] == {view: "off axis"} and report["views"][view]["ijk_to_ras"] is None
    assert not (tmp_path / f"{view}.nrrd").exists()


def test_the_papers_method_goes_on_without_a_rejected_view(sample, models):
    result = by_the_paper(sample, models).with_rejection("lung", "PSAX")
    assert result.placement.is_placed("SX") and np.isfinite(result.placement.ijk_to_ras("SX")).all()


def test_rejections_are_checked_and_outlast_a_new_analysis(sample):
    for reason, part in (("", None), ("x" * 201, None), ("why", "EF")):
        with pytest.raises(InputError):
            sample.with_rejection(reason, part)
    result = sample.with_rejection("two\nlines")
    for view in list(sample.views)[1:]:
        result = result.with_rejection("lung", view)
    with pytest.raises(InputError, match="only view"):
        result.with_rejection("lung", "A4C")
    with pytest.raises(InputError, match="restore"):
        result.with_line(("A4C", "SX"), LINE)
    again = sample.with_edits_of(result)[0]
    assert again.edits.review.reason == "two lines" and list(again.kept.views) == ["A4C"]
    assert not any(again.figures.values()) and again.without_rejection().figures["edv_ml"]


def test_training_sees_nothing_that_was_rejected(corrected, models, tmp_path):
    parts = {"view": "SX", "calipers": "lvidd_mm", "fit": "ef_percent", "simpson": "simpson_ef_percent"}
    save_result(corrected.with_reviewed(), tmp_path / "whole")
    accepted = load_result(tmp_path / "whole")
    save_result(accepted.with_rejection("lung"), tmp_path / "exam")
    for name, part in parts.items():
        save_result(accepted.with_rejection("wrong", part), tmp_path / name)
    assert {exam.patient.name for exam in find_own_exams(tmp_path)} == {"whole", *parts}

    def truth(name):
        result, poses = OwnExam(tmp_path / name, name).read(models)
        traced = {view for view in result.views if result.measurements.contours(view, "ed") is not None}
        return set(poses), traced, bool(result.edits.calipers)

    every = set(corrected.views)
    assert truth("view") == (every - {"SX"}, every - {"SX"}, True)
    assert truth("calipers") == (every, every, False)
    assert truth("fit") == (every, set(), True)
    assert truth("simpson") == (every, every - {"A4C", "A2C"}, True)
