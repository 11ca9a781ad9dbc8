"""Opens an exam's files and ranks the clips of each view."""

from dataclasses import dataclass, field, replace

from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.views import OTHER, VIEW_TABLE, VIEWS
from FocusPoseLib.inference.key_frames import USUAL_FRAME_MS
from FocusPoseLib.inference.recognition import Recognised, recognise
from FocusPoseLib.networks.models import Models
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.naming import level_in_name, view_in_name
from FocusPoseLib.reading.options import FileOptions

USABLE_CHANCE = 0.3  # about twice a guess; it only ranks the clips of one view, and withholds none
PLAIN_CHANCE = 0.7  # by judgement: over twice as likely as all else together
SHORTEST_CLIP_MS = 700  # one beat at 85 a minute
MID_LEVEL = 0.2  # of the way to the apex or the mitral valve: where the papillary muscles are
NO_VIEW = "it shows none of the views"

KEPT_LOOKS = 12  # stills whose tracings, of 7 MB each, are held until they are chosen


@dataclass
class Selection:
    candidates: dict[str, Recognised] = field(default_factory=dict)  # by file
    passed_over: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def unreadable(self, file: str, error: InputError) -> None:
        self.passed_over[file] = str(error)
        self.notes.append(str(error))

    @property
    def by_view(self) -> dict[str, dict[str, Recognised]]:
        """In the order of VIEWS, and the best of each first."""
        ranked = sorted(self.candidates.items(), key=lambda entry: [*_merits(entry[1]).values()], reverse=True)
        rivals = {view: {file: found for file, found in ranked if found.view == view} for view in VIEWS}
        return {view: clips for view, clips in rivals.items() if clips}


def level_of(found: Recognised) -> float:
    """What a file's name says of a short-axis level counts before what its picture does."""
    named = level_in_name(found.clip.header.path.name) if VIEW_TABLE[found.view].short_axis else None
    return found.level if named is None else named


def _merits(found: Recognised) -> dict[str, float]:
    """What a person said comes first, then clips that can give more measurements, then the clearer picture."""
    clip, header = found.clip, found.clip.header
    is_usable = found.chances[found.view] > USABLE_CHANCE
    return {
        "it was given as that view": found.view_source == "user",
        "it shows one of the views": not is_only_named(found),
        "it looks more like that view, or is named so": is_usable or found.view_source != "image",
        "it has no colour flow": not clip.shows_flow,
        "it is not zoomed": not clip.is_zoomed,
        "it is labelled as that view": found.view_source != "image",
        "it looks more like that view": is_usable,
        "it is at mid level": -max(abs(level_of(found)), MID_LEVEL),
        "it is calibrated": found.is_calibrated,
        "it is a cine": header.frames > 1,
        "it is long enough for a heartbeat": header.frames * (header.frame_ms or USUAL_FRAME_MS) >= SHORTEST_CLIP_MS,
        "its picture is clearer": found.quality,
    }


def adds_nothing(found: Recognised, best: Recognised) -> bool:
    """Whether it is no further evidence beside the best clip of its view."""
    clip, is_labelled = found.clip, found.view_source != "image"
    if clip.shows_flow or (clip.is_zoomed and not best.clip.is_zoomed):
        return True
    if found.view_source != "user" and found.chances[found.view] <= USABLE_CHANCE:
        return True
    # Stills among cines are mostly frozen for a measurement, at any phase.
    return clip.header.frames == 1 < best.clip.header.frames and not is_labelled


def advantage(chosen: Recognised, rival: Recognised) -> str:
    theirs = _merits(rival)
    differing = (merit for merit, ours in _merits(chosen).items() if ours != theirs[merit])
    return next(differing, "they are alike, and it comes first")


def is_only_named(found: Recognised) -> bool:
    """A name is weaker than a picture that plainly shows none of the views; only the user overrules that."""
    is_like_no_view = bool(found.disagreement) and max(found.chances.values()) < PLAIN_CHANCE
    return found.view_source == "name" and (found.chances[OTHER] > PLAIN_CHANCE or is_like_no_view)


def only_named_reason(found: Recognised) -> str:
    return f"is named {found.view} but shows none of the views"


def refusal(clip: Clip, options: FileOptions) -> str | None:
    """Why a file is left out without a look at its anatomy."""
    if options.view:
        return "it was marked as none of the views" if options.view == OTHER else None
    named = view_in_name(clip.header.path.name)
    if named == OTHER:
        return "its name says that it is none of the views"
    # The networks never saw one, so only a name vouches for its view.
    return clip.header.refusal or (
        "it is colour Doppler, which hides the borders" if clip.shows_flow and not named else None
    )


def look_at(clip: Clip, options: FileOptions, models: Models) -> Recognised | str:
    """What it shows, or why it is left out unseen."""
    return refusal(clip, options) or recognise(clip, options, models)


def consider(selection: Selection, file: str, found: Recognised | str | InputError) -> None:
    if isinstance(found, InputError):
        selection.unreadable(file, found)
        return
    if isinstance(found, str):
        selection.passed_over[file] = found
        return
    if found.view == OTHER:
        selection.passed_over[file] = NO_VIEW
        return
    if found.disagreement and not is_only_named(found):
        selection.notes.append(f"{file} {found.disagreement}")
    selection.candidates[file] = found if len(selection.candidates) < KEPT_LOOKS else replace(found, looks=None)
