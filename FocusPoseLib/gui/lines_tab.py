"""Correcting the lines: the pairs by doubt, the selected pair's strips, and each view's error bound."""

from collections.abc import Callable
from functools import partial

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import Pair
from FocusPoseLib.gui.widgets import Controls, fill, label, page, pixmap, row, table
from FocusPoseLib.scene.session import Session
from FocusPoseLib.storage.readouts import advice_text, bound_text, line_text
from FocusPoseLib.storage.strips import DIAL, marked_strips, turn_dial

STRIP = (390, 110)
HINT = (
    "If the pair is right, the ticks meet, and so do dots and rings, the two views' landmarks.\n"
    "The dial shows their turn, from the apex: each dot should lie on its cue, and PLAX should cross AV."
)


class LinesTab:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self._pairs: list[Pair] = []
        self.pairs = table(("Pair", "In the first", "In the second"), True)
        self.pairs.setWordWrap(False)
        self.pairs.setMinimumHeight(110)
        controls.on(self.pairs, "itemSelectionChanged()", self._select)
        self.strips, self.sideNames = ([label(wrap=False) for _ in range(2)] for _ in range(2))
        self.buttons, sides = [], []
        for side in range(2):
            buttons = {
                "Draw": controls.button("Draw", partial(self._draw, side), "Click two points in the view"),
                "Off": controls.button("Off", partial(self._edit, side, Result.with_line_off), "Ignore this line"),
                "Reset": controls.button(
                    "Reset", partial(self._edit, side, Result.with_line_reset), "Back to automatic"
                ),
            }
            self.buttons.append(buttons)
            sides.append(row(self.sideNames[side], None, *buttons.values()))
            self.strips[side].setFixedSize(*STRIP)
        self.hint, self.dial = label(), label(wrap=False)
        self.dial.setFixedSize(*DIAL.shape[::-1])
        self.heatmaps = controls.checkBox(
            "Show heatmaps", lambda: session.requireEditor().setOverlays(heatmaps=self.heatmaps.checked)
        )
        self.views = table(("View", "90% error bound", "Plane"))
        self.views.setMaximumHeight(120)
        self.widget = page(
            label("Start at the top, and drag a wrong line by its ends."),
            self.pairs,
            sides[0],
            *self.strips,
            sides[1],
            row(self.dial, self.hint),
            self.heatmaps,
            self.views,
        )

    def _side(self, side: int) -> Pair:
        first, second = self._pairs[self.pairs.currentRow()]
        return (second, first) if side else (first, second)

    def _select(self) -> None:
        if self.pairs.currentRow() >= 0:
            self._session.requireEditor().setOverlays(pair=self._side(0))

    def _draw(self, side: int) -> None:
        self._session.requireEditor().drawLine(self._side(side))

    def _edit(self, side: int, change: Callable[[Result, Pair], Result]) -> None:
        self._session.requireEditor().edit(lambda result: change(result, self._side(side)))

    def refresh(self) -> None:
        editor = self._session.editor
        if editor is None:
            self._pairs = []
            fill(self.pairs, [])
            fill(self.views, [])
            self._showPair(None)
            return
        result, self._pairs = editor.result, editor.result.placement.pairs_by_doubt
        selected = [set(pair) == set(editor.overlays.pair or ()) for pair in self._pairs]
        if self._pairs and not any(selected):
            editor.setOverlays(pair=self._pairs[0])
        rows = [(" and ".join(pair), line_text(result, pair), line_text(result, pair[::-1])) for pair in self._pairs]
        fill(self.pairs, rows, selected.index(True) if any(selected) else 0)
        fill(self.views, [(view, bound_text(result, view), advice_text(result, view)) for view in result.views])
        self.heatmaps.setChecked(editor.overlays.heatmaps)
        self.heatmaps.setEnabled(any(record.contours for record in result.views.values()))
        self._showPair(result if self._pairs else None)

    def _showPair(self, result: Result | None) -> None:
        strips = marked_strips(result, self._side(0)) if result else None
        self.hint.setText(HINT if strips else "These planes do not cross in the image." * bool(result))
        dial = turn_dial(result, self._side(0)) if result and strips else None
        self.dial.setVisible(dial is not None)
        if dial is not None:
            self.dial.setPixmap(pixmap(dial, DIAL.shape[::-1]))
        for side in range(2):
            self.strips[side].clear()
            if strips:
                self.strips[side].setPixmap(pixmap(strips[side], STRIP))
            line = result.placement.line(self._side(side)) if result else None
            self.sideNames[side].setText("{1} in {0}".format(*self._side(side)) if line else "")
            self.buttons[side]["Draw"].setEnabled(line is not None)
            self.buttons[side]["Off"].setEnabled(line is not None and line.points is not None)
            self.buttons[side]["Reset"].setEnabled(line is not None and line.set_by_user)
