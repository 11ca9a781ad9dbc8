"""Choosing the patient's own segmentation, and the CT or MRI to blend into the views."""

from pathlib import Path
from typing import Any

import qt

from FocusPoseLib.gui.widgets import APPLY_AGAIN, Controls, form, setItems
from FocusPoseLib.scene.events import Observers
from FocusPoseLib.scene.heart_choice import AS_IT_IS
from FocusPoseLib.scene.own_heart import heartNodes
from FocusPoseLib.scene.scene_inputs import scanNodes
from FocusPoseLib.scene.session import Session

TYPICAL, AS_BEFORE = "None", "The one that this result has"
SETTLING_MS = 200


class OwnHeartBox:
    def __init__(self, session: Session, controls: Controls, background: Controls) -> None:
        self._session = session
        self._hearts: list[Any] = []
        self._scans: list[Any] = []
        self.heart = controls.choice((), self._chooseHeart)
        self.heart.setToolTip("A segmentation or label map of this patient's CT or MRI. The views are placed on it")
        self.scan = controls.choice((), self._chooseScan)
        self.blending = form({"Blend into the views": self.scan})
        for box in (self.heart, self.scan):  # a long name must not widen the panel
            box.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        # A node gets its name and content after it is added, and every timer's tick refreshes the panel.
        self._observers, self._later = Observers(), background.timer(SETTLING_MS, lambda: None, once=True)
        for event in (session.scene.NodeAddedEvent, session.scene.NodeRemovedEvent):
            self._observers.add(session.scene, event, self._later.start)

    def _chooseHeart(self) -> str | None:
        self._session.heart.chosen = self._hearts[self.heart.currentIndex]
        return APPLY_AGAIN if self._session.editor else None

    def _chooseScan(self) -> None:
        self._session.requireEditor().setOverlays(scan=self._scans[self.scan.currentIndex])

    def refresh(self) -> None:
        session, editor = self._session, self._session.editor
        kept = editor and editor.result.heart
        nodes = heartNodes(session.scene)
        choices = {AS_IT_IS: AS_BEFORE, None: TYPICAL} if kept else {AS_IT_IS: TYPICAL}
        choices |= {node: node.GetName() for node in nodes}
        if isinstance(chosen := session.heart.chosen, Path):
            choices[chosen] = chosen.name
        self._hearts = list(choices)
        setItems(self.heart, list(choices.values()))
        self.heart.setCurrentIndex(self._hearts.index(chosen) if chosen in choices else 0)
        self.heart.setEnabled(session.exam is not None)
        self._scans = [None, *scanNodes(session.scene)]
        setItems(self.scan, ["Nothing", *(node.GetName() for node in self._scans[1:])])
        shown = editor and editor.overlays.scan
        self.scan.setCurrentIndex(self._scans.index(shown) if shown in self._scans else 0)
        self.blending.setVisible(bool(kept) and len(self._scans) > 1)

    def cleanup(self) -> None:
        self._later.stop()
        self._observers.removeAll()
        self._hearts, self._scans = [], []
