"""An exam's clips before they are analysed, and what the user says about each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from FocusPoseLib.errors import InputError, MissingDecoder
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.geometry.views import OTHER, VIEWS, clip_name, view_of
from FocusPoseLib.inference.key_frames import NO_DIASTOLE
from FocusPoseLib.inference.records import ViewRecord
from FocusPoseLib.inference.view_records import check_frame, view_record
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.discovery import find_exams
from FocusPoseLib.reading.formats.readers import read_frames, read_header
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.reading.patient_names import is_named_after_patient
from FocusPoseLib.storage.numbering import UNNAMED, file_numbers
from FocusPoseLib.worker.process import Origin, open_origin


@dataclass(eq=False)
class Input:
    name: str
    origin: Origin
    options: FileOptions = field(default_factory=FileOptions)

    @cached_property
    def clip(self) -> Clip:
        return open_origin(self.name, self.origin)

    @property
    def view(self) -> str | None:
        """What is known without the networks."""
        return self.options.view or view_in_name(self.origin.name if isinstance(self.origin, Path) else self.name)

    def set_options(self, options: FileOptions) -> None:
        if options.frame is not None:
            check_frame(self.clip, options)
        self.options = options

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
        return cls(title, {name_of[file]: Input(name_of[file], file) for file in exams[0].clips})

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
            frame = None if record.withheld == NO_DIASTOLE else record.frame  # a given frame would be trusted
            self.inputs[record.file].options = FileOptions(view_of(view), spacing, record.grid.flip, frame)  # type: ignore[arg-type]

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
