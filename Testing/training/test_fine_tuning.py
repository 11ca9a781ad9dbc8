"""The model that these start from is of format 1, which is quick and stays the same when the shipped ones change."""

import json
import shutil
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from estimation.changed_records import rescaled
from safetensors.torch import load, save_file

from FocusPoseLib import InputError, Models, analyse, load_result
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import LANDMARKS
from FocusPoseLib.cli import main
from FocusPoseLib.geometry.pose import Pose, turn
from FocusPoseLib.inference.records import Edits
from FocusPoseLib.networks.joint import JointNetwork
from FocusPoseLib.networks.manifest import add_to_manifest, read_manifest
from FocusPoseLib.networks.weights import save_weights
from FocusPoseLib.simulation.export import write_exam
from FocusPoseLib.storage.archive import pack
from FocusPoseLib.storage.folder import ARCHIVE
from FocusPoseLib.training import fine_tuning
from FocusPoseLib.training.examples import KEPT_GRID
from FocusPoseLib.training.loop import Checkpoint
from FocusPoseLib.training.own_exams import OwnExam, find_own_exams, marks_of
from FocusPoseLib.training.recipes import Job
from FocusPoseLib.training.trained_on import TrainedOn

FORMAT_1 = Path(__file__).parents[1] / "storage/format_1"
ONE_STEP = "1e-5"


def fold_of(name):
    return OwnExam(Path(name), Path(name)).fold


def name_in(fold, stem):
    return next(name for number in count() if fold_of(name := f"{stem}_{number}") == fold)


def store(result, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ARCHIVE).write_bytes(pack(result))


def patient(number, views=("A4C", "PLAX")):
    """The stored, reviewed exam with a speckle of this patient's own."""
    result, rng = load_result(FORMAT_1 / "output/cines"), np.random.default_rng(number)
    records = {}
    for view in views:
        record = result.views[view]
        images = record.loop.images ^ (
            rng.integers(2, size=record.loop.images.shape, dtype=np.uint8) * (record.loop.images > 1)
        )
        records[view] = replace(record, loop=replace(record.loop, images=images))
    rejected = dict.fromkeys(result.views.keys() - set(views), "left out")
    edits = replace(result.edits, rejected_clips=rejected)
    return replace(result, views={**result.views, **records}, edits=edits, inputs=(f"file of {number}",))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """As if it had been trained on nobody's own exams."""
    folder = shutil.copytree(FORMAT_1 / "model", tmp_path_factory.mktemp("models") / "start")
    entry = read_manifest(folder)["joint"]
    del entry["held_out_fold"]
    add_to_manifest(folder, "joint", entry)
    return folder


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Five patients, one in each fold."""
    folder = tmp_path_factory.mktemp("reviewed")
    for fold in range(1, 6):
        store(patient(fold), folder / name_in(fold, "Doe_Jane"))
    return folder


@pytest.fixture(scope="module")
def tuned(reviewed, start, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("models") / "tuned", minutes=float(ONE_STEP), model=start, workers=0)
    fine_tuning.fine_tune(job, find_own_exams(reviewed), 2)
    return job.output


@pytest.fixture
def results(reviewed, tmp_path):
    return shutil.copytree(reviewed, tmp_path / "results")


def train(exams, output, model, *more, minutes=ONE_STEP):
    arguments = ["--exams", exams, "-o", output, "--model", model, "--minutes", minutes, "--workers", 0, *more]
    return main(["train", *map(str, arguments)])


def evaluate(exams, model, capsys):
    assert main(["evaluate", "--exams", str(exams), "--model", str(model)]) == 0
    return capsys.readouterr().out


def trained_on(model):
    return TrainedOn.of(read_manifest(model).values())


def test_folds_are_even_and_go_by_the_name_alone():
    assert [fold_of(f"exam-{number:04}") for number in range(1, 9)] == [2, 2, 5, 4, 3, 5, 4, 5]
    assert all(170 < size < 230 for size in np.bincount([fold_of(str(number)) for number in range(1000)])[1:])
    for name in (f"Müller {number}" for number in range(9)):
        assert fold_of(name) == fold_of(unicodedata.normalize("NFD", name).upper())


def test_a_patients_exams_share_a_fold(results):
    for visit in range(5):
        store(patient(9), results / "returning" / f"visit {visit}")
    assert [exam.fold for exam in find_own_exams(results) if exam.patient.name == "returning"] == [
        fold_of("returning")
    ] * 5


def test_both_networks_change_and_the_folder_records_its_patients_without_their_names(tuned, start):
    before, after = read_manifest(start), read_manifest(tuned)
    for name, entry in before.items():
        assert after[name]["sha256"] != entry["sha256"] and after[name]["licence"] == entry["licence"]
    assert [bool(trained_on(tuned).marks & marks_of(patient(fold))) for fold in range(1, 6)] == [1, 0, 1, 1, 1]
    assert not any(b"Doe_Jane" in path.read_bytes() or b"file of" in path.read_bytes() for path in tuned.iterdir())


def test_evaluate_uses_the_models_own_fold(reviewed, tuned, capsys):
    printed = evaluate(reviewed, tuned, capsys)
    assert "1 held-out exams (fold 2)" in printed and "| Your model |" in printed and "left out" not in printed
    assert main(["evaluate", "--exams", str(reviewed), "--model", str(tuned), "--fold", "1"]) == 1
    assert "held out fold 2" in capsys.readouterr().err


def test_trained_patients_are_never_scored_under_another_name_or_analysis(results, tuned, capsys):
    shutil.rmtree(results / name_in(2, "Doe_Jane"))
    (results / name_in(1, "Doe_Jane")).rename(results / name_in(2, "renamed"))
    store(replace(patient(3), inputs=()), results / name_in(2, "by_its_frames"))
    store(replace(patient(33), inputs=patient(3).inputs), results / name_in(2, "another_beat"))
    store(patient(4).with_reviewed(False), results / name_in(2, "returning") / "first")
    store(patient(44), results / name_in(2, "returning") / "second")
    printed = evaluate(results, tuned, capsys)
    assert "No exam could be scored" in printed and "trained on them: 4" in printed and "|" not in printed


def test_an_exam_is_known_again_when_other_models_analyse_it(models):
    again = analyse(FORMAT_1 / "exams/cines", models=models)
    assert marks_of(load_result(FORMAT_1 / "output/cines"), key_frames_only=True) & marks_of(again)


def test_further_fine_tuning_inherits_the_patients(reviewed, tuned, tmp_path, capsys):
    assert train(reviewed, tmp_path / "again", tuned, "--fold", 3) == 0
    assert trained_on(tmp_path / "again").marks > trained_on(tuned).marks
    printed = capsys.readouterr()
    assert "trained on them: 1" in printed.out and "| Your model |" not in printed.out
    assert printed.err.index("reading exams:   0%") < printed.err.index("joint:") < printed.err.index("scoring fold 3")


@pytest.mark.parametrize("change", ["exam", "correction", "fold", "no checkpoint"])
def test_training_again_with_anything_else_is_refused_and_changes_nothing(
    change, results, tuned, start, tmp_path, capsys
):
    output = shutil.copytree(tuned, tmp_path / "mine")
    if change == "correction":
        store(patient(1).with_rejection("foreshortened", "edv_ml"), results / name_in(1, "Doe_Jane"))
    elif change != "fold":
        store(patient(6), results / name_in(1, "new"))
    if change == "no checkpoint":
        (output / "joint.checkpoint").unlink()
    assert train(results, output, start, "--fold", 3 if change == "fold" else 2) == 1
    assert "train into a new folder" in capsys.readouterr().err
    assert read_manifest(output) == read_manifest(tuned)


def test_the_same_exams_go_on_for_more_minutes(reviewed, tuned, start, tmp_path):
    output = shutil.copytree(tuned, tmp_path / "mine")
    minutes = Checkpoint.read(output / "joint.checkpoint").progress.seconds / 60 + 1e-5
    fine_tuning.fine_tune(Job(output, minutes=minutes, model=start, workers=0), find_own_exams(reviewed), 2)
    assert read_manifest(output)["joint"]["steps"] == 2 and trained_on(output) == trained_on(tuned)


def test_a_format_1_model_trains_further_but_is_never_scored(reviewed, tmp_path, capsys):
    assert "did not record its patients" in evaluate(reviewed, FORMAT_1 / "model", capsys)
    assert train(reviewed, tmp_path / "further", FORMAT_1 / "model") == 0
    printed = capsys.readouterr().out
    assert "did not record its patients" in printed and "| Shipped model |" in printed and "| Your model" not in printed


def test_a_format_1_checkpoint_goes_on_without_claiming_to_know_its_patients(reviewed, tuned, start, tmp_path):
    job, exams = Job(tmp_path / "old", minutes=1, model=start, workers=0), find_own_exams(reviewed)
    job.prepare()
    weights = load((tuned / "joint.checkpoint").read_bytes())
    save_file(weights, job.checkpoint("joint"), {"format": "1", "progress": '{"steps": 7, "seconds": 60}'})
    with pytest.raises(InputError, match="give more --minutes"):
        fine_tuning.fine_tune(job, exams, 2)
    with mock.patch.object(fine_tuning, "CALIPER_SHARE", 1e-5):
        for _ in range(2):
            fine_tuning.fine_tune(replace(job, minutes=1 + 1e-5), exams, 2)
            assert read_manifest(job.output)["joint"]["steps"] == 8 and trained_on(job.output).unrecorded


def test_a_blank_table_says_why(results, tuned, capsys):
    store(patient(2, ["A2C"]), results / name_in(2, "Doe_Jane"))
    printed = evaluate(results, tuned, capsys)
    assert "| Your model |  |  |  |  |  |  |" in printed
    assert all(reason in printed for reason in ("has only one", "No LV Dice", "No LVIDd"))
    (results / name_in(2, "Doe_Jane")).rename(results / name_in(3, "moved"))
    assert "No patient falls in fold 2" in evaluate(results, tuned, capsys)


def test_todays_network_is_fine_tuned_too_and_keeps_its_statistics(reviewed, start, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "OWN_PER_STEP", 1)
    new = shutil.copytree(start, tmp_path / "new")
    save_weights(JointNetwork(), new, "joint", {"architecture": JointNetwork.architecture, "licence": "CC BY 4.0"})
    fine_tuning.fine_tune(
        Job(tmp_path / "mine", minutes=float(ONE_STEP), model=new, workers=0), find_own_exams(reviewed), 1
    )
    before, after = (Models(folder).joint for folder in (new, tmp_path / "mine"))
    assert not torch.equal(before.landmark_head.weight, after.landmark_head.weight)
    assert torch.equal(before.coarse.bn1.running_mean, after.coarse.bn1.running_mean)


def test_a_picture_carries_the_users_corrections(reviewed, models):
    result, poses = find_own_exams(reviewed)[0].read(models)
    diastole, systole, plax, _ = fine_tuning.own_pictures(result, poses, ("A4C", "PLAX"))
    area = (result.edits.contours["A4C", "ed"] == Contour.LV).sum() * np.prod(result.views["A4C"].grid.spacing)
    kept_area = (diastole["labels"] == Contour.LV).sum() * np.prod(KEPT_GRID.spacing) / diastole["zoom"] ** 2
    assert kept_area == pytest.approx(area, rel=0.01)
    assert (diastole["contraction"], systole["contraction"]) == (0, 1)
    (points,) = result.edits.calipers.values()
    true = poses["PLAX"].apply(result.views["PLAX"].grid.to_mm(points))
    assert (plax["landmarks"][-4:] @ plax["pose"][:3, :2].T + plax["pose"][:3, 3]) / plax["zoom"] == pytest.approx(
        true, abs=0.01
    )


def test_a_picture_carries_border_points_and_landmarks(models, tmp_path):
    plain = replace(patient(0).refitted(), edits=Edits())
    grid, cavity = plain.views["A4C"].grid, np.argwhere(plain.views["A4C"].contours["es"] == Contour.LV)[:, ::-1]
    wall, hinge = cavity[cavity[:, 0].argmax()] + (12, 0), cavity.mean(axis=0) + np.array([-60, 40])
    edited = plain.with_border_points("A4C", "es", [wall]).with_landmarks("A4C", "es", {"tricuspid_left": hinge})
    store(edited.with_reviewed(), tmp_path)
    result, poses = OwnExam(tmp_path, tmp_path).read(models)
    before, after = (list(fine_tuning.own_pictures(each, poses, ("A4C",)))[1] for each in (plain, result))
    assert (after["labels"] == Contour.LV).sum() > 1.03 * (before["labels"] == Contour.LV).sum()
    taught = after["landmarks"][LANDMARKS.index("tricuspid_left")] @ after["pose"][:3, :2].T + after["pose"][:3, 3]
    assert taught / after["zoom"] == pytest.approx(poses["A4C"].apply(grid.to_mm(hinge)), abs=0.01)

    store(edited.with_rejection("foreshortened", "edv_ml").with_reviewed(), tmp_path)
    assert not list(fine_tuning.own_pictures(*OwnExam(tmp_path, tmp_path).read(models), ("A4C",)))


def test_a_wrongly_estimated_scale_teaches_no_wrong_size(sample):
    def size(record):
        result = replace(sample, views={"A4C": sample.views["A4C"], "A2C": record})
        return next(fine_tuning.own_pictures(result, result.placement.solution.poses, ("A2C",)))["size"]

    record = sample.views["A2C"]
    assert size(rescaled(record, 1.15, scale_source="estimated")) == pytest.approx(size(record), rel=0.06)


def test_tracked_poses_are_truth_in_any_frame(cohort, models, tmp_path):
    exam = tmp_path / "exam"
    write_exam(next(cohort.exams(1, 41, ("A4C", "PLAX"))), exam, "exam")
    tracked = OwnExam(exam, exam)
    (result, expected), digest = tracked.read(models), tracked.digest()
    assert len(result.inputs) == 2
    views = json.loads((exam / "truth.json").read_text())["views"]
    tracker = Pose(turn((1, 2, 3), 100), np.array([500, 0, -80.0])).matrix
    moved = {view.lower(): {"ijk_to_ras": (tracker @ entry["ijk_to_ras"]).tolist()} for view, entry in views.items()}
    (exam / "truth.json").write_text(json.dumps({"views": moved}), encoding="utf-16")
    assert tracked.digest() != digest
    for view, pose in tracked.read(models)[1].items():
        assert pose.matrix == pytest.approx(expected[view].matrix, abs=1e-3)

    moved["plax"]["ijk_to_ras"] = np.transpose(moved["plax"]["ijk_to_ras"]).tolist()
    (exam / "truth.json").write_text(json.dumps({"views": moved}))
    with pytest.raises(InputError, match="last column"):
        tracked.read(models)
