"""An exam's clips before they are analysed, and what the user says about each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from FocusPoseLib.errors import InputError, MissingDecoder
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import OTHER, VIEWS, clip_name, view_of
from FocusPoseLib.inference.key_frames import NO_DIASTOLE, key_frames
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.inference.timing import Timing
from FocusPoseLib.inference.view_records import check_frame, view_record
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.formats.grey import grey_frames
from FocusPoseLib.reading.formats.readers import read_frames, read_header
from FocusPoseLib.reading.frame_files import open_frames
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.reading.patient_names import is_named_after_patient
from FocusPoseLib.storage.numbering import UNNAMED, file_numbers
from FocusPoseLib.worker.process import Origin, open_origin


def _tracing_key(options: FileOptions) -> tuple:
    return options.view, options.flip, options.spacing_mm


@dataclass(eq=False)
class Input:
    name: str
    origin: Origin
    options: FileOptions = field(default_factory=FileOptions)
    _areas: dict[tuple, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def clip(self) -> Clip:
        return open_origin(self.name, self.origin)

    @property
    def view(self) -> str | None:
        """What is known without the networks."""
        return self.options.view or view_in_name(self.origin.name if isinstance(self.origin, Path) else self.name)

    def set_options(self, options: FileOptions) -> None:
        if options.chosen:
            check_frame(self.clip, options)
            if (areas := self._areas.get(_tracing_key(options))) is not None:
                key_frames(self.clip, areas, options)  # refuses what Apply would refuse
        self.options = options

    @property
    def has_file(self) -> bool:
        return isinstance(self.origin, Path)

    def screens(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        """Whole frames as they are stored, with all their text."""
        if isinstance(self.origin, Path):
            return open_frames(self.origin)[1](indices)
        return (self.origin.pixels[index] for index in indices)

    def grey_screens(self, indices: Sequence[int], with_colour: bool = False) -> np.ndarray:
        """What is coloured is blacked out, or else kept at its brightness."""

        def brightness(wanted: Sequence[int]) -> Iterator[np.ndarray]:
            return (each[..., :3].max(axis=-1) if each.ndim == 3 else each for each in self.screens(wanted))

        greys = grey_frames(brightness if with_colour else self.screens, indices, self.clip.header.frames)
        return np.stack([each.grey for each in greys])

    @property
    def areas(self) -> np.ndarray | None:
        """The LV cavity's in each frame, once the networks have traced the clip with these options."""
        return self._areas.get(_tracing_key(self.options))

    def keep_areas(self, options: FileOptions, areas: np.ndarray) -> None:
        self._areas[_tracing_key(options)] = areas

    @property
    def timing(self) -> Timing | None:
        """What Apply will take. Choices that were made before the beats were known may turn out to be impossible."""
        if self.areas is None:
            return None
        try:
            return key_frames(self.clip, self.areas, self.options)
        except InputError as error:
            automatic = key_frames(self.clip, self.areas, FileOptions())
            return replace(automatic, remarks=(*automatic.remarks, f"cannot take your choice: {error}"))

    @property
    def key_frames(self) -> dict[str, int]:
        """ED and ES, as far as they are known."""
        timing, given = self.timing, {"ED": self.options.frame, "ES": self.options.systole}
        frames = {"ED": timing.diastole, "ES": timing.beat.systole if timing.beat else None} if timing else given
        return {name: frame for name, frame in frames.items() if frame is not None}

    def shows(self, record: ViewRecord) -> bool:
        """By its pixels, since every patient may have an A4C.dcm of the same size."""
        try:
            return self.clip.shows(record.frame, record.image)
        except InputError:
            return False


@dataclass
class Exam:
    name: str
    inputs: Mapping[str, Input]
    path: Path | None = None  # the folder or file that it was opened from

    @classmethod
    def at(cls, path: Path | str) -> Exam:
        exams = find_exams([path])
        if len(exams) > 1:
            raise InputError(f"{Path(path).name} holds {len(exams)} exams; open one, or use `focuspose run` for all")
        title, names = exams[0].name, exams[0].names
        if is_named_after_patient(exams[0]):
            numbers = file_numbers(names)
            title, names = UNNAMED, [numbers[name] for name in names]
        name_of = dict(zip(exams[0].files, names, strict=True))
        return cls(title, {name_of[file]: Input(name_of[file], file) for file in exams[0].clips}, Path(path))

    def missing_decoders(self) -> list[MissingDecoder]:
        problems = []
        for each in self.inputs.values():
            try:
                if isinstance(each.origin, Path) and each.options.view != OTHER:
                    next(read_frames(read_header(each.origin), [0]))
            except MissingDecoder as problem:
                problems.append(problem)
            except InputError:
                pass  # the clip's row says what is wrong
        return problems

    def is_source_of(self, result: Result) -> bool:
        return all(
            record.file in self.inputs and self.inputs[record.file].shows(record) for record in result.views.values()
        )

    def take_choices_of(self, result: Result) -> None:
        """So that applying again starts from the views, frames, flips and scales that this result used."""
        for view, record in result.views.items():
            spacing = record.grid.spacing if record.scale_source == "user" else None
            # A result of an earlier format does not say whether its frame was given. A given one would be trusted.
            is_unknown = (
                record.steady_frames is None and record.withheld != NO_DIASTOLE and (record.beats or record.frame)
            )
            chosen = {"frame": record.frame} if is_unknown and not record.chosen else record.chosen
            self.inputs[record.file].options = FileOptions(view_of(view), spacing, record.grid.flip, **chosen)  # type: ignore[arg-type]

    def without_networks(self) -> Result:
        """Each view at its textbook pose, with no lines."""
        records = {}
        for view in VIEWS:
            chosen = [each for each in self.inputs.values() if each.view == view]
            chosen.sort(key=lambda each: each.options.view is None)  # one that a person named comes first
            for number, each in enumerate(chosen, 1):
                records[clip_name(view, number)] = view_record(each.clip, each.name, each.options)
        if not records:
            raise InputError("Say which view each clip shows first")
        return Result(self.name, records)
