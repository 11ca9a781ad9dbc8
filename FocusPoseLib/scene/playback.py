"""One clock for all the clips: a sequence browser whose items are cardiac phases."""

from typing import Any

import numpy as np
import slicer

from FocusPoseLib.estimation.fitted_figures import CYCLE_PHASES
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.scene.events import Callback, Observers
from FocusPoseLib.scene.nodes import ExamNodes

USUAL_BEAT_MS = 900.0


def phaseIndex(phase: float) -> str:
    return f"{100 * phase:.4g}"


def _beatMs(result: Result) -> float:
    lengths = [
        record.cycle_ms or np.ptp(record.times_ms[list(record.loop.frames)]) / record.loop.phases.max()
        for record in result.views.values()
        if record.times_ms is not None and record.loop.phases.max() > 0.5
    ]
    return float(np.median(lengths)) if lengths else USUAL_BEAT_MS


def _indexByPhase(sequence: Any) -> None:
    sequence.SetIndexName("phase")
    sequence.SetIndexUnit("%")


class Playback:
    """It is saved with a scene, so that the chambers beat in a Slicer without FocusPose too."""

    def __init__(self, nodes: ExamNodes, result: Result, observers: Observers, onChanged: Callback) -> None:
        self.hasMotion = any(len(record.loop.frames) > 1 for record in result.views.values())
        phases = nodes.get("Cardiac phases", "vtkMRMLSequenceNode")
        self.browser = nodes.get("FocusPose playback", "vtkMRMLSequenceBrowserNode")
        if phases.GetNumberOfDataNodes() != len(CYCLE_PHASES):
            phases.RemoveAllDataNodes()
            _indexByPhase(phases)
            for phase in CYCLE_PHASES:
                phases.SetDataNodeAtValue(slicer.vtkMRMLScriptedModuleNode(), phaseIndex(phase))
        with slicer.util.NodeModify(self.browser):
            self.browser.SetAndObserveMasterSequenceNodeID(phases.GetID())
            self.browser.SetPlayback(phases, False)  # the items hold nothing, so they need no proxy node
            self.browser.SetPlaybackRateFps(1000 * len(CYCLE_PHASES) / _beatMs(result))
            self.goTo(self.phase)
        self._position = self.phase, self.isPlaying
        observers.add(self.browser, "ModifiedEvent", lambda: self._onModified(onChanged))

    def _onModified(self, onChanged: Callback) -> None:
        """The browser also announces a change to any of its sequences."""
        if self._position != (position := (self.phase, self.isPlaying)):
            self._position = position
            onChanged()

    def synchronise(self, sequence: Any, proxy: Any) -> None:
        """`proxy` takes the content of the sequence's item for the phase, which `phaseIndex` names."""
        _indexByPhase(sequence)
        self.browser.AddProxyNode(proxy, sequence, False)

    @property
    def phase(self) -> float:
        return CYCLE_PHASES[max(self.browser.GetSelectedItemNumber(), 0)]

    @property
    def isPlaying(self) -> bool:
        return bool(self.browser.GetPlaybackActive())

    def play(self, playing: bool = True) -> None:
        self.browser.SetPlaybackActive(playing and self.hasMotion)

    def goTo(self, phase: float) -> None:
        """Stops there."""
        self.play(False)
        self.browser.SetSelectedItemNumber(round(phase * len(CYCLE_PHASES)) % len(CYCLE_PHASES))
