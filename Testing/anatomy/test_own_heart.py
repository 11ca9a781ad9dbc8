import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from heart_files import CHAMBERS, TOTAL_SEGMENTATOR, renumbered, write_map

from FocusPoseLib import SAMPLE_EXAM, analyse, load_result, run_cohort
from FocusPoseLib.anatomy.fields import volumes_ml
from FocusPoseLib.anatomy.heart import Heart
from FocusPoseLib.anatomy.mapped_heart import own_heart
from FocusPoseLib.anatomy.own_heart import STEPS_PER_MM
from FocusPoseLib.anatomy.surface_model import SHAPE, SHAPE_MODES, Surface
from FocusPoseLib.cli import main
from FocusPoseLib.errors import InputError
from FocusPoseLib.evaluation.own_heart import absolute_errors
from FocusPoseLib.storage.archive import pack, unpack
from FocusPoseLib.storage.folder import save_result

LV_ML = (CHAMBERS.labels == 1).sum() * abs(np.linalg.det(CHAMBERS.ijk_to_ras)) / 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two simulated exams of one heart, which is in TotalSegmentator's numbers."""
    folder = tmp_path_factory.mktemp("patient")
    heart = write_map(renumbered(CHAMBERS, TOTAL_SEGMENTATOR), folder / "chambers.nii.gz")
    assert main(["simulate", "--heart", str(heart), "-o", str(folder), "--count", "2", "--frames", "1"]) == 0
    return folder


@pytest.fixture(scope="module")
def outcomes(folder, tmp_path_factory):
    return run_cohort([folder], tmp_path_factory.mktemp("output"), heart=folder / "chambers.nii.gz")


def truth_of(outcome):
    return json.loads((outcome.exam.root / "truth.json").read_bytes())


def test_a_simulated_heart_is_as_large_as_its_map_unless_disease_is_asked_for(folder, tmp_path):
    volumes = [json.loads(path.read_bytes())["edv_ml"] for path in folder.glob("*/truth.json")]
    assert volumes == pytest.approx([LV_ML] * 2, rel=0.025)
    main(["simulate", "--heart", str(folder / "chambers.nii.gz"), "--disease", "-o", str(tmp_path), "--frames", "1"])
    assert json.loads(next(tmp_path.glob("*/truth.json")).read_bytes())["edv_ml"] != pytest.approx(LV_ML, rel=0.025)


def test_views_are_placed_in_the_maps_frame(outcomes):
    assert [outcome.error for outcome in outcomes] == [None, None]
    errors = [
        error
        for outcome in outcomes
        for error in absolute_errors(load_result(outcome.folder), truth_of(outcome)).values()
    ]
    assert len(errors) >= 10 and (np.median(errors, axis=0) < (5, 3)).all()
    assert json.loads((outcomes[0].folder / "result.json").read_bytes())["frame"] == "heart_map"


def test_the_heart_is_stored_small_and_outlasts_edits(outcomes):
    stored = load_result(outcomes[0].folder)
    assert len(pack(stored)) - len(pack(replace(stored, heart=None))) < 300_000
    assert volumes_ml(stored.heart.model.mean.reshape(-1, *SHAPE))[Surface.LV_INNER] == pytest.approx(LV_ML, rel=0.005)
    pair = ("A4C", "PSAX")
    line, place = stored.placement.line(pair).crossing, stored.placement.ijk_to_ras("A4C")
    for edited, millimetres in (
        (stored.refitted(), 0.01),
        (stored.previewing_line(pair, line), 1),
        (unpack(pack(stored.with_line(pair, line))), 1),
        (stored.with_rejection("poor", "SX"), 8),
    ):
        assert edited.placement.ijk_to_ras("A4C") == pytest.approx(place, abs=millimetres)


def test_one_view_is_placed_in_its_heart(outcomes, models):
    stored = load_result(outcomes[0].folder)
    alone = analyse(outcomes[0].exam.root / "PLAX.dcm", models=models, heart=stored.heart)
    assert alone.placement.is_placed("PLAX") and absolute_errors(alone, truth_of(outcomes[0]))["PLAX"][1] < 15


def test_a_run_is_resumed_only_with_the_same_heart(folder, outcomes, tmp_path):
    first, exam = outcomes[0].folder, outcomes[0].exam.root
    output = shutil.copytree(first.parent, tmp_path / "output")
    save_result(load_result(first).with_reviewed(), output / first.name)
    assert run_cohort([exam], output, heart=folder / "chambers.nii.gz")[0].error is None
    assert "is kept" in run_cohort([exam], output)[0].error
    assert load_result(output / first.name).heart.digest == load_result(first).heart.digest


def test_one_heart_is_not_given_to_several_patients(folder, tmp_path):
    with pytest.raises(InputError, match="A heart is one patient's"):
        run_cohort([folder, SAMPLE_EXAM], tmp_path / "output", heart=folder / "chambers.nii.gz")
    assert not (tmp_path / "output").exists()


def test_what_a_map_lacks_is_guessed_and_left_freer(outcomes):
    whole = load_result(outcomes[0].folder).heart.model
    pools = own_heart(Heart.from_label_map(renumbered(CHAMBERS, {label: label for label in (1, 3, 4, 5)})))
    assert pools.surfaces.keys() == {"lv_inner", "la", "rv", "ra"}
    for surface in (Surface.LV_OUTER, Surface.AORTA):
        entries = np.flatnonzero(np.abs(whole.mean) < 2)
        entries = entries[entries // (len(whole.mean) // len(Surface)) == surface]
        assert np.median(np.abs(pools.model.mean - whole.mean)[entries]) < 2.5
        loose, tight = (np.linalg.norm(each.modes[each.rows[entries], :SHAPE_MODES]) for each in (pools.model, whole))
        assert loose > 1.2 * tight


def test_a_heart_of_another_size_gives_no_figures_and_says_why(outcomes):
    stored = load_result(outcomes[0].folder)
    shrunk = {name: distances + 6 * STEPS_PER_MM for name, distances in stored.heart.surfaces.items()}
    other = replace(stored, heart=replace(stored.heart, surfaces=shrunk), saved=None)
    assert stored.figures["edv_ml"] == pytest.approx(LV_ML, rel=0.15)
    assert other.figures["edv_ml"] is None and other.placement.verdict == "poor"
    assert any("check that it is this patient's" in warning for warning in other.warnings)
