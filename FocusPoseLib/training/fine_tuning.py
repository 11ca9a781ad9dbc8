"""Adapts the networks to a user's own exams. Simulated ones stay in the mix, so that nothing is forgotten."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from FocusPoseLib.anatomy import landmarks
from FocusPoseLib.anatomy.frame import TYPICAL_LV_LENGTH_MM
from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.advice import long_axis_ends
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.networks.calipers import CaliperNetwork
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.weights import best_device
from FocusPoseLib.simulation.cohort import Cohort
from FocusPoseLib.training.caliper_samples import PlaxClips, caliper_losses, still_clip
from FocusPoseLib.training.camus import read_camus
from FocusPoseLib.training.examples import PoseTruth, Truth, example_from_picture
from FocusPoseLib.training.feed import Item, PackedPool
from FocusPoseLib.training.loop import Checkpoint
from FocusPoseLib.training.own_exams import OwnExam, marks_of, read_own_exams
from FocusPoseLib.training.pose_losses import joint_losses
from FocusPoseLib.training.real_frames import camus_examples
from FocusPoseLib.training.recipes import (
    NON_COMMERCIAL_LICENCE,
    Job,
    Losses,
    complete_model_folder,
    fit,
    starting_joint,
)
from FocusPoseLib.training.rendering import JointExams
from FocusPoseLib.training.trained_on import TrainedOn

MINUTES = 5.0
LEARNING_RATE = 8e-4
# Half the batch of a rebuild, and half of it the user's: a processor takes only a few hundred steps in all.
SIMULATED_EXAMS_PER_STEP, OWN_PER_STEP, CAMUS_PER_STEP = 1, 9, 2
STEPS_PER_RENDERING = 4  # without workers, rendering for every step would take a fifth of the time
CALIPER_SHARE = 0.25  # of the minutes, on top, if any calipers were set
OWN_CALIPER_SHARE = 0.4  # of a batch
TRACED_LANDMARKS = ("apex", *landmarks.MITRAL, *landmarks.TRICUSPID, *landmarks.AORTIC, *landmarks.RV_INSERTIONS)


def own_pictures(result: Result, poses: Mapping[str, Pose], views: Sequence[str]) -> Iterator[Item]:
    """The traced key frames of those clips whose view is one of `views`."""
    cavity = result.measurements.cavity
    length = TYPICAL_LV_LENGTH_MM if cavity is None else float(np.linalg.norm(np.subtract(*long_axis_ends(cavity))))
    for clip, record in result.views.items():
        grid = result.placement.grid(clip)  # the pose is for the scale that the fit gave an estimated one
        for phase in KEY_PHASES if view_of(clip) in views else ():
            frame, labels = record.key_frame(phase), result.measurements.contours(clip, phase)
            if frame is None or labels is None:
                continue
            by_hand = dict(result.edits.landmarks.get((clip, phase), {}))
            if clip == "PLAX" and frame in result.edits.calipers:
                by_hand |= zip(landmarks.CALIPERS, result.edits.calipers[frame], strict=True)
            truth = Truth(
                view_of(clip),
                poses[clip],
                PoseTruth.FULL,
                length,
                contraction=None if record.systole is None else float(phase == "es"),  # a still's phase is assumed
                known_landmarks=(*TRACED_LANDMARKS, *by_hand),
                landmarks={name: grid.to_mm(point) for name, point in by_hand.items()},
            )
            yield example_from_picture(record.loop.image_of(frame), labels, grid, truth)


def _caliper_clips(result: Result) -> Iterator[Item]:
    for frame, points in result.edits.calipers.items():
        record = result.views["PLAX"]
        if frame in record.loop.frames:
            yield still_clip(record.loop.image_of(frame), record.grid, record.grid.to_mm(points))


def _with_statistics_frozen(network: nn.Module, losses: Losses) -> Losses:
    """Batch statistics of one simulated patient and a few pictures are too noisy to replace those of a long run."""

    def frozen(rng: np.random.Generator) -> dict[str, Tensor]:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return losses(rng)

    return frozen


def _learned_so_far(job: Job, start: Mapping[str, Any], inputs: str) -> TrainedOn:
    """What the output folder's weights already know. Refuses to give them, or their place, to other exams."""
    begun, held = Checkpoint.read(job.checkpoint("joint")), job.trained().get("joint")
    if begun and begun.facts is None:
        if begun.progress.seconds >= 60 * (job.minutes or MINUTES):
            raise InputError(
                f"{job.output.name} has had its {begun.progress.seconds / 60:.1f} minutes, on exams that it does not "
                "record; give more --minutes, or train into a new folder"
            )
        return TrainedOn(unrecorded=True)
    facts = begun.facts if begun else None if held == start.get("joint") else held
    if facts is not None and facts.get("inputs") != inputs:
        raise InputError(
            f"{job.output.name} was trained with other exams or corrections, another fold or another model; train into "
            f"a new folder, with --model {job.output.name} if it is to go on from this one"
        )
    return TrainedOn.of([facts or {}])


def fine_tune(job: Job, exams: Sequence[OwnExam], fold: int) -> None:
    """On the patients of the other folds."""
    job.prepare()
    exams, models = [exam for exam in exams if exam.fold != fold], Models(job.model)
    if not exams:
        raise InputError(f"Every patient falls in fold {fold}, which leaves none to train on; add patients")
    start = read_manifest(models.folder)
    parts = [str(fold), start.get("joint", {}).get("sha256", ""), *sorted(exam.digest() for exam in exams)]
    inputs = hashlib.sha256(" ".join(parts).encode()).hexdigest()
    trained_on, network = (
        TrainedOn.of(start.values()) | _learned_so_far(job, start, inputs),
        starting_joint(job, models.folder),
    )

    pictures, clips, camus = (PackedPool(best_device()) for _ in range(3))
    marks: set[str] = set()
    for result, poses in read_own_exams(exams, models, "reading exams"):
        pictures.add(own_pictures(result, poses, network.views))
        clips.add(_caliper_clips(result))
        marks |= marks_of(result, key_frames_only=True)
    if not pictures:
        raise InputError("None of the exams to train on has contours: they were placed by hand, or were rejected")
    if job.data and job.non_commercial:
        camus.add(camus_examples(read_camus(job.data, "train")))
    facts: dict[str, Any] = {"inputs": inputs, "held_out_fold": fold}
    facts |= (trained_on | TrainedOn(frozenset(marks))).as_facts()

    cohort, licence = Cohort.from_shape_model(), NON_COMMERCIAL_LICENCE if camus else start["joint"]["licence"]
    pools = [(pool, count) for pool, count in ((pictures, OWN_PER_STEP), (camus, CAMUS_PER_STEP)) if pool]
    with job.feed(JointExams(cohort), STEPS_PER_RENDERING) as feed:
        losses = partial(joint_losses, network, feed, pools, exam_count=SIMULATED_EXAMS_PER_STEP)
        fit(
            "joint",
            network,
            _with_statistics_frozen(network, losses),
            job,
            MINUTES,
            LEARNING_RATE,
            licence=licence,
            **facts,
        )
    if clips:
        begun = job.variant_begun("calipers")
        calipers = CaliperNetwork(begun) if begun else models.calipers
        facts |= {"licence": start["calipers"]["licence"], "variant": begun or start["calipers"]["variant"]}
        shorter = replace(job, minutes=(job.minutes or MINUTES) * CALIPER_SHARE)
        with job.feed(PlaxClips(cohort), STEPS_PER_RENDERING) as feed:
            losses = partial(caliper_losses, calipers, feed, clips, real_share=OWN_CALIPER_SHARE)
            fit(
                "calipers",
                calipers,
                _with_statistics_frozen(calipers, losses),
                shorter,
                MINUTES,
                LEARNING_RATE,
                **facts,
            )
    complete_model_folder(replace(job, non_commercial=True))
