"""Whether an exam's folder or files are named after the patient in its DICOM tags."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from FocusPoseLib.reading.discovery import ExamFiles
from FocusPoseLib.reading.formats.dicom import read_tags
from FocusPoseLib.reading.formats.kinds import Format, format_of
from FocusPoseLib.reading.quiet import quietly

_SHORTEST_INSIDE = 4  # letters: a shorter name turns up inside other words by chance
_WITHOUT_ACCENTS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "\u0131": "i"})
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_WITHOUT_ACCENTS))
    return re.findall(r"[^\W\d_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _tag(path: Path, keyword: str) -> str:
    try:
        if format_of(path) is not Format.DICOM:
            return ""
        with path.open("rb") as file, quietly():
            return str(read_tags(file).get(keyword) or "")
    except Exception:  # the file is reported when it is opened
        return ""


def _family_and_given(name: str) -> Iterator[tuple[str, str]]:
    """Each pair of their words, in each script and spelling. Operators also type both into the first component."""
    for spelling in {name, unicodedata.normalize("NFC", name).casefold().translate(_SPELT_OUT)}:
        for script in spelling.split("="):
            family, given = (_words(part) for part in [*script.split("^"), ""][:2])
            yield from ((first, second) for first in family for second in given or family if given or first != second)


def is_named_in(text: str, patient_name: str) -> bool:
    words = {*_words(text), *_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))}

    def has(part: str) -> bool:
        return part in words or (len(part) >= _SHORTEST_INSIDE and any(part in word for word in words))

    return any(
        (has(family) and has(given)) or has(family + given) or has(given + family)
        for family, given in _family_and_given(patient_name)
    )


def is_named_after_patient(exam: ExamFiles) -> bool:
    text = " ".join([exam.name, *exam.names])
    return any(is_named_in(text, name) for name in {_tag(file, "PatientName") for file in exam.files})


def patient_of(exam: ExamFiles) -> tuple[str, ...] | None:
    """To compare, and never to write. None if no file has a patient's ID."""
    for file in exam.files:
        if patient_id := _tag(file, "PatientID").strip():
            return patient_id, *_words(_tag(file, "PatientName"))
    return None
