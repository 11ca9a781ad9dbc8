"""The hearts that exams are drawn from, and one simulated exam."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from FocusPoseLib.anatomy.heart import Heart, LabelMap
from FocusPoseLib.anatomy.labels import MapLabel
from FocusPoseLib.anatomy.shape_model import ShapeModel
from FocusPoseLib.errors import InputError
from FocusPoseLib.files import replacing
from FocusPoseLib.geometry.views import VIEWS
from FocusPoseLib.simulation.acdc import acdc_patients, acdc_ventricles
from FocusPoseLib.simulation.bmode import Acquisition
from FocusPoseLib.simulation.patient import Disease, MappedPatient, MeasuredPatient, Patient
from FocusPoseLib.simulation.probe import Windows, place_probe
from FocusPoseLib.simulation.scanner import Scanner
from FocusPoseLib.simulation.steering import steer_probe
from FocusPoseLib.simulation.ventricles import Ventricles, pack_ventricles, unpack_ventricles

VALIDATION_HEARTS = ("rodero_06", "rodero_12", "toronto_normal")
REAL_VENTRICLES_SHARE = 0.7  # the whole hearts are few, but only they have their own valves and outflow tracts
HYPERDYNAMIC_SHARE = 0.15  # of the training hearts that contract well
OVERLOADED_SHARE = 0.09  # of the training hearts
BALLOONING_SHARE = 0.3  # of the whole ones, since real ventricles bring their own motion
SPLIT_SEEDS = {"train": 1, "validation": 2, "test": 3}


@dataclass(frozen=True)
class SimulatedExam:
    heart_name: str
    patient: Patient
    views: dict[str, Acquisition]


@dataclass(frozen=True)
class Cohort:
    hearts: dict[str, Heart]  # for those with real ventricles, the donor
    modes: np.ndarray | None = None  # None keeps each heart out of the shape model
    ventricles: dict[str, Ventricles] = field(default_factory=dict)
    training: bool = False  # only then are real ventricles varied
    as_mapped: bool = False  # no heart is reshaped or given a disease

    @classmethod
    @cache
    def from_shape_model(cls) -> Cohort:
        model = ShapeModel.load()
        return cls({"shape model": model.heart}, model.modes)

    @classmethod
    def from_files(cls, paths: Iterable[Path]) -> Cohort:
        return cls(_hearts({path.name.split(".")[0]: LabelMap.read(path) for path in paths}))

    @classmethod
    def of_split(cls, data: Path, split: str, non_commercial: bool = True) -> Cohort:
        """`data` holds the label maps, or the files that `focuspose train whole-hearts` packed."""
        if packed_file(data, split).is_file():
            cohort = cls.unpack(packed_file(data, split))
            whole = {name: heart for name, heart in cohort.hearts.items() if name not in cohort.ventricles}
            return cohort if non_commercial else replace(cohort, hearts=whole, ventricles={})
        cohort = cls.from_files(_whole_heart_files(data, split))
        if split == "train":
            shipped = cls.from_shape_model()
            cohort = cls(shipped.hearts | cohort.hearts, shipped.modes, training=True)
        if not non_commercial:
            return cohort
        patients = acdc_patients(data, split)
        lenders = cls.from_files(_whole_heart_files(data, "train")[:3]) if split == "validation" else cohort
        # Walls that were grown around CT's blood pools leave a gap beside the RV, which no warp can close.
        suitable = [
            heart
            for heart in lenders.hearts.values()
            if all((heart.source.labels == label).any() for label in (MapLabel.LV_WALL, MapLabel.AORTA))
        ]
        if patients and not suitable:
            raise InputError(f"ACDC's {split} patients need a donor: a heart with an LV wall and an aorta")
        donors = dict(zip(patients, cycle(suitable)))
        ventricles = {
            name: acdc_ventricles(data, name, donors[name]) for name in tqdm(patients, "whole hearts", disable=None)
        }
        return replace(cohort, hearts=cohort.hearts | donors, ventricles=ventricles)

    def pack(self, path: Path) -> None:
        """One small file that `unpack` reads with NumPy alone."""
        sources = list({id(heart): heart for heart in self.hearts.values()})
        arrays: dict[str, Any] = {"names": list(self.hearts), "training": self.training}
        arrays["sources"] = [sources.index(id(heart)) for heart in self.hearts.values()]
        for index, heart in zip(arrays["sources"], self.hearts.values(), strict=True):
            arrays |= {f"{index}/labels": heart.source.labels, f"{index}/ijk_to_ras": heart.source.ijk_to_ras}
        arrays |= pack_ventricles(self.ventricles)
        if self.modes is not None:
            arrays["modes"] = self.modes
        with replacing(path) as scratch:
            np.savez_compressed(scratch, **arrays)

    @classmethod
    def unpack(cls, path: Path) -> Cohort:
        with np.load(path) as stored:
            sources = dict(zip(stored["names"].tolist(), map(str, stored["sources"]), strict=True))
            hearts = _hearts(
                {key: LabelMap(stored[f"{key}/labels"], stored[f"{key}/ijk_to_ras"]) for key in set(sources.values())}
            )
            return cls(
                {name: hearts[key] for name, key in sources.items()},
                stored.get("modes"),
                unpack_ventricles(stored),
                bool(stored["training"]),
            )

    def patient(self, heart: str, rng: np.random.Generator) -> Patient:
        if self.as_mapped:
            return MappedPatient(self.hearts[heart], rng)
        ventricles = self.ventricles.get(heart)
        if ventricles and not self.training:
            return MeasuredPatient(self.hearts[heart], ventricles, rng)
        disease = Disease.random(rng)
        if ventricles:
            disease = disease.on_top_of(ventricles, rng)
        vigorous = not ventricles or ventricles.ejection_fraction > 0.6
        if self.training and vigorous and rng.random() < HYPERDYNAMIC_SHARE:
            disease = disease.hyperdynamic(rng)
        if self.training and rng.random() < OVERLOADED_SHARE:
            disease = disease.overloaded(rng)
        elif self.training and not ventricles and rng.random() < BALLOONING_SHARE:
            disease = disease.ballooning(rng)
        if ventricles:
            return MeasuredPatient(self.hearts[heart], ventricles, rng, disease, self.modes)
        return Patient(self.hearts[heart], disease, rng, self.modes)

    def random_heart(self, rng: np.random.Generator) -> str:
        whole = [name for name in self.hearts if name not in self.ventricles]
        real = self.ventricles and (not whole or rng.random() < REAL_VENTRICLES_SHARE)
        return str(rng.choice(list(self.ventricles) if real else whole))

    def exam(
        self,
        rng: np.random.Generator,
        views: Iterable[str] = VIEWS,
        looseness: float = 1.0,
        heart: str | None = None,
        steered: bool = False,
    ) -> SimulatedExam:
        """A `steered` probe is moved until it shows its view. `views` may name further clips, such as A4C_2."""
        heart = heart or self.random_heart(rng)
        patient = self.patient(heart, rng)
        windows = Windows.random(patient, rng, looseness)
        place = steer_probe if steered else place_probe
        probes = {clip: place(clip, patient, windows, rng, looseness) for clip in views}
        return SimulatedExam(
            heart, patient, {clip: Acquisition(patient, probe, Scanner.random(rng)) for clip, probe in probes.items()}
        )

    def exams(self, count: int, seed: int, views: Iterable[str] = VIEWS) -> Iterator[SimulatedExam]:
        """A fixed series that takes the hearts in turn."""
        names = list(self.hearts)
        if self.ventricles:  # ACDC is listed by disease, and a short series should have some of each
            np.random.default_rng(0).shuffle(names)
        for index in range(count):
            yield self.exam(np.random.default_rng((seed, index)), views, heart=names[index % len(names)])


def packed_file(folder: Path, split: str) -> Path:
    return folder / f"{split}_hearts.npz"


def _whole_heart_files(data: Path, split: str) -> list[Path]:
    paths = sorted((data / "hearts" / ("test" if split == "test" else "train")).glob("*.nii.gz"))
    if not paths:
        raise InputError(f"{data} has no label maps under hearts/; see docs/training.md for the layout")
    if split == "test":
        return paths
    held_out = [path for path in paths if path.name.startswith(VALIDATION_HEARTS)]
    if split == "validation":
        return held_out
    extras = sorted((data / "hearts" / "extras").glob("strocchi_*"))
    return [path for path in paths if path not in held_out] + extras


def _hearts(label_maps: dict[str, LabelMap]) -> dict[str, Heart]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(label_maps, pool.map(Heart.from_label_map, label_maps.values()), strict=True))
