"""Fails if the weights trace real CAMUS `val` cines clearly worse than docs/accuracy.md says.

It is the start of `focuspose evaluate contours`, on few enough patients for every commit.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.evaluation.contours import single_plane_agreements, trace_cine, whole_beats
from FocusPoseLib.evaluation.tables import table, worst_if_withheld
from FocusPoseLib.evaluation.trial import Trial
from FocusPoseLib.inference.records import KEY_PHASES
from FocusPoseLib.networks.models import Models
from FocusPoseLib.resources import MODELS

PATIENTS = 15
AT_LEAST = {
    "Dice of the LV cavity": 0.91,
    "Dice of the LV wall": 0.82,
    "Dice of the LA": 0.89,
    "Share measured, at the right phases": 0.93,
}
AT_MOST = {"Mean EF error (points)": 8.0, "Mean A4C EDV error (%)": 13.0}


def is_measured(tracing):
    return tracing.is_used and tracing.has_right_phases


def scores(tracings):
    """In the order of the limits. A withheld figure counts as the worst error."""
    dices = [
        np.mean([each.dice(phase, label) for each in tracings for phase in KEY_PHASES])
        for label in (Contour.LV, Contour.LV_WALL, Contour.LA)
    ]
    sides = {name: np.array([each.first, each.second]) for name, each in single_plane_agreements(tracings).items()}
    ef_errors = np.subtract(*np.hstack([sides["A4C EF"], sides["A2C EF"]]))
    edv_errors = 100 * (np.divide(*sides["A4C EDV"]) - 1)
    measured = np.mean([is_measured(each) for each in tracings])
    return [*dices, measured, *(worst_if_withheld(np.abs(each)).mean() for each in (ef_errors, edv_errors))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds camus/")
    parser.add_argument("--model", type=Path, default=MODELS, help="a model folder other than the shipped one")
    arguments = parser.parse_args()
    if not (arguments.data / "camus").is_dir():
        print(f"Accuracy on real scans was NOT checked: there is no {arguments.data / 'camus'}", file=sys.stderr)
        return 0
    trial = Trial(Models(arguments.model), arguments.data, count=PATIENTS)
    tracings = []
    for frames in whole_beats(trial):
        tracings.append(traced := trace_cine(frames, trial.models))
        if not is_measured(traced):
            print(f"{frames['ed'].patient} {traced.view} was not measured at the right phases", file=sys.stderr)
    rows = []
    for (name, limit), score in zip((AT_LEAST | AT_MOST).items(), scores(tracings), strict=True):
        side, holds = ("at least", score >= limit) if name in AT_LEAST else ("at most", score <= limit)
        rows.append([name, score, f"{side} {limit:g}", "passed" if holds else "FAILED"])
    title = f"Against cardiologists' contours in {len(tracings)} real cines of {PATIENTS} CAMUS `val` patients."
    print(table(title, ["Figure", "Found", "Limit", "Check"], rows, digits=3))
    return int(any(row[-1] != "passed" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
