"""Watching one clip, and choosing its end-diastole, end-systole and beat."""

from dataclasses import replace
from typing import Any

import qt

from FocusPoseLib.errors import InputError
from FocusPoseLib.gui.timeline import Timeline, timelinePicture
from FocusPoseLib.gui.widgets import APPLY_AGAIN, Action, Controls, column, label, row, say, setItems
from FocusPoseLib.scene.session import Session
from FocusPoseLib.scene.watching import Watch

USUAL_FRAME_MS, SHORTEST_TICK_MS = 33.0, 15.0
AUTOMATIC = {"frame": None, "systole": None, "beat": None}


class WatchBox:
    def __init__(self, session: Session, controls: Controls, findCurve: Action) -> None:
        self._session, self._controls = session, controls
        self._drawn: Any = None  # what the timeline's picture was drawn from
        self._player = qt.QTimer()
        self._player.connect("timeout()", self._advance)
        self._stride = 1
        self.timeline = Timeline(self._goTo)
        self.title, self.position, self.state = label(), label(wrap=False), label()
        self.play = controls.button("Play", self._playOrPause)
        self.beat = controls.choice((), self._chooseBeat)
        self.wholeScreen = controls.checkBox(
            "Whole screen", lambda: self._watch.showWholeScreen(self.wholeScreen.checked)
        )
        self.findCurve = controls.button("Find the cavity curve", findCurve, "It needs the networks")
        self.automatic = controls.button("Automatic", lambda: self._choose(**AUTOMATIC), "Forget these choices")
        self.widget = column(
            self.title,
            self.timeline.widget,
            row(
                self.play,
                controls.button("<", lambda: self._step(-1), "The frame before"),
                controls.button(">", lambda: self._step(1), "The next frame"),
                self.position,
                None,
            ),
            row(
                controls.button("Set ED", lambda: self._setKey("frame"), "This frame is end-diastole"),
                controls.button("Set ES", lambda: self._setKey("systole"), "This frame is end-systole"),
                self.beat,
                self.automatic,
            ),
            self.state,
            row(self.wholeScreen, self.findCurve, None, controls.button("Done", session.stopWatching)),
        )

    @property
    def _watch(self) -> Watch:
        if self._session.watch is None:
            raise InputError("No clip is being watched")
        return self._session.watch

    def _goTo(self, frame: int) -> None:
        """Not through `attempt` unless it fails, since that refreshes the whole panel."""
        try:
            self._watch.showFrame(frame)
        except InputError:
            self._player.stop()
            self._controls.attempt(lambda: self._watch.showFrame(frame))
        else:
            self._showPosition()

    def _advance(self) -> None:
        self.timeline.slider.setValue((self._watch.frame + self._stride) % self._watch.source.clip.header.frames)

    def _step(self, by: int) -> None:
        self._player.stop()
        self.timeline.slider.setValue(self._watch.frame + by)

    def _playOrPause(self) -> None:
        if self._player.isActive():
            self._player.stop()
            return
        frameMs = self._watch.source.clip.header.frame_ms or USUAL_FRAME_MS
        self._stride = 1 + int(SHORTEST_TICK_MS // frameMs)
        self._player.start(round(self._stride * frameMs))

    def _choose(self, **choices: int | None) -> str | None:
        self._player.stop()
        source = self._watch.source
        source.set_options(replace(source.options, **choices))  # type: ignore[arg-type]
        return APPLY_AGAIN if self._session.editor else None

    def _setKey(self, key: str) -> str | None:
        """Earlier choices give way to this one if they cannot both hold."""
        try:
            return self._choose(**{key: self._watch.frame})
        except InputError:
            return self._choose(**AUTOMATIC | {key: self._watch.frame})

    def _chooseBeat(self) -> str | None:
        index = self.beat.currentIndex
        news = self._choose(**AUTOMATIC | {"beat": index - 1 if index else None})
        if timing := self._watch.source.timing:
            self.timeline.slider.setValue(timing.diastole)
        return news

    def _showPosition(self) -> None:
        frame, header = self._watch.frame, self._watch.source.clip.header
        time = "" if header.times_ms is None else f", {header.times_ms[frame] / 1000:.2f} s"
        self.position.setText(f"Frame {frame}{time}")

    def _correctedFrames(self) -> list[int]:
        if self._session.editor is None:
            return []
        result, file = self._session.editor.result, self._watch.source.name
        edited = [(result.views[clip], phase) for clip, phase in result.edits.redrawn]
        frames = {record.key_frame(phase) for record, phase in edited if record.file == file}
        return sorted(frame for frame in frames if frame is not None)

    def refresh(self) -> None:
        watch = self._session.watch
        self.widget.setVisible(watch is not None)
        if watch is None:
            self._player.stop()
            self._drawn = None
            return
        source, count, corrected = watch.source, watch.source.clip.header.frames, self._correctedFrames()
        self.play.setText("Pause" if self._player.isActive() else "Play")
        self.findCurve.setVisible(source.areas is None and not self._session.worker.is_busy)
        self.wholeScreen.setChecked(watch.isWholeScreen)
        if self._drawn == (drawn := (watch, source.options, source.areas is None, corrected)):
            return
        if self._drawn is None or self._drawn[0] is not watch:
            wasBlocked = self.timeline.slider.blockSignals(True)
            self.timeline.slider.setRange(0, count - 1)
            self.timeline.slider.setValue(watch.frame)
            self.timeline.slider.blockSignals(wasBlocked)
        self._drawn, timing, keys = drawn, source.timing, source.key_frames
        self.title.setText(f"{source.name}: {count} frames")
        self.timeline.show(timelinePicture(count, watch.ecg, timing.curve if timing else None, timing, keys, corrected))
        beats = range(len(timing.all_beats) if timing else 0)
        setItems(self.beat, ["All beats", *(f"Beat {number} only" for number in beats)])
        self.beat.setCurrentIndex(0 if source.options.beat is None else source.options.beat + 1)
        self.beat.setEnabled(len(beats) > 1)
        self.automatic.setEnabled(bool(source.options.chosen))
        self._showPosition()
        sentences = [
            f"{name} is frame {keys[name]} ({'yours' if option in source.options.chosen else 'automatic'})."
            for name, option in (("ED", "frame"), ("ES", "systole"))
            if name in keys
        ]
        sentences += [f"It {remark}." for remark in ((*timing.remarks, timing.withheld) if timing else ()) if remark]
        sentences += ["Yellow marks the frames that you corrected; those corrections are kept."] * bool(corrected)
        say(self.state, " ".join(sentences))

    def cleanup(self) -> None:
        self._player.stop()
