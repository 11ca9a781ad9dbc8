"""Names the next thing to do and takes the person there. While clicks are awaited, it says what they mark."""

from collections.abc import Callable

from FocusPoseLib.estimation.next_steps import Step
from FocusPoseLib.gui.widgets import Controls, column, label, row, say
from FocusPoseLib.scene.guide import Guide
from FocusPoseLib.scene.session import Session

NOTHING_LEFT = "Nothing is left to do"
BEFORE_ACCEPTING = "See that the fitted heart lies on the anatomy in every view, then accept"


class NextStepBar:
    def __init__(self, session: Session, controls: Controls, showTabFor: Callable[[Step], str | None]) -> None:
        self._session, self._showTabFor = session, showTabFor
        self._steps: list[Step] = []
        self.text, self.hint = label(), label()
        self.text.setStyleSheet("font-weight: bold")
        self.go = controls.button("Go", self._go, "Takes you there")
        self.skip = controls.button("Skip", lambda: self._guide.skip(self._steps[0]), "It is right, or cannot be done")
        self.unseen = controls.button("Not visible", lambda: self._guide.passLandmark(), "Go on to the next landmark")
        self.done = controls.button("Done", lambda: self._guide.stop(), "Or right-click in a view")
        self._buttons = row(self.go, self.skip, self.unseen, self.done, None)
        self.widget = column(self.text, self.hint, self._buttons)

    @property
    def _guide(self) -> Guide:
        return self._session.requireEditor().guide

    def _go(self) -> str | None:
        step = self._steps[0]
        news = self._showTabFor(step)
        self._guide.begin(step)
        return news

    def refresh(self) -> None:
        editor = self._session.editor
        self.widget.setVisible(editor is not None)
        if editor is None:
            return
        guide = editor.guide
        self._steps = [] if guide.isClicking else guide.steps
        if guide.isClicking:
            text, hint = guide.prompt
        elif self._steps:
            more = len(self._steps) - 1
            text, hint = self._steps[0].text, self._steps[0].why + f". Then {more} more" * bool(more)
        else:
            text, hint = NOTHING_LEFT, "" if editor.result.edits.review else BEFORE_ACCEPTING
        self.text.setText(text)
        say(self.hint, hint)
        self._buttons.setVisible(bool(self._steps) or guide.isClicking)
        self.go.setVisible(bool(self._steps))
        self.skip.setVisible(bool(self._steps))
        self.unseen.setVisible(bool(guide.awaited))
        self.done.setVisible(guide.isClicking)
