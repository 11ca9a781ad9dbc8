import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from FocusPoseLib import SAMPLE_EXAM, analyse, load_result, save_result
from FocusPoseLib.storage.report import report

PAIR = ("PLAX", "PSAX")


@pytest.fixture(scope="module")
def edited(sample):
    line, frame = sample.placement.line(PAIR).crossing + np.array([12, 0]), sample.views["PLAX"].frame
    return (
        sample.with_line(PAIR, line)
        .with_line_off(("A4C", "SX"))
        .with_contours("A4C", "es", sample.views["A4C"].contours["ed"])
        .with_calipers(frame, [(200, 100), (200, 120), (200, 220), (200, 240)])
    )


def test_a_saved_result_opens_whole(edited, tmp_path):
    save_result(edited, tmp_path)
    assert report(load_result(tmp_path)) == report(edited) == json.loads((tmp_path / "result.json").read_text())


def test_posed_files_land_where_result_json_says(sample, tmp_path):
    save_result(sample, tmp_path)
    for view, entry in report(sample)["views"].items():
        for ending in (".nrrd", ".seg.nrrd", "_es.seg.nrrd"):
            image = sitk.ReadImage(tmp_path / f"{view}{ending}")
            assert image.GetSize() == (*sample.views[view].grid.shape[::-1], 1)
            in_ras = np.multiply(image.TransformIndexToPhysicalPoint((100, 200, 0)), (-1, -1, 1))
            assert in_ras == pytest.approx((np.array(entry["ijk_to_ras"]) @ (100, 200, 0, 1))[:3], abs=1e-3)


def test_a_result_is_solved_again_without_torch_or_its_files(stills, models, tmp_path):
    exam = shutil.copytree(stills / "exam0", tmp_path / "exam")
    save_result(analyse(exam, models=models), tmp_path / "out")
    shutil.rmtree(exam)
    program = f"""
import sys
from Testing.without_packages import block
block("torch", "monai", "cv2")
from FocusPoseLib import load_result, save_result
result = load_result(sys.argv[1])
save_result(result.with_line({PAIR}, result.placement.line({PAIR}).crossing + (15, 0)), sys.argv[1])
"""
    before = json.loads((tmp_path / "out/result.json").read_text())
    subprocess.run([sys.executable, "-c", program, tmp_path / "out"], check=True, cwd=Path(__file__).parents[2])
    after = json.loads((tmp_path / "out/result.json").read_text())
    (line,) = (line for line in after["lines"] if line["set_by_user"])
    assert line["residual_mm"] < 0.5
    assert after["views"]["PSAX"]["ijk_to_ras"] != before["views"]["PSAX"]["ijk_to_ras"]


def test_corrected_calipers_decide_the_figures(edited):
    assert edited.measurements.figures["lvidd_mm"] == pytest.approx(100 * edited.views["PLAX"].grid.spacing[1])


def test_edits_carry_over_to_a_new_run_and_lost_ones_are_named(sample, edited, models):
    again, lost = sample.with_edits_of(edited)
    assert (report(again), lost) == (report(edited), [])
    _, lost = analyse(SAMPLE_EXAM / "PLAX.dcm", models=models).with_edits_of(edited)
    assert lost == ["the line of PSAX in PLAX", "the line of SX in A4C", "the ES contours of A4C"]


def test_a_save_removes_the_files_of_clips_that_are_gone_and_no_others(tmp_path):
    gone, users = ("PSAX_3.nrrd", "SX_es.seg.nrrd", "page_PSAX_3_beat.jpg"), ("A4C.jpg", "PSAX_mine.nrrd", "page_1.jpg")
    for name in (*gone, *users):
        (tmp_path / name).touch()
    save_result(load_result(Path(__file__).with_name("format_2")), tmp_path)
    assert [name for name in (*gone, *users) if (tmp_path / name).exists()] == list(users)
