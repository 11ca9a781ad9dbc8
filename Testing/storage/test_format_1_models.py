"""Model folders and checkpoints of format 1. Nothing here reads the shipped networks."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from safetensors.torch import save_file

from FocusPoseLib import Models, analyse
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.networks.calipers import CaliperNetwork
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.reading.options import Options
from FocusPoseLib.simulation.cohort import packed_file
from FocusPoseLib.storage.migrations.models import Format1Network
from FocusPoseLib.training.caliper_samples import PlaxClips, caliper_losses
from FocusPoseLib.training.loop import train
from FocusPoseLib.training.optimiser import make_optimisers
from FocusPoseLib.training.recipes import Job, train_joint

FORMAT_1 = Path(__file__).with_name("format_1")
OUTPUTS, GAVE, PROGRESS = (
    json.loads((FORMAT_1 / f"{name}.json").read_text()) for name in ("networks", "model", "training")
)


@pytest.fixture(scope="module")
def old_models():
    return Models(FORMAT_1 / "model")


@pytest.fixture(scope="module")
def result(old_models):
    """At the end-systoles that 0.1.0 took, which were wherever the traced cavity was smallest."""
    systoles = [f"{view}.dcm={gave['systole_frame']}" for view, gave in GAVE.items()]
    return analyse(FORMAT_1 / "exams/cines", Options.from_arguments(systoles=systoles), models=old_models)


@torch.inference_mode()
def test_the_networks_put_out_what_they_did(old_models):
    stored = [sitk.ReadImage(FORMAT_1 / f"output/cines/{view}.nrrd") for view in ("A4C", "PLAX")]
    images = torch.from_numpy(np.stack([sitk.GetArrayFromImage(image)[0, :128, 36:164] for image in stored]))
    joint, views, own = old_models.joint, torch.tensor([0, 2]), torch.tensor([0, 1])
    tracing = joint.trace(encoding := joint.encode(images), views)
    planes = joint.place(tracing, views)
    unzoomed = planes.rotation, planes.translation, torch.ones(2)
    distances, spreads = joint.crossings(tracing.cells, views, unzoomed, own, 1 - own)
    calipers = old_models.calipers(images[None, :, 16:112, 32:96])
    found = {
        "classes": encoding.classes,
        "flips": encoding.flips,
        "contours": tracing.contours[:, :, 8::24, 8::24],
        "rotation": planes.rotation,
        "translation": planes.translation,
        "size": planes.size,
        "precision": planes.precision_factor,
        "distances": distances[:, ::37],
        "line_spreads": spreads[:, ::37],
        "calipers": calipers.points,
        "caliper_spreads": calipers.spreads,
    }
    for name, values in found.items():
        assert values.numpy() == pytest.approx(np.array(OUTPUTS[name]), abs=1e-3), name


@pytest.mark.parametrize("view", GAVE)
def test_an_exam_comes_out_nearly_as_it_did(result, view):
    """Only nearly: there are three shifted looks for five, and the pose is a mean over all frames, not two."""
    record, gave = result.views[view], GAVE[view]
    pose, old = record.predicted.pose, Pose.from_matrix(gave["image_to_heart"])
    # 0.1.0 masked the tip and one side of this A2C's fan, so the network now sees an eighth more of it.
    millimetres, area = (2.5, 0.035) if view == "A2C" else (1, 0.015)
    assert (record.frame, record.systole) == (gave["frame"], gave["systole_frame"])
    assert record.confidence == pytest.approx(gave["confidence"], abs=0.03)
    assert pose.degrees_to(old) < 1.5
    assert np.linalg.norm(pose.apply(record.centre_mm) - old.apply(record.centre_mm)) < millimetres
    diastole, systole = (
        (record.contours[key] == Contour.LV).sum() / gave["cavity_pixels"][key] for key in ("ed", "es")
    )
    assert diastole == pytest.approx(1, abs=area) and systole == pytest.approx(1, abs=2 * area)
    if gave["calipers"]:
        assert record.calipers == pytest.approx(np.array(gave["calipers"]), abs=0.6)


def test_what_it_cannot_supply_is_absent(result):
    for record in result.views.values():
        assert record.contraction is None and not any(record.landmarks.values())


@pytest.mark.parametrize(
    ("name", "given", "words"), [("A3C.dcm", [], "named"), ("other.dcm", ["A3C=other.dcm"], "given as")]
)
def test_a_view_that_it_does_not_know_is_passed_over_for_that_reason(name, given, words, old_models, tmp_path):
    shutil.copy(FORMAT_1 / "exams/stills/A4C.dcm", tmp_path)
    shutil.copy(FORMAT_1 / "exams/stills/A2C.dcm", tmp_path / name)
    result = analyse(tmp_path, Options.from_arguments(given, None, None, None, None), models=old_models)
    assert list(result.views) == ["A4C"]
    assert f"{words} A3C" in result.passed_over[name] and "does not know" in result.passed_over[name]


def test_a_caliper_checkpoint_opens_whole_and_goes_on(cohort, tmp_path):
    job = Job(shutil.copytree(FORMAT_1 / "training", tmp_path / "model"), workers=0)
    network, sums = CaliperNetwork(job.variant_begun("calipers_fcn")), []
    with job.feed(PlaxClips(cohort)) as clips:

        def losses(rng):
            sums.append(sum(weight.detach().double().abs().sum().item() for weight in network.parameters()))
            return caliper_losses(network, clips, None, rng)

        progress = train(network, losses, job.checkpoint("calipers_fcn"), PROGRESS["seconds"] / 60 + 1e-5, 1e-3, 0, {})
    assert sums == [pytest.approx(PROGRESS["sum_of_absolute_weights"], rel=1e-6)]
    assert progress.steps == PROGRESS["steps"] + 1


def test_a_joint_checkpoint_goes_on_in_its_own_architecture(old_models, cohort, tmp_path):
    """A real one is too large to keep, so this one is laid out like it. Its optimiser state goes by position."""
    names = {weight: name for name, weight in old_models.joint.named_parameters()}
    muon, adam = ([*each.param_groups[0]["params"]] for each in make_optimisers(old_models.joint, 1e-3))
    orders = [" ".join(names[weight] for weight in weights).encode() for weights in (muon, adam)]
    assert [hashlib.sha256(order).hexdigest()[:16] for order in orders] == OUTPUTS["optimiser_order"]
    tensors = {f"network/{name}": value.contiguous() for name, value in old_models.joint.state_dict().items()}
    tensors |= {f"0/{index}/momentum": torch.zeros(weight.shape) for index, weight in enumerate(muon)}
    for index, weight in enumerate(adam):
        state = {
            "step": torch.tensor(7.0),
            "exp_avg": torch.zeros(weight.shape),
            "exp_avg_sq": torch.ones(weight.shape),
        }
        tensors |= {f"1/{index}/{name}": value for name, value in state.items()}
    job = Job(tmp_path / "model", tmp_path, minutes=1 + 1e-5, non_commercial=False, workers=0)
    job.prepare()
    save_file(tensors, job.checkpoint("joint"), {"format": "1", "progress": '{"steps": 7, "seconds": 60}'})
    replace(cohort, modes=None).pack(packed_file(tmp_path, "train"))
    train_joint(job)
    resumed = Models(job.output).joint
    assert isinstance(resumed, Format1Network) and read_manifest(job.output)["joint"]["steps"] == 8
    assert torch.allclose(resumed.to_tokens.weight, old_models.joint.to_tokens.weight, atol=1e-3)
