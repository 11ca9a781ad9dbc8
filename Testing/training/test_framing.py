"""Whatever is done to a training picture, its truth must still be true of its pixels."""

import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import shift
from scipy.spatial.transform import Rotation

from FocusPoseLib.anatomy.frame import TYPICAL_LV_LENGTH_MM
from FocusPoseLib.anatomy.landmarks import LANDMARKS
from FocusPoseLib.geometry.canvas import canvas_grid
from FocusPoseLib.geometry.coordinates import FLIP_SIGNS, PixelGrid
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.training.examples import PoseTruth, Truth, example_from_picture, stacked
from FocusPoseLib.training.framing import framed_on_canvas, framed_to_scale

PIXELS, COPIES, LV_LENGTH_MM = 192, 24, 80.0
NAMES = LANDMARKS[:3]


def spotted(seed):
    """Copies of a picture with a labelled spot on each of three landmarks, and where those are in the heart."""
    rng = np.random.default_rng(seed)
    grid = PixelGrid((240, 260), tuple(rng.uniform(0.55, 0.7, 2)), (rng.uniform(120, 140), rng.uniform(-5, 5)))
    points = np.array([(-20, 50), (20, 65), (-5, 90)]) + rng.uniform(-4, 4, (3, 2))
    labels = np.zeros(grid.shape, np.uint8)
    for label, point in enumerate(points, 1):
        labels[np.linalg.norm(grid.all_mm() - point, axis=2) < 5] = label
    pose = Pose(Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), rng.normal(0, 40, 3))
    truth = Truth("A4C", pose, PoseTruth.FULL, LV_LENGTH_MM, landmarks=dict(zip(NAMES, points, strict=True)))
    item = example_from_picture(np.where(labels, 250, 10).astype(np.uint8), labels, grid, truth)
    item = {**item, "landmarks_known": item["landmarks_shown"]}
    torch.manual_seed(seed)
    return {name: torch.from_numpy(value) for name, value in stacked([item] * COPIES).items()}, pose.apply(points)


def centre_mm(mask):
    return canvas_grid(len(mask)).to_mm(np.argwhere(np.asarray(mask)).mean(axis=0)[::-1])


def in_heart(matrix, points):
    return points @ matrix.numpy()[:3, :2].T + matrix.numpy()[:3, 3]


@pytest.mark.parametrize("scale_free", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_landmarks_pose_and_size_follow_the_picture(seed, scale_free):
    batch, true = spotted(seed)
    framed, posed = framed_on_canvas(batch, PIXELS, scale_free), 0
    to_corner = (framed.pop("corner").numpy() - 0.5) * canvas_grid(2 * PIXELS).spacing
    for row in range(COPIES):
        item = {name: value[row] for name, value in framed.items()}
        spots = np.array([centre_mm(item["labels"][0] == label) for label in (1, 2, 3)]) + to_corner
        at_corner = shift(item["image"][0], -to_corner[::-1] / canvas_grid(PIXELS).spacing, order=1)
        bright, labelled = at_corner > 0.5, item["labels"][0].numpy() > 0
        assert (bright & labelled).sum() > 0.85 * (bright | labelled).sum()
        # The three spots go round the other way in a mirror.
        turn = np.sign(np.linalg.det(spots[1:] - spots[0]))
        assert turn == np.prod(list(FLIP_SIGNS.values())[item["flip"]])
        if item["flip"]:
            assert not item["landmarks_known"].any() and item["pose_truth"] == PoseTruth.NONE
            continue
        is_bent = item["pose_truth"] != PoseTruth.FULL  # which also moves a spot's centroid off its centre
        assert item["landmarks"][:3].numpy() == pytest.approx(spots, abs=2 if is_bent else 0.7)
        if not is_bent:
            enlarged = float(item["size"]) * TYPICAL_LV_LENGTH_MM / LV_LENGTH_MM
            assert in_heart(item["pose"], spots) / enlarged == pytest.approx(true, abs=0.7)
            posed += 1
    assert posed > COPIES / 2


@pytest.mark.parametrize("seed", range(4))
def test_the_papers_network_sees_true_millimetres(seed):
    batch, true = spotted(seed)
    framed = framed_to_scale(batch, 128)
    for image, pose in zip(framed["image"][:, 0], framed["pose"], strict=True):
        centres = cv2.connectedComponentsWithStats((image > 0.5).numpy().view(np.uint8))[3][1:]
        assert in_heart(pose, canvas_grid(128).to_mm(centres)) == pytest.approx(true, abs=0.8)


@pytest.mark.parametrize("corner", [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_training_scores_the_same_corner_that_is_used(models, corner):
    network, views = models.joint, torch.tensor([0])
    images = torch.randint(256, (1, 128, 128), generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        used = network.trace(network.encode(images), views).contours[..., corner[1] :: 2, corner[0] :: 2]
        torch.testing.assert_close(network(images, views, torch.tensor(corner))[1].contours, used, atol=1e-3, rtol=0)
