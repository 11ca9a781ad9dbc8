"""The real pictures that may be trained on: CAMUS, the model-labelled clips, and pictures of no heart."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.anatomy.landmarks import MITRAL
from FocusPoseLib.anatomy.long_axis import long_axis
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.inference.view_records import first_grid
from FocusPoseLib.reading.clip import open_clip
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.resources import RESOURCES
from FocusPoseLib.training.camus import CamusFrame, read_camus
from FocusPoseLib.training.examples import PoseTruth, Truth, example_from_picture
from FocusPoseLib.training.feed import Item

CLIP_LABELS = RESOURCES / "Labels" / "clips.json"
PAINTING_ORDER = ("RV", "RA", "LA", "AORTA", "LV_WALL", "LV")
NEIGHBOURS = 3  # frames on each side of a labelled one, to which its contours are carried
NO_HEART = ("lung", "IVC", "abdomen", "small_parts", "M-mode")  # the rest of other_views/ are hearts under colour
OTHER_ROWS, OTHER_FRAMES = 288, 6


@dataclass(frozen=True)
class RealFrames:
    camus: list[Item] = field(default_factory=list)
    clips: list[Item] = field(default_factory=list)
    others: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def read(cls, data: Path) -> RealFrames:
        return cls(camus_examples(read_camus(data, "train")), list(clip_examples(data)), list(other_pictures(data)))


def camus_examples(frames: list[CamusFrame]) -> list[Item]:
    """A clip's end-diastolic long axis places its end-systolic frame too."""
    axes = {(frame.patient, frame.view): long_axis(frame.labels, frame.grid) for frame in frames if frame.phase == "ED"}
    return [_placed(frame, *axis) for frame in frames if (axis := axes.get((frame.patient, frame.view)))]


def _placed(frame: CamusFrame, apex: np.ndarray, base: np.ndarray) -> Item:
    axis_in_image = Pose.from_axes(np.append((apex + base) / 2, 0), (1, 0, 0), np.append(base - apex, 0))
    usual_plane = Pose.from_axes((0, 0, 0), pose_prior()[frame.view].pose.rotation[:, 0], (0, 0, 1))
    truth = Truth(
        frame.view,
        usual_plane @ axis_in_image.inverse(),
        PoseTruth.IN_PLANE,
        float(np.linalg.norm(base - apex)),
        contraction=float(frame.phase == "ES"),
        left_heart_only=True,
        view_weight=0.5,  # most real pictures are apical, which must not become the rule
        known_landmarks=("apex", *MITRAL),
    )
    return example_from_picture(frame.image, frame.labels, frame.grid, truth)


def painted_polygons(polygons: dict[str, Any], shape: tuple[int, int]) -> np.ndarray:
    labels = np.zeros(shape, np.uint8)
    for name in (name for name in PAINTING_ORDER if name in polygons):
        cv2.fillPoly(labels, [np.round(polygons[name]).astype(np.int32)], (int(Contour[name]),))
    return labels


def carried_labels(labels: np.ndarray, labelled: np.ndarray, image: np.ndarray) -> np.ndarray:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(image, labelled, None)  # type: ignore[call-overload]
    rows, columns = np.indices(labels.shape, np.float32)
    return cv2.remap(labels, columns + flow[..., 0], rows + flow[..., 1], cv2.INTER_NEAREST)


def clip_examples(data: Path) -> Iterator[Item]:
    """Their contours are model-labelled and rough, so they give no landmarks."""
    for file, entry in json.loads(CLIP_LABELS.read_bytes())["clips"].items():
        if entry.get("rough"):  # much of the border had to be inferred
            continue
        clip = open_clip(data / "clips" / file)
        frames, grid = list(clip.frames()), first_grid(clip, FileOptions())
        for key, polygons in entry["frames"].items():
            index, labels = int(key), painted_polygons(polygons, grid.shape)
            for image in frames[max(index - NEIGHBOURS, 0) : index + NEIGHBOURS + 1]:
                contraction = float(polygons["phase"] == "es") if image is frames[index] else None
                truth = Truth(entry["view"], contraction=contraction)
                yield example_from_picture(image, carried_labels(labels, frames[index], image), grid, truth)


def other_pictures(data: Path) -> Iterator[np.ndarray]:
    with (data / "other_views" / "index.csv").open(newline="", encoding="utf-8-sig") as index:
        files = [row["file"] for row in csv.DictReader(index) if row["shows"] in NO_HEART]
    for file in files:
        clip = open_clip(data / "other_views" / file)
        for frame in clip.frames(np.unique(np.linspace(0, clip.header.frames - 1, OTHER_FRAMES).astype(int)).tolist()):
            left, top, columns, rows = cv2.boundingRect(frame)
            size = round(columns * OTHER_ROWS / rows), OTHER_ROWS
            yield cv2.resize(frame[top : top + rows, left : left + columns], size, interpolation=cv2.INTER_AREA)
