"""Views from what people type and from what they call their files."""

import re
import unicodedata
from pathlib import PurePath

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER, VIEW_TABLE, VIEWS, chamber_spelling
from FocusPoseLib.reading.formats.kinds import without_ending

# The subcostal window comes first: "subcostal 4ch" is not an A4C.
_SPELLINGS = {
    view.name: view.spelling for view in sorted(VIEW_TABLE.values(), key=lambda row: row.window != "subcostal")
}
_OTHER_VIEWS = "|".join(
    [
        chamber_spelling("5", "five"),
        rf"({_SPELLINGS['PSAX']}|sax) ?(av|aov|ao|aortic( ?valve)?|rvot)",
        rf"(av|aov|aortic( ?valve)?) ?({_SPELLINGS['PSAX']})",
        r"ivc|suprasternal|ssn|doppler|pwd?|cwd?|tdi|m ?mode|tapse|rv ?inflow|rvit|lung",
    ]
)
_LEVELS = {r"apex|apical": -0.6, r"mid|pap(illary)?|pm": 0.0, r"base|basal|mitral|mv": 0.6}


def parse_view(text: str) -> str:
    """One of VIEWS, from any usual spelling."""
    words = _words(text)
    for view, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, words) or (view, words) == ("SX", "sc"):
            return view
    raise InputError(f"{text!r} is not a view; use one of {', '.join(VIEWS)}")


def parse_view_or_other(text: str) -> str:
    """As parse_view, but a known view outside the table, such as IVC, gives OTHER."""
    return OTHER if re.fullmatch(f"{OTHER}|none|{_OTHER_VIEWS}", _words(text)) else parse_view(text)


def view_in_name(file_name: str) -> str | None:
    """One of VIEWS, OTHER for a view outside the table, or None when the name gives no view or more than one."""
    stem = without_ending(PurePath(file_name).name)
    # Capitals may part words (echoPLAX) or may not (PLax), so both readings are tried.
    for words in (_words(stem), _words(re.sub(r"(?<=[a-z]{2})(?=[A-Z0-9])", " ", stem))):
        if re.search(_whole(_OTHER_VIEWS), words):
            return OTHER
        named = []
        for view, pattern in _SPELLINGS.items():
            words, count = re.subn(_whole(pattern), " ", words)
            named += [view] * bool(count)
        if named:
            return named[0] if len(named) == 1 else None
    return None


def level_in_name(file_name: str) -> float | None:
    """Of a short-axis view, from -1 at the apex to 1 at the mitral valve."""
    words = " ".join(words_around_view(file_name))
    levels = [level for pattern, level in _LEVELS.items() if re.search(_whole(pattern), words)]
    return levels[0] if len(levels) == 1 else None


def words_around_view(file_name: str) -> tuple[str, str]:
    """The lower-case words before and after the view in a name; all come before if it has none."""
    stem = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", without_ending(file_name)))
    words = " ".join(re.findall(r"[^\W_]+", stem.lower()))
    view = re.search(_whole("|".join([_OTHER_VIEWS, *_SPELLINGS.values()])), words)
    return (words[: view.start()].strip(), words[view.end() :].strip()) if view else (words, "")


def _words(text: str) -> str:
    # Scanners name files with runs of digits and capitals (a UID, 4C2A91F0) in which any short spelling turns up.
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKC", text).lower())
    return " ".join("id" if re.fullmatch(r"[0-9a-f]{7,}", word) else word for word in words)


def _whole(pattern: str) -> str:
    """Not inside a longer word, though a number may follow, or precede a letter."""
    return rf"(?<![a-z])(?:(?<![0-9])|(?=[a-z]))(?:{pattern})(?![a-z])"
