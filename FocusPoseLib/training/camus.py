"""CAMUS: real apical frames with cardiologists' contours."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid

REPEATED_FRAME = "patient0033_4CH_ED.png"  # a copy of another patient's image


@dataclass(frozen=True)
class CamusFrame:
    patient: str
    view: str
    phase: str  # ED or ES
    image: np.ndarray  # zero outside the sector only
    labels: np.ndarray  # LV, LV wall and LA; the right heart is unlabelled
    grid: PixelGrid
    spacing_known: bool


def read_camus(data: Path, split: str) -> list[CamusFrame]:
    folder = data / "camus"
    if not (folder / "index.csv").is_file():
        raise InputError(f"{data} has no camus/index.csv; see docs/training.md for the layout")
    with (folder / "index.csv").open(newline="", encoding="utf-8-sig") as index:
        rows = [row for row in csv.DictReader(index) if row["split"] == split and row["file"] != REPEATED_FRAME]
    frames = []
    for row in rows:
        image, labels = (np.array(Image.open(folder / kind / row["file"])) for kind in ("images", "masks"))
        lit = ndimage.minimum_filter(image, 2) > 0
        sector = np.maximum.accumulate(lit, axis=0) & np.maximum.accumulate(lit[::-1], axis=0)[::-1]
        grid = PixelGrid(
            image.shape, (float(row["spacing_x_mm"]), float(row["spacing_y_mm"])), ((image.shape[1] - 1) / 2, 0)
        )
        frames.append(
            CamusFrame(
                row["patient"],
                row["view"],
                row["phase"],
                np.maximum(image, 1) * sector,
                labels,
                grid,
                row["spacing"] == "known",
            )
        )
    return frames
