import numpy as np
import pytest
import slicer
from scipy import ndimage
from scipy.spatial.transform import Rotation
from storage.colours import pixels_of

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, FITTED_COLOUR, Contour
from FocusPoseLib.scene import layout
from FocusPoseLib.scene.display import CAMERA_FROM_HEART_MM
from FocusPoseLib.scene.self_test import shownIjkToRas

PAIR = ("A4C", "A2C")


def test_one_transform_moves_the_whole_exam_and_outlasts_edits_and_saving(opened, tmp_path):
    moved = np.eye(4)
    moved[:3, :3], moved[:3, 3] = Rotation.from_rotvec((0.4, -1, 0.7)).as_matrix(), (200, -50, 30)
    before = opened.host.view("A4C").picture().astype(int)
    slicer.util.updateTransformMatrixFromArray(opened.display.parent, moved)
    assert np.abs(opened.host.view("A4C").picture() - before).mean() < 0.5
    target = opened.result.placement.line(PAIR).points + np.array([12, 0])
    opened.openTab("Lines")
    opened.dragLine(PAIR, target)
    np.testing.assert_allclose(opened.result.edits.lines[PAIR], target, atol=2)
    opened.host.saveScene(tmp_path / "moved.mrb")
    opened.host.loadScene(tmp_path / "moved.mrb")
    for view, plane in opened.display.planes.items():
        shown = shownIjkToRas(opened.logic, view)
        np.testing.assert_allclose(shown, moved @ opened.result.placement.ijk_to_ras(view), atol=0.01)
        sliceToRas = slicer.util.arrayFromVTKMatrix(plane.slice.node.GetSliceToRAS())
        assert abs(np.linalg.solve(shown, sliceToRas[:, 3])[2]) < 0.01
    assert all(
        each.model.GetParentTransformNode() is opened.display.parent for each in opened.display.chambers.each.values()
    )


def test_the_traced_and_the_fitted_lv_both_show_from_the_start(opened):
    picture = opened.host.view("A4C").picture()
    assert pixels_of(picture, FITTED_COLOUR).sum() > 100 < pixels_of(picture, CONTOUR_STYLES[Contour.LV][1]).sum()


def test_the_ventricle_is_outlined_where_it_cuts_a_view(opened, sample):
    cavity = opened.screen("PSAX", ndimage.center_of_mass(sample.views["PSAX"].contours["ed"] == Contour.LV)[::-1])

    def assert_around_the_cavity(colour):
        rows, columns = np.nonzero(pixels_of(opened.host.view("PSAX").picture()[::-1], colour, within=3))
        assert len(rows) > 80
        assert np.hypot(columns.mean() - cavity[0], rows.mean() - cavity[1]) < 15

    assert_around_the_cavity(CONTOUR_STYLES[Contour.LV][1])
    opened.display.contours["PSAX", "ed"].display.SetVisibility(False)  # it covers part of the fitted outline
    for name, chamber in opened.display.chambers.each.items():
        if name != "lv":
            chamber.outline.SetVisibility(False)  # they all have one colour
    assert_around_the_cavity(FITTED_COLOUR)


def test_the_camera_frames_the_heart(opened):
    camera, meshes = layout.cameraNode(opened.scene).GetCamera(), opened.result.measurements.whole_heart.meshes
    outer = np.vstack([mesh.vertices[0] for mesh in meshes.values()])
    toScreen = slicer.util.arrayFromVTKMatrix(camera.GetCompositeProjectionTransformMatrix(0.55, -1, 1))
    places = np.column_stack([outer, np.ones(len(outer))]) @ toScreen.T
    places = places[:, :2] / places[:, 3:]
    assert np.abs(places).max() < 1 and np.ptp(places[:, 0]) > 1


def test_the_3d_view_shows_sectors_and_not_their_black_corners(opened):
    view = opened.host.view("3D")
    camera = view.renderer.GetActiveCamera()
    np.testing.assert_allclose(np.subtract(camera.GetPosition(), camera.GetFocalPoint()), CAMERA_FROM_HEART_MM)
    camera.Dolly(0.6)  # until the sectors' corners are in sight
    picture = view.picture().astype(int)
    covered = (picture != picture[0, 0]).any(axis=-1).mean()
    for plane in opened.display.planes.values():
        plane.volume.GetDisplayNode().SetApplyThreshold(False)
    assert 0.03 < covered < 0.8 * (view.picture() != picture[0, 0]).any(axis=-1).mean()


def test_the_heart_lies_as_in_a_patient(opened):
    inner = slicer.util.arrayFromModelPoints(opened.display.chambers.each["lv"].model)
    right, anterior, superior = inner[-1] - inner[-2]  # from base to apex
    assert right < 0 < anterior and superior < 0


def test_a_view_cannot_be_scrolled_or_handed_another_image_but_can_be_zoomed(opened):
    plane = opened.display.planes["A4C"]
    node, view = plane.slice.node, opened.host.view("A4C")
    before = view.picture()
    view.moveTo((5, 5))
    view.mouse.MouseWheelForwardEvent()
    node.SetSliceOffset(node.GetSliceOffset() + 5)
    np.testing.assert_array_equal(view.picture(), before)
    view.logic.ResizeSliceNode(200, 600)
    assert node.GetFieldOfView()[0] == pytest.approx(
        200 * np.linalg.norm(node.GetXYToRAS().MultiplyPoint([1, 0, 0, 0]))
    )
    assert node.GetFieldOfView()[0] > np.ptp(np.nonzero(plane.record.image)[1]) * plane.record.grid.spacing[0]
    plane.slice.composite.SetBackgroundVolumeID(opened.display.planes["A2C"].volume.GetID())
    assert plane.slice.composite.GetBackgroundVolumeID() == plane.volume.GetID()
    node.SetFieldOfView(80, 60, 1)
    opened.logic.edit(lambda result: result.with_line_off(("A4C", "A2C")))
    assert node.GetFieldOfView()[1] == 60
    shown = {view.GetLayoutName() for view in opened.host.layoutLogic.GetViewNodes()}
    assert shown == {f"FocusPose{label}" for label in (*opened.result.views, "3D", "Plot")}
