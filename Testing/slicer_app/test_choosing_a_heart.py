import numpy as np
import pytest
import slicer
from heart_files import CHAMBERS

from FocusPoseLib.errors import InputError
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.nodes import addNode
from slicer_app.test_own_heart import MOVED, segmentation_node

LV_CENTRE = CHAMBERS.points(CHAMBERS.labels == 1).mean(axis=0)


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
