"""Caliper accuracy: Table 1 of Sofka et al. for each variant in the model folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from FocusPoseLib.anatomy.calipers import caliper_lengths
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.evaluation.tables import share, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Case, Trial
from FocusPoseLib.inference.caliper_tracking import with_calipers
from FocusPoseLib.inference.evidence import view_evidence
from FocusPoseLib.inference.recognition import recognise
from FocusPoseLib.networks.calipers import VARIANTS, CaliperNetwork, variant_file
from FocusPoseLib.networks.manifest import read_manifest
from FocusPoseLib.networks.models import Models
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.options import FileOptions

OUTSIDE_FIGURES = {"lvidd_mm": "LVIDd", "lvids_mm": "LVIDs"}


@dataclass
class Scores:
    """A value per frame; NaN where the calipers are withheld."""

    length: list[float] = field(default_factory=list)
    temporal: list[float] = field(default_factory=list)
    jitter: list[float] = field(default_factory=list)
    walls: list[float] = field(default_factory=list)

    def add(self, found: np.ndarray, true: np.ndarray, is_rodero: bool) -> None:
        known = ~np.isnan(true).any(axis=(1, 2))
        lengths, true_lengths, steps = caliper_lengths(found), caliper_lengths(true), known[1:] & known[:-1]

        def movement(points: np.ndarray) -> np.ndarray:
            return np.linalg.norm(np.diff(points[:, 1:3], axis=0), axis=2).mean(axis=1)

        self.length += (100 * np.abs(lengths[:, 1] / true_lengths[:, 1] - 1))[known].tolist()
        self.temporal += (100 * movement(found) / lengths[1:, 1])[steps].tolist()
        self.jitter += movement(found - true)[steps].tolist()
        # Only the Rodero hearts have walls of their own; the others' are grown.
        self.walls += np.abs(lengths - true_lengths)[known & is_rodero, ::2].mean(axis=1).tolist()

    def row(self) -> list[object]:
        length, temporal = (
            np.percentile(worst_if_withheld(self.length), (50, 75, 95)),
            np.percentile(worst_if_withheld(self.temporal), (75, 95)),
        )
        means = [worst_if_withheld(errors).mean() if errors else "" for errors in (self.jitter, self.walls)]
        return [*length, *temporal, *means, share(np.isfinite(self.length))]


def _reported(result: Result, frames: int) -> np.ndarray:
    """(frame, 4, 2) pixels; NaN where they are withheld, for whatever reason."""
    return _filled(result.measurements.calipers(frame) for frame in range(frames))


def _filled(calipers: Iterable[ArrayLike | None]) -> np.ndarray:
    return np.array([np.full((4, 2), np.nan) if points is None else points for points in calipers])


def _with_each(result: Result, clip: Clip, networks: Mapping[str, CaliperNetwork], models: Models) -> dict[str, Result]:
    """As the result would be with each of these networks, in the crop that the landmarks give."""
    if not networks:
        return {}
    guide = view_evidence(recognise(clip, FileOptions("PLAX"), models), "PLAX", models).caliper_guide
    tracked = {name: with_calipers(result.views["PLAX"], clip.frames(), each, guide) for name, each in networks.items()}
    return {name: replace(result, views={**result.views, "PLAX": record}) for name, record in tracked.items()}


def _outside_row(name: str, cases: Sequence[Case], figure: str) -> list[object]:
    true = np.array([case.truth[figure] for case in cases])
    found = np.array([case.result.measurements.linear[figure] for case in cases], float)
    medians = [np.median(worst_if_withheld(100 * np.abs(values / true - 1))) for values in (found, np.median(true))]
    bias = np.ma.median(np.ma.masked_invalid(100 * (found / true - 1)))
    return [name, OUTSIDE_FIGURES[figure], *medians, bias, share(np.isfinite(found))]


def outside_table(sets: Mapping[str, Sequence[Case]]) -> str:
    rows = [
        _outside_row(name, known, figure)
        for name, cases in sets.items()
        for figure in OUTSIDE_FIGURES
        if (known := [case for case in cases if case.truth.get(figure)])
    ]
    title = (
        "Median error (%) on the outside exams. Their LVID is taken a quarter of the way from base to apex and ours "
        "just past the mitral leaflet tips, so part of the error is that difference."
    )
    return table(title, ["Exams", "Figure", "Calipers", "Constant length", "Bias", "Measured"], rows)


def caliper_tables(trial: Trial) -> Iterator[str]:
    manifest = read_manifest(trial.models.folder)
    names = {variant: variant_file(variant) for variant in VARIANTS if variant_file(variant) in manifest}
    networks = {variant: trial.models.load_calipers(name) for variant, name in names.items()}
    in_use = f"{manifest['calipers']['variant']}, trained further (in use)"
    scores: dict[str, Scores] = defaultdict(Scores)
    true_lengths = []
    for case in trial.cines:
        assert case.plax is not None
        grid = case.plax.grid
        true = grid.to_mm(_filled(case.truth["views"]["PLAX"]["calipers"]))
        true_lengths += caliper_lengths(true)[:, 1].tolist()
        results = _with_each(case.result, case.plax.clip("PLAX"), networks, trial.models) | {in_use: case.result}
        for name, result in results.items():
            scores[name].add(grid.to_mm(_reported(result, len(true))), true, case.truth["heart"].startswith("rodero"))
    constant = np.nanpercentile(100 * np.abs(np.nanmedian(true_lengths) / np.array(true_lengths) - 1), (50, 75, 95))
    rows = [["Constant length", *constant, *[""] * 5], *([variant, *score.row()] for variant, score in scores.items())]
    header = [
        "Network",
        "Length 50th %",
        "75th",
        "95th",
        "Temporal 75th %",
        "95th",
        "Jitter mm",
        "Wall mm",
        "Frames measured",
    ]
    exams = trial.describe(len(trial.cines), "cine exams")
    yield table(f"LVID error just past the leaflet tips, in every PLAX frame of {exams}.", header, rows, digits=2)
    if trial.outside:
        yield outside_table(trial.outside)
