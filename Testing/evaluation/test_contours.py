from dataclasses import replace

import cv2
import numpy as np
import pytest

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.evaluation.contours import Tracing, single_plane_agreements, single_plane_table, trace_cine
from FocusPoseLib.evaluation.long_axis_function import LongAxisFunction, figures_in, long_axis_table
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.training.camus import CamusFrame


def cavity(radius):
    return cv2.ellipse(np.zeros((400, 300), np.uint8), (150, 200), (radius, 160), 0, 0, 360, int(Contour.LV), -1)


def test_ef_error_has_a_sign_and_a_withheld_patient_scores_as_the_worst():
    experts = {"ed": cavity(100), "es": cavity(70)}  # EF 51%
    exact = Tracing("A4C", PixelGrid((400, 300), (0.25, 0.25), (150, 0)), experts, experts)
    low = replace(exact, automatic=experts | {"es": cavity(80)})  # EF 36%
    row = single_plane_table([exact, low, replace(exact, is_used=False)]).splitlines()[4].split(" | ")
    assert np.allclose([float(cell) for cell in row[1:5]], [10, -7.5, 0, 0], atol=0.3)
    assert row[5] == "66.7% (2/3)"
    agreement = single_plane_agreements([exact, low, replace(exact, is_used=False)])["A4C EF"]
    assert abs(agreement.bias.value + 7.5) < 0.3 and agreement.gaps[0]["withheld"] == 1


def test_the_phases_are_found_in_a_cine_of_two_repeated_frames(sample, models):
    record = sample.views["A4C"]
    frames = {
        phase: CamusFrame("one", "A4C", phase, record.loop.image_of(record.key_frame(phase)), labels, record.grid, True)
        for phase, labels in record.contours.items()
    }
    tracing = trace_cine(frames, models)
    assert tracing.has_right_phases
    assert tracing.dice("es", Contour.LV) > 0.9
    assert not trace_cine({"ed": frames["es"], "es": frames["ed"]}, models).has_right_phases


def test_shortening_is_read_from_contours_and_a_withheld_figure_scores_worst():
    grid = PixelGrid((300, 200), (0.5, 0.5), (100, 0))
    x, y = np.moveaxis(grid.all_mm(), 2, 0)

    def labels(size):
        ventricle = ((x / 25 / size) ** 2 + ((y - 10) / 80 / size - 1) ** 2 < 1) & (y < 10 + 80 * size)
        atrium = (np.abs(x) < 25 * size) & (y >= 10 + 80 * size) & (y < 120)
        return (ventricle * Contour.LV + atrium * Contour.LA).astype(np.uint8)

    true = figures_in({"ed": labels(1), "es": labels(0.8)}, grid)
    expected = {"la_area_mm2": 40 * 46, "shortening_percent": 20, "mapse_mm": 16, "gls_percent": -20}
    assert true == pytest.approx(expected, rel=0.05)
    off = true | {"mapse_mm": true["mapse_mm"] + 3}
    cines = [LongAxisFunction(true, true, off), LongAxisFunction(true, true), LongAxisFunction(true, true)]
    assert "| MAPSE (mm) | 0.0 (+0.0) | 3.0 (+3.0) | 0.0 (+0.0) | 33.3% (1/3) |" in long_axis_table({"A4C": cines})
