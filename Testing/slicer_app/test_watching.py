import zipfile

import numpy as np
import slicer
from PySide6 import QtWidgets
from reading.made_files import write_dicom

from FocusPoseLib.inference.inspection import cavity_areas
from slicer_app.arranging import panes


def watch(user, file):
    user.press("Sample")
    user.waitForClips()
    user.selectClip(file)
    user.press("Watch")
    return user.panel.examTab.watching, user.session.watch


def test_key_frames_are_set_on_the_timeline_and_apply_takes_them_and_keeps_corrections(opened, sample):
    record = sample.views["A4C"]
    apex = {"apex": sample.measurements.landmarks("A4C", "ed")["apex"] + 3}
    opened.logic.edit(lambda result: result.with_landmarks("A4C", "ed", apex))
    opened.openTab("Exam")
    box, watched = watch(opened, "A4C.dcm")
    assert list(panes(opened.host)) == ["Clip"] and opened.host.view("Clip").picture().any()
    opened.waitForApply()
    assert watched.source.key_frames == {"ED": record.frame, "ES": record.systole}
    full, emptied = ((record.contours[phase] == 1).sum() for phase in ("ed", "es"))
    shown = watched.source.areas[record.systole, 0] / watched.source.areas[record.frame, 0]
    assert emptied < 0.9 * full and abs(shown - emptied / full) < 0.05

    opened.clickFrame(record.systole + 1)
    assert box.position.text.startswith(f"Frame {record.systole + 1}, ")
    np.testing.assert_array_equal(
        slicer.util.arrayFromVolume(watched.volume)[0], next(watched.source.clip.frames([record.systole + 1]))
    )
    opened.press("Set ES")
    opened.clickFrame(record.frame)
    opened.press(">")
    opened.press("Set ED")
    assert f"ED is frame {record.frame + 1} (yours)" in box.state.text
    opened.press("Apply")  # which would fail the test if it asked to discard anything
    opened.waitForApply()
    assert opened.result.views["A4C"].key_frames == [record.frame + 1, record.systole + 1]
    assert opened.result.edits.landmarks and "A4C" in panes(opened.host) and opened.session.watch is None


def test_a_clip_is_watched_without_pytorch_and_is_never_saved(user, tmp_path):
    user.desktop.versions["torch"] = None
    box, watched = watch(user, "PLAX.dcm")
    assert not user.session.worker.is_busy and box.findCurve.visible
    user.press("Play")
    user.waitUntil(lambda: watched.frame >= 2)
    user.press("Pause")
    user.press("Whole screen")
    outside = ~watched.source.clip.sector.mask
    assert slicer.util.arrayFromVolume(watched.volume)[0][outside].any()
    user.host.saveScene(tmp_path / "watching.mrb")
    assert not [name for name in zipfile.ZipFile(tmp_path / "watching.mrb").namelist() if ".nrrd" in name]
    user.press("Set ED")
    assert watched.source.options.chosen == {"frame": watched.frame}
    user.press("Set ES")
    assert watched.source.options.chosen == {"systole": watched.frame}
    user.press("Automatic")
    user.press("Done")
    assert not watched.source.options.chosen and watched.volume.GetScene() is None and "Clip" not in panes(user.host)


def test_one_beat_of_several_is_chosen(user, sample, models, tmp_path):
    write_dicom(tmp_path / "A4C.dcm", np.tile(sample.views["A4C"].loop.images, (3, 1, 1)), FrameTime=40)
    user.logic.openExam(tmp_path)
    source, box = user.session.exam.inputs["A4C.dcm"], user.panel.examTab.watching
    source.keep_areas(source.options, cavity_areas(source.clip, source.options, models, lambda frames: None))
    user.waitForClips()
    user.press("Watch")
    beats = source.timing.all_beats
    assert len(source.timing.beats) > 1 and not user.session.worker.is_busy
    user.choose(box.beat, "Beat 1 only")
    assert source.options.chosen == {"beat": 1} and source.timing.beats == (beats[1],)
    assert user.session.watch.frame == beats[1].diastole
    user.choose(box.beat, "All beats")
    assert not source.options.chosen


def test_the_screens_text_is_gone_before_a_save_dialog_takes_its_screenshot(user):
    def openDialog():
        dialog = QtWidgets.QDialog()
        dialog.setModal(True)
        dialog.show()
        user.waitUntil(lambda: not user.session.showsScreenText, seconds=20)
        dialog.close()

    user.desktop.versions["torch"] = None
    box, watched = watch(user, "PLAX.dcm")
    user.press("Whole screen")
    outside = ~watched.source.clip.sector.mask
    assert slicer.util.arrayFromVolume(watched.volume)[0][outside].any()
    openDialog()
    assert not slicer.util.arrayFromVolume(watched.volume)[0][outside].any() and not box.wholeScreen.checked
    user.press("Done")
    user.press("Find the scale")
    screen = user.session.ruler.volume
    openDialog()
    assert screen.GetScene() is None and user.panel.examTab.clips.settings.visible
