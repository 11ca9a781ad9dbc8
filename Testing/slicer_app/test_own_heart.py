import numpy as np
import pytest
import slicer
from heart_files import CHAMBERS, write_map

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.reading.heart_maps import read_heart_map
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.resources import MODELS, SAMPLE_EXAM
from FocusPoseLib.scene.nodes import addNode
from FocusPoseLib.scene.own_heart import LABEL_MAP, SEGMENTATION, heartNodes, heartOfNode
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.worker import process

MOVED = Pose(turn((0, 1, 1), 25), np.array([10.0, 20.0, -30.0]))
NAMES = ("LV", "myocardium", "RV", "left atrium", "right atrium", "aorta", "pulmonary artery")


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
