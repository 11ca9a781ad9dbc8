"""Which view a clip shows, which way round it is displayed, and its scale if the file gives none."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from FocusPoseLib.anatomy.frame import TYPICAL_LV_LENGTH_MM
from FocusPoseLib.anatomy.labels import Contour
from FocusPoseLib.errors import InputError
from FocusPoseLib.geometry.coordinates import PixelGrid
from FocusPoseLib.geometry.pose import Pose
from FocusPoseLib.geometry.views import OTHER, VIEW_TABLE, VIEWS
from FocusPoseLib.inference.contours import sector_on, without_islands
from FocusPoseLib.inference.view_records import first_grid, scale_source
from FocusPoseLib.networks.canvas import Canvas
from FocusPoseLib.networks.models import Models
from FocusPoseLib.networks.placing import FLIPS, Encoding, Tracing
from FocusPoseLib.reading.clip import Clip
from FocusPoseLib.reading.naming import view_in_name
from FocusPoseLib.reading.options import FileOptions

KEY_FRAME_LOOKS = 3
SAMPLED_FRAMES = 4
SAMPLED_SPAN = 24  # about one beat; video must be decoded up to the last frame sampled
# Log odds. A prior about scanners, not a fit to the network: about one display in fifty is not the standard way round.
FLIP_EVIDENCE = 4.0
DISAGREEMENT_CHANCE = 0.05  # only adds a note; `least_confidence` decides whether the view is measured
MIRRORED = {"none": "lr", "lr": "none", "ud": "both", "both": "ud"}


@dataclass(frozen=True, eq=False)
class Recognised:
    clip: Clip
    options: FileOptions
    grid: PixelGrid
    view: str  # one of VIEWS, or OTHER
    view_source: str  # user, name or image
    chances: dict[str, float]  # of each view and OTHER, from the image alone
    picture: np.ndarray  # the first frame, as the network saw it
    heart_size: float = 1.0  # relative to a typical heart, at this grid's scale
    quality: float = 0.0  # for choosing between clips of one view
    level: float = 0.0  # where a short-axis plane cuts the LV: -1 at the apex, 0 midway and 1 at the mitral valve
    cavity_mm: tuple[float, float] | None = None  # the LV's width and length, at the scale that the clip came with
    looks: tuple[Encoding, Tracing] | None = None  # at a still, which is its own key frame

    @property
    def is_calibrated(self) -> bool:
        return scale_source(self.clip, self.options) != "estimated"

    @property
    def seen_view(self) -> str:
        return max(self.chances, key=lambda view: self.chances[view])

    @property
    def disagreement(self) -> str | None:
        """Words for when the image is plainly not what the name or the user says."""
        if self.chances[self.view] >= DISAGREEMENT_CHANCE:
            return None
        seen = "none of the views" if self.seen_view == OTHER else self.seen_view
        return f"is {'named' if self.view_source == 'name' else 'given as'} {self.view} but looks like {seen}"

    def at_heart_size(self, size: float) -> "Recognised":
        return replace(self, grid=self.grid.scaled(size / self.heart_size), heart_size=size)


@dataclass(frozen=True, eq=False)
class _Glance:
    """A few frames of a clip, shown to the network one way round."""

    grid: PixelGrid
    canvases: list[Canvas]
    pictures: list[np.ndarray]
    encoding: Encoding

    @classmethod
    def of(cls, clip: Clip, frames: list[np.ndarray], grid: PixelGrid, models: Models) -> "_Glance":
        canvases = models.joint.canvas(clip.sector.mask, grid).looks(len(frames))
        images = [models.shown(frame, grid, canvas) for frame, canvas in zip(frames, canvases, strict=True)]
        return cls(grid, canvases, images, models.encode(images))

    @property
    def chances(self) -> np.ndarray:
        return self.encoding.classes.softmax(dim=1).mean(dim=0).cpu().numpy()

    @property
    def log_upright(self) -> float:
        return float(self.encoding.flips.log_softmax(dim=1)[:, 0].mean())


def _right_way_round(clip: Clip, options: FileOptions, frames: list[np.ndarray], models: Models) -> _Glance:
    """As the clip is shown, unless it looks flipped so, and plainly right when turned."""
    usual = _Glance.of(clip, frames, first_grid(clip, options), models)
    if options.flip or usual.log_upright > np.log(0.5):
        return usual
    # A fan shows which end the probe is at, which leaves only mirroring to decide.
    candidates = [MIRRORED[usual.grid.flip]] if clip.sector.is_fan else FLIPS[1:]

    def gain(turned: _Glance) -> float:
        return turned.log_upright - usual.log_upright + np.log(1 - turned.chances[-1] + 1e-9)

    best = max((_Glance.of(clip, frames, first_grid(clip, options, flip), models) for flip in candidates), key=gain)
    return best if gain(best) > FLIP_EVIDENCE else usual


def _level(pose: Pose, heart_size: float) -> float:
    height = pose.normal @ pose.translation / np.copysign(max(abs(pose.normal[2]), 0.1), pose.normal[2])
    return float(height / (heart_size * TYPICAL_LV_LENGTH_MM / 2))


def _largest_cavity(tracing: Tracing, glance: _Glance, clip: Clip) -> tuple[float, float] | None:
    extents, frames = [], tracing.contours[: clip.header.frames, :, ::4, ::4].cpu().numpy()
    for scores, canvas in zip(frames, glance.canvases, strict=False):
        grid = canvas.grid(scores.shape[-1])
        sector = sector_on(clip.sector.mask, glance.grid, grid)
        cavity = sector & (without_islands(scores, sector).argmax(axis=0) == Contour.LV)
        if len(points := grid.to_mm(np.argwhere(cavity)[:, ::-1])) > 2:
            extents.append(np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0) + grid.spacing[0])
    return max(((width, length) for width, length in extents), key=math.prod, default=None)


def refusal_score(chances: Mapping[str, float]) -> float:
    """The chance of OTHER, given that the image is either that or its likeliest view."""
    return chances[OTHER] / (chances[OTHER] + max(chances[view] for view in VIEWS))


def recognise(clip: Clip, options: FileOptions, models: Models) -> Recognised:
    header, known = clip.header, models.joint.views
    sampled = np.linspace(0, min(header.frames, SAMPLED_SPAN) - 1, SAMPLED_FRAMES).astype(int)
    frames = list(clip.frames(np.unique(sampled).tolist()))
    glance = _right_way_round(clip, options, frames * KEY_FRAME_LOOKS if len(frames) == 1 else frames, models)
    chances = dict.fromkeys(VIEWS, 0.0) | dict(zip((*known, OTHER), glance.chances.tolist(), strict=True))
    named = view_in_name(header.path.name)
    is_refused = refusal_score(chances) > models.calibration.most_other_chance
    view = options.view or named or (OTHER if is_refused else max(known, key=chances.__getitem__))
    source = "user" if options.view else "name" if named else "image"
    if view in VIEWS and view not in known:
        said = "named" if source == "name" else "given as"
        raise InputError(
            f"{header.path.name} is {said} {view}, a view that the model folder {models.folder.name} does not know"
        )
    if view == OTHER:
        return Recognised(clip, options, glance.grid, OTHER, source, chances, glance.pictures[0])
    tracing = models.trace(glance.encoding, view)
    beliefs, sizes = models.place(tracing, view, glance.canvases)
    spread = np.mean([np.sqrt(np.trace(belief.covariance[:3, :3])) for belief in beliefs])
    size, quality = float(np.clip(sizes.mean(), 0.3, 3)), float(chances[view] / spread)
    level = _level(Pose.mean([belief.pose for belief in beliefs]), size) if VIEW_TABLE[view].short_axis else 0.0
    cavity = _largest_cavity(tracing, glance, clip)
    # True millimetres, which a network that is not scale-free must see, may yet change.
    is_key_frame = header.frames == 1 and models.joint.scale_free
    looks = (glance.encoding._replace(features=None), tracing) if is_key_frame else None
    recognised = Recognised(
        clip, options, glance.grid, view, source, chances, glance.pictures[0], size, quality, level, cavity, looks
    )
    return recognised if recognised.is_calibrated else recognised.at_heart_size(1)
