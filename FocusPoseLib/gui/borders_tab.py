"""Correcting a clip's tracing: its border points, its landmarks, and painting."""

from FocusPoseLib.anatomy.landmark_words import landmark_words
from FocusPoseLib.gui import desktop
from FocusPoseLib.gui.widgets import Controls, fill, form, label, page, row, setItems, table
from FocusPoseLib.inference.records import BORDERS, KEY_PHASES
from FocusPoseLib.scene.editor import Editor
from FocusPoseLib.scene.marks import BORDER_STYLES, keyPhase
from FocusPoseLib.scene.session import Session


class BordersTab:
    def __init__(self, session: Session, controls: Controls) -> None:
        self._session = session
        self._keys: list[tuple[str, str]] = []  # clip and phase
        self.frame = controls.choice((), lambda: self._editor.goTo(*self._key))
        self.border = controls.choice(
            (name for name, _ in BORDER_STYLES.values()),
            lambda: self._editor.setOverlays(border=list(BORDERS)[self.border.currentIndex]),
        )
        add = controls.button(
            "Add points", lambda: self._editor.guide.addBorderPoints(*self._key), "Each click in a view adds one"
        )
        self.resetBorder = controls.button("Reset", self._resetBorder, "Takes back this border's points in this frame")
        self.landmarks = table(("Landmark", "From"), True)
        controls.on(self.landmarks, "itemSelectionChanged()", self.refreshPhase)
        place = controls.button("Place", self._place, "The next click in the view sets the selected landmark")
        self.resetLandmark = controls.button("Reset", self._resetLandmark, "Takes the selected landmark back")
        paint = controls.button("Paint", self._paint, "Opens the Segment Editor")
        self.resetPaint = controls.button("Reset", self._resetPaint, "Takes back what was painted in this frame")
        self.widget = page(
            label(
                "At ED or ES, drag a border's circles or a landmark's diamond onto the anatomy. "
                "Yellow points are yours; to take one back, point at it and press Delete."
            ),
            form({"Frame": self.frame, "Border": row(self.border, add, self.resetBorder)}),
            self.landmarks,
            form({"Landmark": row(place, self.resetLandmark), "Contours": row(paint, self.resetPaint)}),
        )

    @property
    def _editor(self) -> Editor:
        return self._session.requireEditor()

    @property
    def _key(self) -> tuple[str, str]:
        return self._keys[self.frame.currentIndex]

    @property
    def _landmark(self) -> str:
        return list(landmark_words(self._key[0]))[self.landmarks.currentRow()]

    def _place(self) -> None:
        self._editor.guide.placeLandmarks(*self._key, [self._landmark])

    def _paint(self) -> None:
        desktop.openSegmentEditor(*self._editor.showContours(*self._key))

    def _resetBorder(self) -> None:
        self._editor.edit(lambda result: result.with_border_points(*self._key, None, self._editor.overlays.border))

    def _resetLandmark(self) -> None:
        self._editor.edit(lambda result: result.with_landmarks(*self._key, {self._landmark: None}))

    def _resetPaint(self) -> None:
        self._editor.edit(lambda result: result.with_contours(*self._key, None))

    def refresh(self) -> None:
        editor = self._session.editor
        views = editor.result.kept.views if editor else {}
        self._keys = [
            (clip, phase) for clip in views for phase in KEY_PHASES if views[clip].key_frame(phase) is not None
        ]
        setItems(self.frame, [f"{clip} {phase.upper()}" for clip, phase in self._keys])
        if editor is not None:
            self.border.setCurrentIndex(list(BORDERS).index(editor.overlays.border))
        self.refreshPhase()

    def refreshPhase(self) -> None:
        """The frame follows the clip that was last worked in, and the playback."""
        editor = self._session.editor
        if editor is None or not self._keys or editor.display.playback.isPlaying:
            return
        clip = next((each for each, _ in self._keys if each == editor.overlays.clip), self._keys[0][0])
        key = clip, keyPhase(editor.display.planes[clip]) or "ed"
        if key not in self._keys:  # an edit has been made, and `refresh` is about to follow
            return
        self.frame.setCurrentIndex(self._keys.index(key))
        edits, words = editor.result.edits, landmark_words(clip)
        found, byHand = editor.result.measurements.landmarks(*key), edits.landmarks.get(key, {})
        rows = [
            (each.name[0].upper() + each.name[1:], "you" if name in byHand else "automatic" if name in found else "-")
            for name, each in words.items()
        ]
        fill(self.landmarks, rows, min(max(self.landmarks.currentRow(), 0), len(rows) - 1))
        self.resetBorder.setEnabled((*key, editor.overlays.border) in edits.border_points)
        self.resetLandmark.setEnabled(self._landmark in byHand)
        self.resetPaint.setEnabled(key in edits.contours)
