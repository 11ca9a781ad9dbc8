import gc
import shutil
import zipfile

import pytest
import slicer
import vtk
from PIL import Image
from reading.made_files import Screen, write_video
from reading.screen_marks import with_marks

from FocusPoseLib.errors import InputError
from FocusPoseLib.resources import SAMPLE_EXAM
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.scene_inputs import candidateNodes, examOfNodes
from FocusPoseLib.scene.self_test import sampleError, trueLines


@pytest.fixture
def pictures(sample, tmp_path):
    """An uncalibrated exam, with a mark outside the sector where a name would be."""
    folder = tmp_path / "Jane Roe" / "pictures"
    folder.mkdir(parents=True)
    for view in ("A4C", "PLAX"):
        screen = sample.views[view].image.copy()
        screen[4:12, 4:60:3] = 255
        Image.fromarray(screen).save(folder / f"{view}.png", dpi=(96, 96))
    return folder


def add_volume(scene, name, pixels, spacing=1.0):
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    slicer.util.updateVolumeFromArray(volume, pixels[None])
    volume.SetSpacing(spacing, spacing, 1)
    return volume


def add_sequence(scene, name, frames, spacing=1.0, instance=None):
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for index, frame in enumerate(frames):
        volume = add_volume(scene, "frame", frame, spacing)
        volume.SetAttribute("DICOM.instanceUIDs", instance)
        sequence.SetDataNodeAtValue(volume, f"{0.04 * index:.3f}")
        scene.RemoveNode(volume)
    scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode").SetAndObserveMasterSequenceNodeID(sequence.GetID())
    return sequence


def test_a_clips_view_frame_flip_and_scale_can_be_changed(user):
    user.press("Sample")
    user.waitForClips()
    clips = user.panel.examTab.clips
    assert not any(clips.table.item(row, 0).icon().isNull() for row in range(5))
    user.selectClip("PLAX.dcm")
    user.choose(clips.flip, "Left-right")
    user.type(clips.frame, "3")
    user.type(clips.scale, "thirty")
    assert "not a spacing" in user.message
    user.type(clips.scale, "0,5")
    user.choose(clips.view, "A2C")
    user.press("Place by hand")
    assert "PLAX" not in user.result.views and user.result.views["A2C_2"].file == "A2C.dcm"
    record = user.result.views["A2C"]
    assert (record.file, record.frame, record.grid.flip, record.grid.spacing) == ("PLAX.dcm", 3, "lr", (0.5, 0.5))
    assert user.screen("A2C", (0, 0))[0] > user.screen("A2C", (100, 0))[0]
    with pytest.raises(InputError, match="no frame 999"):
        user.logic.setOptions("PLAX.dcm", frame=999)


def test_views_are_placed_by_drawing_every_line(user, tmp_path):
    user.press("Sample")
    user.press("Place by hand")
    assert "not placed" in user.panel.status.text
    textbook = sampleError(user.result)[0]
    for pair, points in trueLines(user.result).items():
        if "SX" not in pair:
            user.session.editor.drawLine(pair)
            user.click(pair[0], *points)
    assert len(user.result.edits.lines) >= 10
    assert sampleError(user.result)[0] < 0.7 * textbook
    user.host.saveScene(tmp_path / "scene.mrb")
    user.host.loadScene(tmp_path / "scene.mrb")
    assert set(user.desktop.module.PoseSolverLogic().solve()) == {"A4C", "A2C", "PLAX", "PSAX"}


def test_a_known_length_calibrates_a_clip_and_the_whole_screen_is_never_saved(user, pictures, tmp_path):
    user.press("Folder...", pictures)
    user.waitForClips()
    clips = user.panel.examTab.clips
    assert [row[2] for row in user.rows(clips.table)] == ["none", "none"]
    user.press("Find the scale")
    assert [view.GetLayoutName() for view in user.host.layoutLogic.GetViewNodes()] == ["FocusPoseScale"]
    user.press("Set the scale")
    assert "both ends" in user.message
    view, volume = user.host.view(layout.SCALE_VIEW), user.session.ruler.volume
    assert slicer.util.arrayFromVolume(volume)[0, 8, 4] == 255
    for pixel in ((400, 50), (400, 300)):
        view.click(view.screen(volume, pixel))
    user.press("Set the scale")
    assert "true length" in user.message
    user.host.saveScene(tmp_path / "measuring.mrb")
    assert not [name for name in zipfile.ZipFile(tmp_path / "measuring.mrb").namelist() if ".nrrd" in name]
    user.type(clips.length, "100")
    user.press("Set the scale")
    assert volume.GetScene() is None
    user.press("Place by hand")
    assert user.result.views["A4C"].grid.spacing == pytest.approx((0.4, 0.4), rel=0.01)
    assert [record.scale_source for record in user.result.views.values()] == ["user", "estimated"]

    assert not slicer.util.arrayFromVolume(user.display.planes["A4C"].volume)[0, :14, :70].any()
    user.host.saveScene(tmp_path / "scene.mrb")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as scene:
        assert not any(b"Jane Roe" in scene.read(name) + name.encode() for name in scene.namelist())


def test_a_scale_is_proposed_from_depth_marks_and_counts_only_once_it_is_confirmed(user, tmp_path):
    marks = [(185 + 14 * index, 20 + 14 * index) for index in range(10)]
    write_video(tmp_path / "A4C.mp4", with_marks(Screen().frames(6), marks))
    user.logic.openExam(tmp_path)
    user.openTab("Exam")
    user.waitForClips()
    clips = user.panel.examTab.clips
    user.press("Find the scale")
    assert "9 gaps" in clips.rulerHint.text and "10 cm deep" in clips.rulerHint.text and clips.length.value == 90
    user.press("Cancel")
    assert user.rows(clips.table)[0][2] == "none"
    user.press("Find the scale")
    user.press("Set the scale")
    user.waitForClips()
    assert float(user.rows(clips.table)[0][2].split()[0]) == pytest.approx(10 / 14 / 2**0.5, rel=0.01)


def test_bad_input_gets_a_plain_message_and_loses_nothing(opened, pictures, tmp_path):
    before = opened.result
    (tmp_path / "<b>empty").mkdir()
    opened.openTab("Exam")
    opened.press("Folder...", tmp_path / "<b>empty")
    assert opened.message.startswith("<b>empty holds no")
    assert opened.panel.message.textFormat == opened.desktop.qt.Qt.PlainText
    opened.press("Results...", pictures)
    assert "holds no FocusPose result" in opened.message
    opened.press("Folder...", "")
    assert opened.result is before and not opened.message

    (pictures / "A2C.png").write_bytes((pictures / "A4C.png").read_bytes()[:200])
    shutil.copy(pictures / "A4C.png", pictures / "4ch again.png")
    opened.press("Folder...", pictures)
    opened.waitForClips()
    assert ["A2C.png", "Unreadable", ""] in opened.rows(opened.panel.examTab.clips.table)
    opened.press("Place by hand")
    assert "A2C.png" in opened.message
    clips = opened.panel.examTab.clips
    opened.selectClip("A2C.png")
    assert "A2C.png" in clips.remark.text
    opened.choose(clips.view, "Leave out")
    opened.press("Place by hand")
    assert list(opened.result.views) == ["A4C", "A4C_2", "PLAX"]


def test_volumes_and_sequences_are_picked_from_the_scene(user, sample):
    add_sequence(user.scene, "apical 4ch", sample.views["A4C"].loop.images[:3], spacing=0.5)
    add_volume(user.scene, "PLAX", sample.views["PLAX"].image)
    add_volume(user.scene, "another patient", sample.views["SX"].image)
    user.press("From scene...")
    nodes = user.panel.examTab.nodes
    assert [nodes.item(index).text() for index in range(nodes.count)] == ["apical 4ch", "PLAX", "another patient"]
    user.press("Use these")
    assert "at least one" in user.message
    for index in range(2):
        nodes.item(index).setSelected(True)
    user.press("Use these")
    user.press("Place by hand")
    cine, still = user.result.views.values()
    assert (cine.grid.spacing, cine.scale_source, list(cine.times_ms)) == ((0.5, 0.5), "file", [0, 40, 80])
    assert not still.is_calibrated


def test_a_nodes_scale_comes_from_its_dicom_file_and_never_from_a_pictures_dpi(user, sample, pictures):
    record = sample.views["A4C"]
    frames = [record.image] * record.frame_count
    sequence = add_sequence(user.scene, "1: US cine", frames, instance="1.2.3")
    exam = examOfNodes([sequence], {"1.2.3": str(SAMPLE_EXAM / record.file)}.get)
    assert exam.inputs["1: US cine"].clip.header.spacing_mm == record.grid.spacing

    picture = add_volume(user.scene, "A4C", record.image, spacing=25.4 / 96)
    picture.AddDefaultStorageNode()
    picture.GetStorageNode().SetFileName(str(pictures / "A4C.png"))
    assert examOfNodes([picture]).inputs["A4C"].clip.header.spacing_mm is None


def test_listing_the_scenes_volumes_does_not_keep_them_alive(user):
    volume = user.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    watched = vtk.vtkWeakReference()
    watched.Set(volume)
    candidateNodes(user.scene)
    user.scene.RemoveNode(volume)
    del volume
    gc.collect()
    assert watched.Get() is None
