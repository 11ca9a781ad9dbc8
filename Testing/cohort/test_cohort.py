import shutil
import subprocess
import sys
import time

import pytest
from storage.written_files import rows, summary

from FocusPoseLib import FileOptions, Options, load_result, run_cohort, save_result
from FocusPoseLib.cli import main

RUN = [sys.executable, "-m", "FocusPoseLib", "run", "--workers", "1"]


@pytest.fixture(scope="module")
def study(stills, tmp_path_factory):
    root = shutil.copytree(stills, tmp_path_factory.mktemp("study") / "all")
    (root / "broken").mkdir()
    (root / "broken/a4c.mp4").write_bytes(b"not a video")
    return root


@pytest.fixture(scope="module")
def unbroken(study, tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken")
    assert main(["run", str(study), "-o", str(output), "--workers", "2"]) == 1
    return rows(output / "summary.csv")


def test_a_bad_exam_has_a_row_that_says_why_and_the_rest_go_on(unbroken):
    assert [row["status"] for row in unbroken] == ["failed", *["ok"] * 6]
    assert "a4c.mp4" in unbroken[0]["error"]


def test_a_killed_run_is_finished_by_two_processes_sharing_its_folder(study, unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "PASSIVE")  # or the two spin on each other's cores
    command = [*RUN, study, "-o", tmp_path]
    with subprocess.Popen(command) as killed:
        while killed.poll() is None and len(list(tmp_path.glob("*/evidence.zip"))) < 2:
            time.sleep(0.005)
        killed.kill()
    assert len(list(tmp_path.glob("*/result.json"))) < 6
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(2)]] == [1, 1]
    assert rows(tmp_path / "summary.csv") == unbroken
    assert not list(tmp_path.glob("*/.partial-*"))


def test_a_correction_is_never_overwritten(stills, tmp_path):
    (outcome,) = run_cohort([stills / "exam0"], tmp_path)
    save_result(load_result(outcome.folder).with_line(("A4C", "A2C"), [(240, 50), (230, 250)]), outcome.folder)
    corrected = (outcome.folder / "evidence.zip").read_bytes()
    assert run_cohort([stills / "exam0"], tmp_path)[0].error is None
    assert summary(tmp_path)["exam0"]["corrected"] == "True"
    assert "is kept" in run_cohort([stills / "exam0"], tmp_path, Options({"A4C.dcm": FileOptions(flip="lr")}))[0].error
    assert (outcome.folder / "evidence.zip").read_bytes() == corrected


def test_exams_of_one_name_keep_their_own_folders_across_runs(stills, tmp_path):
    exams = [shutil.copytree(stills / f"exam{site}", tmp_path / f"site{site}" / "echo") for site in range(2)]
    names = [run_cohort([exam], tmp_path / "out")[0].folder.name for exam in (*exams, exams[0])]
    assert names == ["echo", "echo-2", "echo"]


def test_names_stay_text_in_the_table_and_the_page(stills, tmp_path):
    exam = shutil.copytree(stills / "exam0", tmp_path / "=1+1 &lt; é")
    run_cohort([exam], tmp_path / "out")
    assert list(summary(tmp_path / "out")) == [f"'{exam.name}"]
    assert "=1+1 &amp;lt; é" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
