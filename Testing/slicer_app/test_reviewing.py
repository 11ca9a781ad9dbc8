import os
from pathlib import Path

import numpy as np
import pytest
from storage.written_files import summary

from FocusPoseLib.cohort.summary import by_doubt, summary_rows
from FocusPoseLib.errors import InputError
from FocusPoseLib.storage.folder import ARCHIVE, load_result
from slicer_app.mistracing import mistraced

PAIR, LINE = ("A4C", "A2C"), [(230.0, 60.0), (250.0, 250.0)]


def result_folders(output):
    return [output / row["exam"] for row in by_doubt(summary_rows(output))]


def listed(user):
    exams = user.panel.review.exams
    return [exams.itemText(index) for index in range(exams.count)]


def correct(user):
    user.logic.edit(lambda result: result.with_line(PAIR, LINE))


def reject(user, what, why):
    user.press("Reject...")
    user.choose(user.panel.review.part, what)
    user.panel.review.reason.setText(why)
    user.press("Reject")


def test_next_saves_corrections_and_accepts_nothing(user, output):
    first, second, third = result_folders(output)
    user.press("Results...", output)
    assert user.panel.review.exams.currentText.startswith(f"1 of 3: {first.name} (not reviewed")
    correct(user)
    user.press("Next")
    assert user.result.name == second.name and not user.panel.undo.enabled
    user.press("Previous")
    assert not load_result(second).edits and not load_result(first).edits.reviewed
    assert "corrected" in listed(user)[0] and summary(output)[first.name]["corrected"] == "True"
    np.testing.assert_array_equal(user.result.edits.lines[PAIR], LINE)

    (second / ARCHIVE).write_bytes(b"damaged")
    user.press("Next")
    assert user.result.name == third.name and "damaged" in user.panel.warnings.text
    user.press("Finish")
    assert "no more exams" in user.message and not load_result(third).edits


def test_next_saves_a_key_frame_that_was_changed(user, output):
    user.press("Results...", output)
    folder, frame = user.session.folder.path, user.result.views["A4C"].systole + 1
    user.logic.edit(lambda result: result.with_systole("A4C", frame))
    assert "not saved" in user.panel.status.text
    user.press("Next")
    assert load_result(folder).views["A4C"].systole == frame and not user.session.hasUnsavedEdits


def test_exams_are_accepted_or_rejected_and_the_list_table_and_report_follow(user, output):
    first, second, third = (folder.name for folder in result_folders(output))
    bar = user.panel.review
    user.press("Results...", output)
    reject(user, "The whole exam", " ")
    assert "Give a reason" in user.message and not user.result.edits
    user.type(bar.reason, "<b>lung</b>, not heart")
    user.choose(bar.exams, listed(user)[2])
    assert user.result.name == third
    bar.name.setText("A. Reader")
    user.press("Accept")
    bar.name.clear()
    assert "Accepted by A. Reader on 20" in user.panel.status.text
    reject(user, "EF", "foreshortened")
    user.press("Reject...")
    user.press("Previous")
    assert not bar.rejection.visible
    assert [text.partition("(")[2].split(",")[0] for text in listed(user)] == ["rejected", "not reviewed", "accepted"]

    rows = summary(output)
    assert [rows[name]["review"] for name in (first, second, third)] == ["rejected", "", "accepted"]
    assert not (rows[first]["edv_ml"] or rows[first]["edv_ml_low"] or rows[third]["ef_percent"])
    assert rows[third]["edv_ml"] and rows[third]["rejected"] == "ef_percent: foreshortened"
    page = (output / "report.html").read_text(encoding="utf-8")
    assert "exam: &lt;b&gt;lung&lt;/b&gt;, not heart" in page and "accepted" in page
    assert page.count('class="clips"') == 3
    user.logic.openResults(output)
    assert user.result.name == second
    user.press("Previous")
    user.press("Restore")
    user.press("Next")
    assert summary(output)[first]["edv_ml"] and "lung" not in (output / "report.html").read_text(encoding="utf-8")


def test_a_hopeless_exam_is_accepted_only_after_a_question_and_a_correction_takes_acceptance_back(user, sample):
    user.session.accept(mistraced(sample, "SX"))
    assert "poor" in user.panel.status.text
    user.press("Accept", False)
    assert not user.result.edits.reviewed
    user.press("Accept", True)
    correct(user)
    assert "Not reviewed" in user.panel.status.text
    user.press("Undo")
    assert user.result.edits.reviewed


def test_a_rejected_view_leaves_the_3d_view_survives_a_scene_and_comes_back_with_its_corrections(opened, tmp_path):
    correct(opened)
    before = opened.logic.measurements()["edv_ml"]
    reject(opened, "A2C", "off axis")
    opened.host.saveScene(tmp_path / "scene.mrb")
    opened.host.loadScene(tmp_path / "scene.mrb")
    view = opened.display.planes["A2C"].slice.node
    assert not view.GetSliceVisible()
    assert not opened.display.chambers.each["lv"].outline.GetVisibility(view.GetID())
    assert "A2C" not in str(opened.rows(opened.panel.linesTab.pairs))
    assert ["A2C", "rejected", ""] in opened.rows(opened.panel.linesTab.views)
    assert opened.result.measurements.simpson_views == ["A4C"]
    with pytest.raises(InputError, match="restore it"):
        opened.session.editor.showContours("A2C", "ed")
    opened.press("Restore")
    assert view.GetSliceVisible() and opened.logic.measurements()["edv_ml"] == pytest.approx(before, rel=1e-3)


def test_next_goes_on_while_a_spreadsheet_holds_the_summary(user, output, monkeypatch):
    replace_file = os.replace

    def as_windows(source, target):
        if Path(target).name == "summary.csv":
            raise PermissionError(13, "Access is denied")
        replace_file(source, target)

    monkeypatch.setattr(os, "replace", as_windows)
    user.press("Results...", output)
    correct(user)
    user.press("Next")
    assert user.session.review.position == 1 and "summary-newer-1.csv" in user.panel.warnings.text
