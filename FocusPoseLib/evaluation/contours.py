"""Contours, and the volumes that follow from them, against cardiologists' on CAMUS."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from tqdm import tqdm

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.estimation.figures import FIGURES
from FocusPoseLib.estimation.simpson import disk_volume_ml
from FocusPoseLib.evaluation.agreement import Agreement, agreement_table
from FocusPoseLib.evaluation.bland_altman import write_bland_altman
from FocusPoseLib.evaluation.long_axis_function import LongAxisFunction, long_axis_table
from FocusPoseLib.evaluation.tables import dice, share, table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Trial, result_or_none, still_record
from FocusPoseLib.files import itk_name, replacing
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.networks.models import Models
from FocusPoseLib.pipeline import Source
from FocusPoseLib.reading.clip import clip_from_array
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.training.camus import CamusFrame

# CAMUS has two frames of each view, and EF needs a whole cycle. Blends of the two would not be real images.
BEAT = ("es", "ed", "ed", "es", "es", "ed", "ed", "es")
FRAME_MS = 200
WRONG_SCALES = (0.5, 0.67, 1.5)
APICAL = {"A4C": "4CH", "A2C": "2CH"}
SIDES = ("FocusPose", "experts")
PLOT = "camus-agreement.png"

Masks = Mapping[str, np.ndarray]  # by key phase


@dataclass(frozen=True, eq=False)
class Tracing:
    view: str
    grid: PixelGrid
    experts: Masks
    automatic: Masks  # at the frames that FocusPose chose
    is_used: bool = True
    has_right_phases: bool = True
    function: LongAxisFunction | None = None

    def dice(self, phase: str, label: Contour) -> float:
        return dice(self.experts[phase] == label, self.automatic[phase] == label) if phase in self.automatic else 0.0


def _cine(images: Masks, view: str, grid: PixelGrid) -> Source:
    frames, times = np.stack([images[phase] for phase in BEAT]), np.arange(len(BEAT)) * FRAME_MS
    return Source(partial(clip_from_array, frames, view, times_ms=times), FileOptions(view, grid.spacing, "none"))


def trace_cine(frames: Mapping[str, CamusFrame], models: Models) -> Tracing:
    view, grid = frames["ed"].view, frames["ed"].grid
    experts = {phase: frame.labels for phase, frame in frames.items()}
    result = result_or_none({view: _cine({phase: frame.image for phase, frame in frames.items()}, view, grid)}, models)
    function = LongAxisFunction.of(result, experts, grid)
    if result is None:
        return Tracing(view, grid, experts, {}, False, False, function)
    record = result.views[view]
    chosen = tuple(BEAT[frame] for frame in (record.frame, record.systole) if frame is not None)
    return Tracing(
        view, grid, experts, record.contours, view in result.measurements.measured_views, chosen == KEY_PHASES, function
    )


def _edv_and_ef(masks: Masks, grid: PixelGrid) -> tuple[float, float]:
    """By single-plane disks. NaN for what is missing."""
    edv, esv = ((phase in masks and disk_volume_ml([(masks[phase], grid)])) or np.nan for phase in KEY_PHASES)
    return edv, 100 * (1 - esv / edv)


def _found_and_true(tracings: Sequence[Tracing]) -> tuple[np.ndarray, np.ndarray]:
    """Each (tracing, EDV or EF)."""
    found = [_edv_and_ef(each.automatic if each.is_used else {}, each.grid) for each in tracings]
    return np.array(found), np.array([_edv_and_ef(each.experts, each.grid) for each in tracings])


def single_plane_agreements(tracings: Sequence[Tracing]) -> dict[str, Agreement]:
    """No EDV for A2C, whose spacing is only assumed."""
    agreements = {}
    for view, name, column in (("A4C", "ef_percent", 1), ("A4C", "edv_ml", 0), ("A2C", "ef_percent", 1)):
        if group := [each for each in tracings if each.view == view]:
            found, true = (side[:, column].tolist() for side in _found_and_true(group))
            agreements[f"{view} {FIGURES[name].label}"] = Agreement(FIGURES[name], found, true)
    return agreements


def single_plane_table(tracings: Sequence[Tracing]) -> str:
    def cells(found: np.ndarray, true: np.ndarray) -> list[object]:
        errors = found[:, 1] - true[:, 1], 100 * (found[:, 0] / true[:, 0] - 1)
        sizes = [(worst_if_withheld(np.abs(each)).mean(), np.ma.masked_invalid(each).mean()) for each in errors]
        return [*sizes[0], *sizes[1], share(np.isfinite(errors[0]))]

    rows = []
    for view in APICAL:
        if group := [each for each in tracings if each.view == view]:
            found, true = _found_and_true(group)
            constant = np.broadcast_to(np.median(true, axis=0), true.shape)
            rows.append([view, *cells(found, true), share(each.has_right_phases for each in group)])
            rows.append([f"{view}, baseline: the experts' median", *cells(constant, true), ""])
    title = (
        "Single-plane Simpson's volumes against those of the experts' contours, on real CAMUS `val` patients. "
        f"Each cine repeats the two traced frames as {' '.join(BEAT).upper()}, {FRAME_MS} ms apart. The view and scale "
        "are given, and the phases are not. A withheld figure counts as the worst error, and not in the bias."
    )
    header = ["View", "EF mean error (points)", "EF bias", "EDV mean error (%)", "EDV bias", "Measured", "Right phases"]
    return table(title, header, rows)


def _dice_table(tracings: Sequence[Tracing]) -> str:
    rows = []
    for phase in KEY_PHASES:
        scores = [
            np.mean([each.dice(phase, label) for each in tracings])
            for label in (Contour.LV, Contour.LV_WALL, Contour.LA)
        ]
        squashed = [each.experts[phase] == Contour.LV for each in tracings if each.view == "A2C"]  # of one size
        average = np.mean(squashed, axis=0) > 0.5
        rows.append([phase.upper(), *scores, np.mean([dice(cavity, average) for cavity in squashed])])
    title = f"Mean Dice in the same {len(tracings)} cines."
    return table(title, ["Phase", "LV cavity", "LV wall", "LA", "Average A2C cavity"], rows, digits=3)


def _scale_table(frames: Sequence[CamusFrame], models: Models) -> str:
    def cavity(frame: CamusFrame, factor: float) -> np.ndarray:
        record = still_record(frame.image, frame.view, frame.grid.scaled(factor), models)
        return (record.contours["ed"] if record else np.zeros_like(frame.labels)) == Contour.LV

    cavities = {
        factor: [cavity(frame, factor) for frame in tqdm(frames, disable=None, leave=False)]
        for factor in (1, *WRONG_SCALES)
    }
    rows = []
    for factor, traced in cavities.items():
        scores = [
            (dice(ours, frame.labels == Contour.LV), dice(ours, usual), abs(ours.sum() / max(usual.sum(), 1) - 1))
            for frame, ours, usual in zip(frames, traced, cavities[1], strict=True)
        ]
        with_experts, with_usual, change = np.mean(scores, axis=0)
        rows.append([f"x {factor:g}", with_experts, with_usual, f"{100 * change:.1f}"])
    title = f"The LV cavity when a wrong scale is given, in {len(frames)} real end-diastolic A4C stills. Means."
    header = ["Scale", "Dice with the experts", "Dice with the true scale's", "Change of area (%)"]
    return table(title, header, rows, digits=3)


def _original_rows(folder: Path, models: Models) -> Iterator[list[object]]:
    sources, experts = {}, defaultdict(list)
    for view, name in APICAL.items():
        images = {}
        for phase in KEY_PHASES:
            stem = f"{folder.name}_{name}_{phase.upper()}"
            image, mask = (sitk.ReadImage(itk_name(folder / f"{stem}{ending}.mhd")) for ending in ("", "_gt"))
            images[phase], labels = (sitk.GetArrayFromImage(each).squeeze() for each in (image, mask))
            grid = PixelGrid(labels.shape, image.GetSpacing()[:2], (0, 0))
            experts[phase].append((labels, grid))
        sources[view] = _cine(images, view, grid)
    figures = result.measurements.figures if (result := result_or_none(sources, models)) else {}
    reference = dict(re.findall(r"(\w+): *(\S+)", (folder / "Info_4CH.cfg").read_text()))
    for phase in KEY_PHASES:
        true = float(reference[f"LV{phase}v"])
        found = (figures.get(f"{method}{phase}v_ml") for method in ("simpson_", ""))
        cells = [f"{volume:.1f} ({100 * (volume / true - 1):+.0f}%)" if volume else "withheld" for volume in found]
        yield [folder.name, f"{phase.upper()}V", true, disk_volume_ml(experts[phase]), *cells]


def whole_beats(trial: Trial) -> list[dict[str, CamusFrame]]:
    """The frames of each patient's view that has both, by key phase."""
    pairs: dict[tuple[str, str], dict[str, CamusFrame]] = defaultdict(dict)
    for frame in trial.camus:
        pairs[frame.patient, frame.view][frame.phase.lower()] = frame
    return [pair for pair in pairs.values() if len(pair) == len(KEY_PHASES)]


def contour_tables(trial: Trial) -> Iterator[str]:
    whole = whole_beats(trial)
    tracings = [trace_cine(pair, trial.models) for pair in tqdm(whole, disable=None, leave=False)]
    yield single_plane_table(tracings)
    agreements = single_plane_agreements(tracings)
    yield agreement_table("Agreement in the same real cines.", agreements, SIDES)
    if trial.sheets:
        with replacing(trial.sheets / PLOT) as scratch:
            write_bland_altman({f"CAMUS {name}": each for name, each in agreements.items()}, SIDES, scratch)
    yield _dice_table(tracings)
    yield long_axis_table(
        {view: [each.function for each in tracings if each.function and each.view == view] for view in APICAL}
    )
    yield _scale_table([pair["ed"] for pair in whole if pair["ed"].view == "A4C"], trial.models)
    originals = sorted(trial.folder("camus/original").glob("patient????"))[: trial.count]
    yield table(
        "Volumes (ml) of the real patients whose files are as published, each as an exam of two such cines.",
        ["Patient", "Volume", "Reference", "Biplane, experts' masks", "Biplane, automatic", "3D fit"],
        [row for folder in originals for row in _original_rows(folder, trial.models)],
    )
