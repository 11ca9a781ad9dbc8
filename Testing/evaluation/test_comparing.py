import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from storage.written_files import rows

from FocusPoseLib import InputError, compare_outputs
from FocusPoseLib.cli import main
from FocusPoseLib.cohort.summary import write_summary
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.storage.archive import pack
from FocusPoseLib.storage.report import report


@pytest.fixture
def write(sample):
    """An exam's folder that reports these figures and no others."""
    reported = report(sample)

    def write(folder, figures, inputs=(), **changes):
        folder.mkdir(parents=True)
        (folder / "evidence.zip").write_bytes(pack(replace(Result(folder.name, {}), inputs=inputs), figures=False))
        measurements = dict.fromkeys(reported["measurements"]) | figures
        (folder / "result.json").write_text(json.dumps(reported | {"measurements": measurements} | changes))

    return write


def test_two_readers_are_compared_and_every_exam_without_a_figure_is_counted(write, tmp_path, capsys):
    one, two = tmp_path / "Ann $1", tmp_path / "Bo $\\x"
    for name, ef in {"a": 52, "b": 61, "=c": 33, "d": 45, "withheld": None, "only here": 70}.items():
        write(one / name, {"ef_percent": ef})
    write(one / "figure", {}, rejected_figures={"ef_percent": "foreshortened"})
    write(one / "exam", {}, review={"state": "rejected", "reason": "dark"})
    write(one / "failed", {})
    (one / "failed" / "error.json").write_text('{"error": "unreadable"}')
    theirs = {"a": 50, "b": 60, "=c": 30, "d": 43} | dict.fromkeys(("withheld", "figure", "exam", "failed"), 55)
    for name, ef in theirs.items():
        write(two / name, {"ef_percent": ef})
    command = ["compare", str(one), str(two), "-o", str(tmp_path / "out")]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "| EF (points) | 4 of 9 | 2.0 (0.7 to 3.3) | 0.4 to 3.6 | 2.0 | 0.99 (" in printed and "ICC(2,1)" in printed
    assert "| 1 withheld, 2 rejected, 1 failed | 1 absent |" in printed and "Only in Ann $1: only here" in printed
    [row] = rows(tmp_path / "out" / "agreement.csv")
    assert [row[name] for name in ("figure", "bias", "pairs", "first_rejected")] == ["ef_percent", "2.0", "4", "2"]
    pairs = {pair["first_exam"]: pair for pair in rows(tmp_path / "out" / "pairs.csv")}
    assert (pairs["'=c"]["first"], pairs["'=c"]["second"], pairs["exam"]["first_state"]) == ("33", "30", "rejected")
    with Image.open(tmp_path / "out" / "bland_altman_ef_percent.png") as plot:
        red, _, blue = np.moveaxis(np.asarray(plot.convert("RGB"), int), 2, 0)
    assert (blue - red > 50).any()  # the points
    assert main(command) == 1 and "already holds agreement.csv" in capsys.readouterr().err


def test_numbered_exams_are_paired_by_their_files_and_never_by_their_numbers(write, tmp_path):
    for number, (scans, ef) in enumerate([("x", 30), ("y", 50), ("z", 70)]):
        write(tmp_path / "old" / f"exam-000{number}", {"ef_percent": ef}, (scans,))
    for number, (scans, ef) in enumerate([("y", 51), ("x", 31), ("other", 20)]):
        write(tmp_path / "new" / f"exam-000{number}", {"ef_percent": ef}, (scans,))
    comparison = compare_outputs(tmp_path / "new", tmp_path / "old")
    assert comparison.agreements["ef_percent"].pairs.tolist() == [[51, 50], [31, 30]] and len(comparison.exams) == 4


def test_a_table_of_references_is_paired_by_name_as_a_spreadsheet_leaves_it(write, tmp_path):
    for name, edv in {"007": 110, "Case B": 95, "-c": 140}.items():
        write(tmp_path / "out" / name, {"edv_ml": edv, "ef_percent": 50})
    (tmp_path / "mri.csv").write_text("Exam;EDV (ml);Age\n7;100,5;60\ncase b;90;70\n-c;;80\nd;80;90\n")
    comparison = compare_outputs(tmp_path / "out", tmp_path / "mri.csv")
    assert list(comparison.agreements) == ["edv_ml"]
    assert comparison.agreements["edv_ml"].differences.tolist() == [9.5, 5]
    assert comparison.remarks == ["Columns that name no figure: Age", "Only in mri.csv: d"]
    write_summary(tmp_path / "out")
    assert compare_outputs(tmp_path / "out", tmp_path / "out" / "summary.csv").agreements["edv_ml"].icc.value == 1
    (tmp_path / "mri.csv").write_text("exam,edv_ml\nnobody,100\n")
    with pytest.raises(InputError, match="no exam in common"):
        compare_outputs(tmp_path / "out", tmp_path / "mri.csv")


def test_one_folder_alone_compares_its_automatic_figures_with_the_corrected_ones(write, tmp_path):
    automatic = {"made_by": {"version": "1", "models": {}}, "measurements": {"ef_percent": 40}}
    write(tmp_path / "a", {"ef_percent": 46}, corrected=True, automatic=automatic)
    write(tmp_path / "b", {"ef_percent": 60}, corrected=True, automatic=None)
    agreement = compare_outputs(tmp_path).agreements["ef_percent"]
    assert agreement.differences.tolist() == [-6] and agreement.gaps[0]["absent"] == 1
