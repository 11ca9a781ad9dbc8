import numpy as np
import pytest
import slicer
from heart_files import CHAMBERS, write_map

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.reading.heart_maps import read_heart_map
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.resources import MODELS, SAMPLE_EXAM
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import addNode
from FocusPoseLib.scene.own_heart import LABEL_MAP, SEGMENTATION, heartNodes, heartOfNode
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.worker import process

MOVED = Pose(turn((0, 1, 1), 25), np.array([10.0, 20.0, -30.0]))
NAMES = ("LV", "myocardium", "RV", "left atrium", "right atrium", "aorta", "pulmonary artery")
LV_CENTRE = CHAMBERS.points(CHAMBERS.labels == 1).mean(axis=0)


def label_map_node(scene):
    node = addNode(scene, LABEL_MAP, "labels")
    slicer.util.updateVolumeFromArray(node, CHAMBERS.labels)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(CHAMBERS.ijk_to_ras))
    return node


def segmentation_node(scene):
    node = addNode(scene, SEGMENTATION, "CT")
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(label_map_node(scene), node)
    for index, name in enumerate(NAMES):
        node.GetSegmentation().GetNthSegment(index).SetName(name)
    return node


@pytest.mark.parametrize("make", [label_map_node, segmentation_node])
def test_a_heart_in_the_scene_is_taken_where_it_is_shown(make, user, tmp_path):
    node, transform = make(user.scene), addNode(user.scene, "vtkMRMLLinearTransformNode", "registration")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(MOVED.matrix))
    node.SetAndObserveTransformNodeID(transform.GetID())
    nodes = user.scene.GetNumberOfNodes()
    for _ in range(2):  # the first time must not move the node
        (tmp_path / "heart.nrrd").write_bytes(heartOfNode(node))
    found = read_heart_map(tmp_path / "heart.nrrd")
    for label in (1, 4):
        shown = MOVED.apply(CHAMBERS.points(CHAMBERS.labels == label).mean(axis=0))
        assert found.points(found.labels == label).mean(axis=0) == pytest.approx(shown, abs=0.6)
    assert node in heartNodes(user.scene) and user.scene.GetNumberOfNodes() == nodes


def test_an_exams_own_contours_are_not_offered_and_an_empty_node_is_refused(opened):
    assert not heartNodes(opened.scene)
    with pytest.raises(InputError, match="CT is empty"):
        heartOfNode(addNode(opened.scene, SEGMENTATION, "CT"))


def test_the_worker_takes_a_heart_from_the_scene_or_from_an_earlier_result(tmp_path):
    heart, clips = write_map(CHAMBERS, tmp_path / "heart.nrrd").read_bytes(), {}
    clips["A4C.dcm"], places = (SAMPLE_EXAM / "A4C.dcm", FileOptions()), []
    for job in (tmp_path / "first", tmp_path / "again"):
        job.mkdir()
        process.write_request(job, "exam", clips, "joint", MODELS, heart)
        process._analyse(job)
        result = unpack(job / process.RESULT)
        heart = result.heart
        places.append(result.placement.ijk_to_ras("A4C"))
    assert places[0] == pytest.approx(places[1]) and result.placement.to_ras is heart.to_ras


def shown_lv_centre(user):
    model, world = user.display.chambers.each["lv"].model, [0.0] * 3
    model.TransformPointToWorld(slicer.util.arrayFromModelPoints(model).mean(axis=0), world)
    return np.array(world)


def open_a4c_alone(user):
    user.press("Sample")
    for file in user.session.exam.inputs.keys() - {"A4C.dcm"}:
        user.logic.setOptions(file, view="other")


def test_the_views_lie_on_a_segmentations_ct_and_stay_on_it_when_it_moves(user, tmp_path):
    open_a4c_alone(user)
    box, segmentation = user.panel.examTab.ownHeart, segmentation_node(user.scene)
    scan = addNode(user.scene, "vtkMRMLScalarVolumeNode", "chest")
    slicer.util.updateVolumeFromArray(scan, np.int16(1000) * (CHAMBERS.labels == 1))
    scan.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(CHAMBERS.ijk_to_ras))
    scan.CreateDefaultDisplayNodes()
    registration = addNode(user.scene, "vtkMRMLLinearTransformNode", "registration")
    slicer.util.updateTransformMatrixFromArray(registration, MOVED.matrix)
    for node in (segmentation, scan):
        node.SetAndObserveTransformNodeID(registration.GetID())
    user.waitUntil(lambda: box.heart.findText("CT") >= 0)
    user.choose(box.heart, "CT")
    user.press("Apply")
    user.waitForApply()
    assert np.linalg.norm(shown_lv_centre(user) - MOVED.apply(LV_CENTRE)) < 8
    focus = layout.cameraNode(user.scene).GetCamera().GetFocalPoint()
    assert np.linalg.norm(focus - shown_lv_centre(user)) < 40

    user.openTab("Exam")
    assert box.heart.currentText == "The one that this result has"
    user.choose(box.scan, "chest")
    slicer.util.updateTransformMatrixFromArray(registration, np.eye(4))
    user.host.saveScene(tmp_path / "on the CT.mrb")
    view = user.host.view("A4C")
    view.picture()
    reslice = view.logic.GetForegroundLayer().GetReslice().GetOutput()
    rows, columns = np.nonzero(user.result.measurements.contours("A4C", "ed") == 1)
    x, y = user.screen("A4C", (columns.mean(), rows.mean())).round().astype(int)
    assert reslice.GetScalarComponentAsDouble(x, y, 0, 0) == 1000  # the CT's LV is under the traced one

    user.host.loadScene(tmp_path / "on the CT.mrb")
    assert user.result.heart is not None and np.linalg.norm(shown_lv_centre(user) - LV_CENTRE) < 8
    heart = user.result.heart
    open_a4c_alone(user)
    assert user.logic.placeByHand().heart is heart


def test_a_chosen_heart_is_never_dropped_in_silence_nor_taken_to_the_next_exam(user):
    open_a4c_alone(user)
    segmentation = segmentation_node(user.scene)
    user.logic.setHeart(segmentation)
    with pytest.raises(InputError, match="Only Apply"):
        user.logic.placeByHand()
    user.scene.RemoveNode(segmentation)
    with pytest.raises(InputError, match="no longer in the scene"):
        user.logic.startApply()
    user.logic.setHeart(segmentation_node(user.scene))
    user.session.leave()
    open_a4c_alone(user)
    assert user.logic.placeByHand().heart is None
