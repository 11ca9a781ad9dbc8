import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer

from FocusPoseLib.errors import InputError
from FocusPoseLib.resources import MODELS, SAMPLE_EXAM
from FocusPoseLib.scene.self_test import sampleError
from FocusPoseLib.storage.folder import load_result

LINE = [(230.0, 60.0), (250.0, 250.0)]


def test_the_self_test_passes(user):
    user.desktop.module.FocusPoseTest().runTest()
    assert user.session.editor.canRedo


def test_the_manuals_console_example_runs(user, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "slicer.md").read_text(encoding="utf-8")
    monkeypatch.setenv("HOME", str(tmp_path))
    exec(manual.split("```python")[1].split("```")[0], {})
    assert load_result(tmp_path / "focuspose-sample").edits.lines


def test_apply_shows_progress_and_keeps_the_worker_warm_through_cancel(user, sample):
    user.desktop.samples["Cardiac", "FocusPoseExam"](None)
    assert user.desktop.selectedModule == "FocusPose"
    user.press("Apply")
    tab, process = user.panel.examTab, user.session.worker.process
    assert not tab.applyButton.enabled
    user.waitUntil(lambda: tab.progress.value > 0)
    user.press("Cancel")
    assert user.session.editor is None and not tab.busy.visible
    user.press("Apply")
    user.waitForApply()
    assert user.session.worker.process is process and process.poll() is None
    np.testing.assert_allclose(sampleError(user.result), sampleError(sample), atol=0.2)
    assert "Borders" in user.panel.tabs.tabText(user.panel.tabs.currentIndex)


def test_applying_again_keeps_corrections_or_asks(opened):
    opened.logic.openExam()
    opened.logic.edit(lambda result: result.with_line(("A4C", "A2C"), LINE).with_line(("A4C", "SX"), LINE))
    volume = opened.display.planes["A4C"].volume
    opened.waitForClips()
    clips = opened.panel.examTab.clips
    opened.selectClip("SX.dcm")
    opened.choose(clips.view, "Leave out")
    for agrees in (False, True):
        opened.openTab("Exam")
        opened.press("Apply")
        opened.desktop.answers.append(agrees)
        opened.waitForApply()
        assert "the line of SX in A4C" in opened.desktop.questions[-1]
        assert ("SX" in opened.result.views) != agrees
    assert list(opened.result.edits.lines) == [("A4C", "A2C")]
    assert opened.display.planes["A4C"].volume is volume
    assert not opened.host.view("SX").picture().any()
    assert not [node for node in opened.scene.GetNodes() if (node.GetAttribute("FocusPose.Role") or "").count("SX")]
    opened.press("Undo")
    assert len(opened.result.edits.lines) == 2 and "SX" in opened.display.planes


def test_volumes_from_the_scene_are_analysed(user, sample):
    nodes = []
    for view in ("A4C", "A2C"):
        nodes.append(user.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", f"my {view}"))
        slicer.util.updateVolumeFromArray(nodes[-1], sample.views[view].image[None])
    nodes[0].SetSpacing(*sample.views["A4C"].grid.spacing, 1)
    user.logic.openNodes(nodes)
    user.logic.setOptions("my A2C", flip="none", spacing_mm=sample.views["A2C"].grid.spacing)
    result = user.logic.apply()
    assert [record.scale_source for record in result.views.values()] == ["file", "user"]
    assert result.measurements.figures["edv_ml"] == pytest.approx(sample.measurements.figures["edv_ml"], rel=0.3)
    assert not user.panel.playback.enabled


def test_a_model_folder_is_used_and_a_bad_one_is_named(user, tmp_path):
    user.logic.openExam(SAMPLE_EXAM / "A4C.dcm")
    user.press("Choose...", tmp_path)
    assert "not a model folder" in user.message
    folder = shutil.copytree(MODELS, tmp_path / "my models & <b>")
    (folder / "joint.safetensors").write_bytes(b"damaged")
    user.press("Choose...", folder)
    user.press("Apply")
    user.waitForApply()
    assert "joint" in user.message and user.session.editor is None
    shutil.copy(MODELS / "joint.safetensors", folder)
    user.press("Apply")
    user.waitForApply()
    assert list(user.result.views) == ["A4C"]
    user.panel.examTab.model.setText("")


def test_a_dead_worker_says_why_and_keeps_the_scene(opened, tmp_path, monkeypatch):
    opened.logic.openExam()
    opened.logic.edit(lambda result: result.with_line(("A4C", "A2C"), LINE))
    before = opened.result
    opened.openTab("Exam")
    opened.press("Apply")
    opened.session.worker.process.kill()
    opened.waitForApply()
    assert "was killed" in opened.message and opened.result is before and opened.panel.examTab.applyButton.enabled

    (tmp_path / "numpy.py").write_text("raise ImportError('numpy is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="numpy is broken"):
        opened.logic.apply()
    assert opened.result is before
