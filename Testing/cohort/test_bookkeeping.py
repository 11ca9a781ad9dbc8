"""Running again after something changed: each exam keeps one row, its own figures, and all of a person's work."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from storage.other_models import other_models
from storage.written_files import leaks, summary

from FocusPoseLib import FileOptions, InputError, Options, analyse, load_result, run_cohort, save_result
from FocusPoseLib.cli import main
from FocusPoseLib.cohort import task
from FocusPoseLib.cohort.review import ResultFolder
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.resources import SAMPLE_EXAM

FORMAT_1 = Path(__file__).parents[1] / "storage/format_1"
PAIR, LINE = ("A4C", "PLAX"), [(240, 50), (230, 250)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def copy_views(source, folder, views=("A4C", "PLAX")):
    folder.mkdir(parents=True, exist_ok=True)
    for view in views:
        shutil.copy(source / f"{view}.dcm", folder)
    return folder


def correct(folder):
    save_result(load_result(folder).with_line(PAIR, LINE), folder)


@pytest.fixture
def exam(stills, tmp_path):
    return copy_views(stills / "exam0", tmp_path / "echo")


@pytest.fixture
def out(exam, tmp_path):
    run_cohort([exam], tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def no_analysis(monkeypatch):
    return lambda: monkeypatch.setattr(task, "_analyse", lambda *_: pytest.fail("It was analysed again"))


@pytest.mark.parametrize("ending", [".nhdr", ".mhd"])
@pytest.mark.parametrize("folders", [("p1", "p2"), ("incoming", "incoming")])
def test_patients_with_the_same_headers_get_their_own_results(stills, tmp_path, ending, folders):
    for index, folder in enumerate(folders):
        pixels = next(open_clip(stills / f"exam{index}/A4C.dcm").frames())
        (tmp_path / folder / "echo").mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(sitk.GetImageFromArray(pixels), tmp_path / folder / f"echo/A4C{ending}")
        for logo in ("logo.png", "blank.png"):
            Image.new("L", (64, 64)).save(tmp_path / folder / "echo" / logo)
        (outcome,) = run_cohort([tmp_path / folder / "echo"], tmp_path / "out")
        image = load_result(outcome.folder).views["A4C"].image
        assert (image == pixels)[image > 1].mean() > 0.99
    assert list(summary(tmp_path / "out")) == ["echo", "echo-2"]


def test_a_redacted_file_replaces_the_old_pictures(stills, tmp_path):
    pixels = next(open_clip(stills / "exam0/PLAX.dcm").frames())
    for name in ("before", "after"):
        (tmp_path / name / "echo").mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / name / "echo/PLAX.bmp")
        run_cohort([tmp_path / name / "echo"], tmp_path / "out")
        pixels[175:190, 200:280] = 0
    assert list(summary(tmp_path / "out")) == ["echo"]
    assert load_result(tmp_path / "out/echo").views["PLAX"].image[175:190, 200:280].max() <= 1


def test_a_replaced_clip_a_lost_ledger_and_a_renamed_folder_each_leave_one_row(stills, exam, out, no_analysis):
    retake, other = (pydicom.dcmread(stills / f"exam{index}/PLAX.dcm") for index in (0, 1))
    retake.PixelData = other.PixelData
    retake.save_as(exam / "PLAX.dcm")
    before = load_result(out / "echo").views["PLAX"].image
    run_cohort([exam], out)
    assert list(summary(out)) == ["echo"] and not np.array_equal(load_result(out / "echo").views["PLAX"].image, before)
    no_analysis()
    shutil.rmtree(out / ".focuspose")
    run_cohort([exam], out)
    assert list(summary(out)) == ["echo"]
    run_cohort([exam.rename(exam.with_name("visit"))], out)
    assert list(summary(out)) == ["visit"] and load_result(out / "visit").name == "visit"


@pytest.mark.parametrize("inside", ["study", "study/out", "study/echo", "study/echo/out"])
def test_an_output_inside_the_input_is_not_read_as_exams(stills, tmp_path, inside):
    copy_views(stills / "exam0", tmp_path / "study/echo")
    (first,) = run_cohort([tmp_path / "study"], tmp_path / inside)
    (first.folder / "result.json").write_text("{")
    (second,) = run_cohort([tmp_path / "study"], tmp_path / inside)
    assert second.exam.files == first.exam.files and list(summary(tmp_path / inside)) == [first.folder.name]


def test_damaged_files_are_made_again_with_the_corrections(exam, out, no_analysis):
    correct(out / "echo")
    whole = contents(out / "echo")
    no_analysis()
    for damage in (b"", b"[]", None):
        for name in ("result.json", "overview.png", "A4C.nrrd", "PLAX.seg.nrrd", "LV_inner_ed.ply"):
            (out / "echo" / name).write_bytes(whole[name][:-40] if damage is None else damage)
        assert main(["run", str(exam), "-o", str(out)]) == 0
        assert contents(out / "echo") == whole


def test_damage_in_an_earlier_runs_exam_does_not_stop_the_report(stills, out):
    edv = summary(out)["echo"]["edv_ml"]
    for name in ("result.json", "overview.png"):
        (out / "echo" / name).write_bytes(b'{"verdict": 3}')
    assert run_cohort([stills / "exam1/A4C.dcm"], out)[0].error is None
    assert summary(out)["echo"]["edv_ml"] == edv and (out / "report.html").read_text().count('class="clips"') == 2


def test_a_damaged_archive_is_made_again_unless_it_held_corrections(exam, out):
    def flip_a_byte():
        content = bytearray((out / "echo/evidence.zip").read_bytes())
        content[len(content) // 3] ^= 0xFF
        (out / "echo/evidence.zip").write_bytes(content)

    figures = load_result(out / "echo").measurements.figures
    flip_a_byte()
    assert run_cohort([exam], out)[0].error is None
    assert load_result(out / "echo").measurements.figures == pytest.approx(figures)
    correct(out / "echo")
    flip_a_byte()
    before = contents(out / "echo")
    assert "put back a copy" in run_cohort([exam], out)[0].error
    assert before.items() < contents(out / "echo").items() and summary(out)["echo"]["status"] == "failed"


def test_a_correction_saved_during_the_analysis_is_kept(exam, out):
    slicer = ResultFolder(out / "echo")
    pending = [slicer.load().with_line(PAIR, LINE)]

    def meanwhile(share, doing):
        if doing == "Tracing the heart" and pending:
            slicer.save(pending.pop())

    (outcome,) = run_cohort([exam], out, Options({"A4C.dcm": FileOptions(flip="none")}), progress=meanwhile)
    assert not pending and "is kept" in outcome.error and PAIR in load_result(out / "echo").edits.lines


def test_a_frame_chosen_in_slicer_is_kept_by_the_original_command(models, tmp_path, no_analysis):
    exam = copy_views(SAMPLE_EXAM, tmp_path / "echo", ["A4C"])
    slicer = ResultFolder(run_cohort([exam], tmp_path / "out")[0].folder)
    slicer.save(
        analyse(exam, Options({"A4C.dcm": FileOptions(frame=2)}), models=models).with_edits_of(slicer.load())[0]
    )
    no_analysis()
    assert run_cohort([exam], tmp_path / "out")[0].error is None
    with other_models(tmp_path / "models"):
        assert run_cohort([exam], tmp_path / "out")[0].error is None
    assert load_result(slicer.path).views["A4C"].frame == 2


def test_new_models_run_an_exam_again_and_keep_its_old_figures(exam, out, tmp_path):
    old = summary(out)["echo"]
    with other_models(tmp_path / "models"):
        run_cohort([exam], out)
    new, report = summary(out)["echo"], json.loads((out / "echo/result.json").read_text())
    assert new["models"] != old["models"] and new["edv_ml"] != old["edv_ml"]
    assert report["earlier"][0]["measurements"]["edv_ml"] == float(old["edv_ml"])


@pytest.mark.parametrize("numbered", [[], ["--number-exams"]])
def test_an_output_of_format_1_keeps_its_reviewed_exam_and_says_that_releases_are_mixed(tmp_path, capsys, numbered):
    out = shutil.copytree(FORMAT_1 / "output", tmp_path / "out")
    assert main(["run", str(FORMAT_1 / "exams"), "-o", str(out), *numbered]) == 0
    kept, new = summary(out).values()
    assert (kept["version"], kept["edv_ml"], kept["reviewed"]) == ("0.1.0", "147.21", "True")
    assert new["version"] != "0.1.0" and load_result(out / new["exam"]).earlier[0].figures["edv_ml"] == 148.48
    assert "2 different releases" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["summary.csv", "report.html"])
def test_a_users_own_table_or_page_is_not_overwritten(exam, tmp_path, name):
    (tmp_path / name).write_text("patient,weight\n")
    with pytest.raises(InputError, match=f"{name} that is not FocusPose's"):
        run_cohort([exam], tmp_path)
    assert (tmp_path / name).read_text() == "patient,weight\n"


def test_notes_typed_into_the_table_are_kept_beside_it(exam, out):
    noted = (out / "summary.csv").read_text().replace(",", ";") + "seen by the fellow\n"
    (out / "summary.csv").write_text(noted)
    for _ in range(2):
        run_cohort([exam], out)
    assert [path.read_text() for path in out.glob("summary-*")] == [noted] and list(summary(out)) == ["echo"]


def test_an_exam_may_be_named_like_the_page(exam, tmp_path):
    run_cohort([exam.rename(tmp_path / "report.html")], tmp_path / "out")
    assert "<img" in (tmp_path / "out/report.html").read_text()


def test_a_full_disk_stops_the_run_and_says_so(exam, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="disk is full"):
        patch.setattr(Image.Image, "save", full)
        run_cohort([exam], tmp_path / "out")
    assert run_cohort([exam], tmp_path / "out")[0].error is None and summary(tmp_path / "out")["echo"]["edv_ml"]


def test_numbering_a_used_folder_leaves_no_name_and_keeps_corrections(stills, tmp_path, capsys, no_analysis):
    for index, name in enumerate(("ZEBULON one", "ZEBULON two")):
        exam = copy_views(stills / f"exam{index}", tmp_path / "study" / name)
        (exam / "A4C.dcm").rename(exam / "ZEBULON A4C.dcm")
        (exam / "ZEBULON.mp4").write_bytes(b"broken")
    (tmp_path / "study/ZEBULON three").mkdir()
    (tmp_path / "study/ZEBULON three/ZEBULON.mp4").write_bytes(b"broken too")
    out = tmp_path / "out"
    run_cohort([tmp_path / "study"], out)
    correct(out / "ZEBULON one")
    no_analysis()
    for flags in (["--number-exams"], []):
        assert main(["run", str(tmp_path / "study/ZEBULON one"), "-o", str(out), *flags]) == 0
        assert list(summary(out)) == ["exam-0001", "exam-0002", "exam-0003"] and not leaks(out, b"ZEBULON")
    assert PAIR in load_result(out / "exam-0001").edits.lines and "ZEBULON two: ->" in capsys.readouterr().out
