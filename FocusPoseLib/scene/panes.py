"""Which of an exam's clips are on the screen."""

from collections.abc import Sequence
from typing import Any

from FocusPoseLib.geometry.views import view_of

MOST_PANES = 6  # more are too small to correct in
ATTRIBUTE = "FocusPose.Panes"


class Panes:
    """The choice is kept on `node`, so that it outlasts Apply and is saved with the scene."""

    def __init__(self, node: Any, clips: Sequence[str]) -> None:
        self._node = node
        earlier = [clip for clip in (node.GetAttribute(ATTRIBUTE) or "").split() if clip in clips]
        firstsFirst = sorted(clips, key=lambda clip: clip != view_of(clip))
        chosen = list(dict.fromkeys([*earlier, *firstsFirst]))[:MOST_PANES]
        self.shown = chosen if chosen == earlier else [clip for clip in clips if clip in chosen]
        self._leastWantedFirst = chosen[::-1]

    def reveal(self, clips: Sequence[str]) -> bool:
        """Each takes the pane of another clip of its view, or else the one longest unused. Says if any had to."""
        before, clips = list(self.shown), clips[:MOST_PANES]
        for clip in clips:
            leaving = clip
            if clip not in self.shown:
                free = [other for other in self._leastWantedFirst if other not in clips]
                leaving = min(free, key=lambda other: view_of(other) != view_of(clip))
            self.shown[self.shown.index(leaving)] = clip
            self._leastWantedFirst.remove(leaving)
            self._leastWantedFirst.append(clip)
        if self.shown != before:
            self._node.SetAttribute(ATTRIBUTE, " ".join(self.shown))
        return self.shown != before
