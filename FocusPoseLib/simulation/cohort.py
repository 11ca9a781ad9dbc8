"""The hearts that exams are drawn from, and one simulated exam."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from FocusPoseLib.anatomy.heart import Heart, LabelMap
from FocusPoseLib.anatomy.shape_model import ShapeModel
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.simulation.bmode import Acquisition, Scanner
from FocusPoseLib.simulation.patient import Disease, Patient
from FocusPoseLib.simulation.probe import Windows, place_probe

VALIDATION_HEARTS = ("rodero_06", "rodero_12", "toronto_normal")
SPLIT_SEEDS = {"train": 1, "validation": 2, "test": 3}


@dataclass(frozen=True)
class SimulatedExam:
    heart_name: str
    patient: Patient
    views: dict[str, Acquisition]


@dataclass(frozen=True)
class Cohort:
    hearts: dict[str, Heart]
    modes: np.ndarray | None = None  # None keeps each heart out of the shape model

    @classmethod
    def from_shape_model(cls) -> Cohort:
        model = ShapeModel.load()
        return cls({"shape model": model.heart}, model.modes)

    @classmethod
    def from_files(cls, paths: Iterable[Path]) -> Cohort:
        return cls({path.name.split(".")[0]: Heart.from_label_map(LabelMap.read(path)) for path in paths})

    @classmethod
    def of_split(cls, data: Path, split: str) -> Cohort:
        paths = sorted((data / "hearts" / ("test" if split == "test" else "train")).glob("*.nii.gz"))
        if not paths:
            raise InputError(f"{data} has no label maps under hearts/; see docs/training.md for the layout")
        if split == "test":
            return cls.from_files(paths)
        held_out = [path for path in paths if path.name.startswith(VALIDATION_HEARTS)]
        if split == "validation":
            return cls.from_files(held_out)
        own = [path for path in paths if path not in held_out] + sorted((data / "hearts" / "extras").glob("strocchi_*"))
        shipped = cls.from_shape_model()
        return cls(shipped.hearts | cls.from_files(own).hearts, shipped.modes)

    def exam(
        self, rng: np.random.Generator, views: Iterable[str] = VIEWS, looseness: float = 1.0, heart: str | None = None
    ) -> SimulatedExam:
        heart = heart or str(rng.choice(list(self.hearts)))
        patient = Patient(self.hearts[heart], Disease.random(rng), rng, self.modes)
        windows = Windows.random(patient, rng, looseness)
        probes = [place_probe(view, patient, windows, rng, looseness) for view in views]
        return SimulatedExam(
            heart, patient, {probe.view: Acquisition(patient, probe, Scanner.random(rng)) for probe in probes}
        )

    def exams(self, count: int, seed: int, views: Iterable[str] = VIEWS) -> Iterator[SimulatedExam]:
        """A fixed series that takes the hearts in turn."""
        names = list(self.hearts)
        for index in range(count):
            yield self.exam(np.random.default_rng((seed, index)), views, heart=names[index % len(names)])
