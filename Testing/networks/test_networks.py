import json
import shutil

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from FocusPoseLib.errors import InputError
from FocusPoseLib.networks.calipers import CROP, MAP_GRID, VARIANTS, CaliperNetwork, CentreOfMass
from FocusPoseLib.networks.joint import PIXELS, JointNetwork
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.placing import fit_plane
from FocusPoseLib.networks.weights import save_weights
from FocusPoseLib.resources import MODELS


@pytest.mark.parametrize("seed", range(5))
def test_a_plane_is_recovered_from_its_votes(seed):
    rng = np.random.default_rng(seed)
    rotation, translation = Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), rng.normal(0, 30, 3)
    points = rng.normal(0, 40, (50, 2))
    votes = (points @ rotation[:, :2].T + translation) / 1.2
    found = fit_plane(*(torch.tensor(part).float() for part in (points, votes[None], np.full((1, 50), 0.02))))
    for part, true in zip(found, (rotation, translation, 1.2), strict=True):
        assert part[0].numpy() == pytest.approx(true, abs=1e-3)


def test_the_centre_of_mass_lies_between_two_peaks():
    mass = torch.zeros(MAP_GRID.shape)
    mass[10, 5] = mass[20, 5] = 0.5
    point, spread = CentreOfMass(MAP_GRID)(mass.log().reshape(1, 1, -1))
    assert point[0, 0].numpy() == pytest.approx(MAP_GRID.to_mm((5, 15)), abs=1e-4)
    assert spread.item() == pytest.approx(5 * MAP_GRID.spacing[1], abs=0.01)


def test_in_use_a_far_second_peak_widens_the_spread_but_does_not_drag_the_point():
    mass = torch.zeros(MAP_GRID.shape)
    mass[10, 5], mass[25, 5] = 0.8, 0.2
    point, spread = CentreOfMass(MAP_GRID).eval()(mass.log().reshape(1, 1, -1))
    assert point[0, 0].numpy() == pytest.approx(MAP_GRID.to_mm((5, 10)), abs=0.1)
    assert spread.item() > 10


@pytest.mark.parametrize("variant", VARIANTS)
@torch.inference_mode()
def test_streaming_with_the_state_equals_one_pass(variant):
    torch.manual_seed(0)
    network, clip = CaliperNetwork(variant).eval(), torch.randint(1, 255, (1, 7, *CROP.shape), dtype=torch.uint8)
    streamed = network(clip[:, 3:], network(clip[:, :3]).state)
    assert torch.allclose(streamed.points, network(clip).points[:, 3:], atol=1e-4)
    assert (streamed.state is not None) == ("LSTM" in variant)


def test_weights_that_do_not_match_the_manifest_are_refused(tmp_path):
    folder = shutil.copytree(MODELS, tmp_path / "mine")
    with (folder / "joint.safetensors").open("ab") as weights:
        weights.write(b" ")
    with pytest.raises(InputError, match="checksum"):
        Models(folder).load()


@pytest.mark.parametrize("content", ["", "[]", json.dumps({"format": 1, "models": {"joint": 3}})])
def test_a_folder_without_a_sound_manifest_is_refused(tmp_path, content):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(InputError, match="not a model folder"):
        Models(tmp_path).load()


def test_the_shipped_models_fit_their_budget():
    assert sum(path.stat().st_size for path in MODELS.iterdir()) < 25e6


def test_the_joint_network_comes_back_from_its_folder_and_traces_by_the_view_it_is_told(tmp_path):
    torch.manual_seed(0)
    network, image = JointNetwork().half().float().eval(), torch.randint(255, (1, PIXELS, PIXELS), dtype=torch.uint8)
    save_weights(network, tmp_path, "joint", {"architecture": network.architecture})
    loaded = Models(tmp_path).joint
    with torch.inference_mode():
        encoding = loaded.encode(image)
        four, three = (loaded.trace(encoding, torch.tensor([loaded.views.index(view)])) for view in ("A4C", "A3C"))
        before = network.trace(network.encode(image), torch.tensor([0])).contours
    assert (four.contours - before).abs().max() < 0.1 * (four.contours - three.contours).abs().max()
    assert four.contours.shape[-2:] == (256, 256) and four.landmarks is not None and encoding.contraction is not None


@torch.inference_mode()
def test_a_rough_tracing_is_the_fine_one_at_half_the_size(models):
    network, images = models.joint, np.random.default_rng(0).integers(255, size=(2, PIXELS, PIXELS))
    encoding = network.encode(torch.from_numpy(images))
    fine, rough = (network.trace(encoding, torch.tensor([0, 0]), rough) for rough in (False, True))
    assert torch.allclose(rough.contours, torch.nn.functional.avg_pool2d(fine.contours, 2), atol=1e-3)
    assert torch.equal(rough.cells, fine.cells)


def test_the_quick_network_traces_as_the_stored_one_does(sample, models):
    record = sample.views["A4C"]
    picture = models.shown(record.image, record.grid, models.joint.canvas(record.image > 0, record.grid))
    with torch.inference_mode():
        stored = models.joint.trace(models.joint.encode(torch.from_numpy(picture[None])), torch.tensor([0]))
    quick = models.trace(models.encode([picture]), "A4C")
    is_same = (stored.contours.argmax(dim=1) == quick.contours.argmax(dim=1))[0, ::2, ::2].numpy()
    assert np.mean(is_same[picture > 0]) > 0.998
