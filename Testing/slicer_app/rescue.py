"""Rescues real exams through the panel and the mouse, each with one view mistraced on purpose.

PYTHONPATH=.:Testing python -m slicer_app.rescue DATA [--pictures FOLDER]
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.estimation.next_steps import ENOUGH_BORDER_POINTS, Task
from slicer_app.anatomy import Anatomy
from slicer_app.desktop_stand_in import Desktop
from slicer_app.mistracing import mistraced
from slicer_app.pictures import ROOT, save, window_picture
from slicer_app.user import User

RUNS = {"case005_tamponade": "A4C", "case091_takotsubo": "A4C"}  # and the view that is mistraced
MOST_CLICKS = 12
ON_ANATOMY_MM = 3.0  # by judgement: a mean gap of a third of the wall's thickness
ASTRAY_MM = STRETCH_MM = 8.0


class Rescuer:
    """Takes the panel's next step if that concerns a view that is off, and else drags the worst view's points.

    Every button, click and drag counts as one click.
    """

    def __init__(self, user, anatomy_of):
        self.user, self._anatomy_of, self._seen, self.clicks = user, anatomy_of, {}, []

    def anatomy(self, clip):
        record = self.user.result.views[clip]
        if (clip, record.frame) not in self._seen:
            self._seen[clip, record.frame] = self._anatomy_of(clip, record)
        return self._seen[clip, record.frame]

    def gaps(self, inside=(Contour.LV,)):
        """By clip, from the fitted heart's outline to the anatomy."""
        result = self.user.result
        return {
            clip: self.anatomy(clip).gap_mm(result.measurements.section(clip, "ed"), inside) for clip in result.views
        }

    def _press(self, text):
        self.clicks.append(f"{text} ({self.user.nextStep})" if text == "Go" else text)
        self.user.press(text)

    def _choose_frame(self, clip):
        self._press("Go")
        self.user.waitForApply()
        self.clicks.append("the frame, on the timeline")
        self.user.clickFrame(self.anatomy(clip).diastole)
        self._press("Set ED")
        self._press("Apply")
        self.user.waitForApply()

    def click_landmarks(self, clip):
        self._press("Go")
        while awaited := self.user.session.editor.guide.awaited:
            if (place := self.anatomy(clip).landmarks.get(awaited[0])) is None:
                self._press("Not visible")
            else:
                self.clicks.append(self.user.nextStep)
                self.user.click(clip, place)

    def _drag_landmark(self, clip):
        shown, by_hand = self.user.logic.landmarks(clip), self.user.result.edits.landmarks.get((clip, "ed"), {})
        for name, place in self.anatomy(clip).landmarks.items():
            if name in shown and name not in by_hand:
                self.clicks.append(f"{clip}: drag {name}")
                self.user.drag(clip, shown[name], place)
                return True
        return False

    def drag_border(self, clip, labels):
        """To the middle of the stretch, of those with no point yet, where the cavity of `labels` is furthest off."""
        anatomy, result, reach = self.anatomy(clip), self.user.result, STRETCH_MM / self.anatomy(clip).pixel_mm
        points = result.edits.border_points.get((clip, "ed", "lv"), [])
        true, fitted = anatomy.border(), anatomy.border(labels)
        for point in (*points, *result.edits.landmarks.get((clip, "ed"), {}).values()):
            true = true[np.linalg.norm(true - point, axis=1) > reach]
        gaps, stretches = KDTree(fitted).query(true)[0], KDTree(true).query_ball_point(true, reach)
        place = true[np.argmax([gaps[stretch].mean() for stretch in stretches])]
        spare = self.user.handles(clip)[len(points) :]
        if len(spare):
            self.clicks.append(f"{clip}: drag a border point")
            self.user.drag(clip, spare[np.linalg.norm(spare - place, axis=1).argmin()], place)
        else:
            self._press("Add points")
            self.clicks.append(f"{clip}: click a border point")
            self.user.click(clip, place)
            self._press("Done")

    def rescue(self, after_each=lambda: None):
        """Says whether the fit came to lie on the anatomy in every view, in few enough clicks."""
        while max((gaps := self.gaps()).values()) > ON_ANATOMY_MM and len(self.clicks) < MOST_CLICKS:
            step, worst = next(iter(self.user.logic.nextSteps()), None), max(gaps, key=gaps.get)
            task = step.task if step and gaps[step.clip] > ON_ANATOMY_MM else None
            if task is Task.FRAME:
                self._choose_frame(step.clip)
            elif task is Task.LANDMARKS:
                self.click_landmarks(step.clip)
            elif not (gaps[worst] > ASTRAY_MM and self._drag_landmark(worst)):
                self.drag_border(worst, self.user.result.measurements.section(worst, "ed"))
            after_each()
        return max(gaps.values()) <= ON_ANATOMY_MM and len(self.clicks) <= MOST_CLICKS


def open_mistraced(user, data, exam, clip):
    """Only the scales are given, which a video lacks. The clip comes back mistraced from every Apply."""
    user.session.close()
    user.openTab("Exam")
    user.press("Folder...", data / "clips" / exam)
    with (data / "clips" / "clips.csv").open(newline="") as table:
        for row in (row for row in csv.DictReader(table) if row["file"].startswith(exam)):
            user.logic.setOptions(Path(row["file"]).name, spacing_mm=(float(row["mm_per_px_estimate"]),) * 2)
    session = user.session
    session.accept = lambda result, consent: type(session).accept(session, mistraced(result, clip), consent)
    user.press("Apply")
    user.waitForApply()
    return Rescuer(user, lambda _, record: Anatomy.of_real_clip(data, f"{exam}/{record.file}", record))


def _row(gaps):
    return ", ".join(f"{clip} {gap:.1f}" for clip, gap in gaps.items())


def run(user, data, exam, clip, pictures):
    rescuer = open_mistraced(user, data, exam, clip)

    def show():
        edv = user.result.figures["edv_ml"]
        outcome = f"{user.result.placement.verdict}, " + (f"EDV {edv:.0f} ml" if edv else "no EDV")
        print(f"  After {len(rescuer.clicks):2} clicks: {_row(rescuer.gaps())}; {outcome}")

    def photograph(when):
        if pictures:
            window_picture(user).save(pictures / f"{exam}-{clip}-{when}.png")

    print(f"{exam}, with {clip} mistraced. Millimetres from the fitted LV cavity to the model-labelled one:")
    show()
    photograph("before")
    is_rescued = rescuer.rescue(show)
    photograph("after")
    print(f"  The wall's outside: {_row(rescuer.gaps((Contour.LV, Contour.LV_WALL)))}")
    print(*(f"  {number:2}. {click}" for number, click in enumerate(rescuer.clicks, 1)), sep="\n")
    print("  Rescued" if is_rescued else "  NOT rescued", flush=True)
    return is_rescued


def tutorial_picture(user, data):
    """The mistraced view, before and after the landmarks and border points that the panel asks for."""
    exam, clip = next(iter(RUNS.items()))
    rescuer, view = open_mistraced(user, data, exam, clip), user.host.view(clip, (520, 370))
    before = view.picture()
    print("Before:", _row(rescuer.gaps()), "-", user.nextStep)
    rescuer.click_landmarks(clip)
    for _ in range(ENOUGH_BORDER_POINTS):
        rescuer.drag_border(clip, user.result.measurements.contours(clip, "ed"))
    print("After:", _row(rescuer.gaps()))
    view.moveTo((1, 1))
    save(Image.fromarray(np.hstack([before[:, 70:-70], view.picture()[:, 70:-70]])), "rescue")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds clips/")
    parser.add_argument("--pictures", type=Path, help="a folder for pictures of the window, before and after")
    parser.add_argument("--run", nargs=2, action="append", metavar=("EXAM", "VIEW"), help="another view to mistrace")
    parser.add_argument("--tutorial", action="store_true", help="only remake the tutorial's picture")
    arguments = parser.parse_args()
    if arguments.pictures:
        arguments.pictures.mkdir(parents=True, exist_ok=True)
    user = User(Desktop(ROOT / "FocusPose" / "FocusPose.py"))
    try:
        if arguments.tutorial:
            return tutorial_picture(user, arguments.data)
        outcomes = [run(user, arguments.data, *each, arguments.pictures) for each in arguments.run or RUNS.items()]
    finally:
        user.panel.cleanup()
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
