"""The figures of a fitted heart, each with its interval or with the reason why it is withheld."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from FocusPoseLib.anatomy.beating_heart import BeatingHeart, Sloped
from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.lv_wall import CIRCUMFERENTIAL, LONG_AXIS, LONGITUDINAL, MUSCLE_G_PER_ML, Wall
from FocusPoseLib.anatomy.surface_model import Surface
from FocusPoseLib.calibration import spread_key
from FocusPoseLib.estimation.coverage import Coverage
from FocusPoseLib.estimation.excursions import Travel, excursion_mm
from FocusPoseLib.estimation.figures import FIGURES, FIT, NINETY_PERCENT, Estimate, figures_from
from FocusPoseLib.estimation.heart_fit import HeartFit

CYCLE_PHASES = tuple(step / 20 for step in range(20))
SYSTOLE = CYCLE_PHASES.index(SYSTOLE_PHASE)
NO_SCALE, NO_BEAT = "the images have no scale", "no measured clip shows a beat"
TOO_VAGUE = "the views leave it too uncertain to say anything"
NO_EMPTYING = "the traced cavity does not shrink in systole"


@dataclass(frozen=True)
class Needs:
    surfaces: tuple[Surface, ...]  # all in one clip
    words: str  # for them
    systole: bool
    # It says nothing once its interval reaches further than this to each side, and for a size also LARGEST_SHARE of it.
    widest_margin: float


LARGEST_SHARE = 0.6
_LV, _WALL = ((Surface.LV_INNER,), "the LV"), ((Surface.LV_INNER, Surface.LV_OUTER), "the LV's wall")
_LA, _RA, _RV = ((Surface.LA,), "the LA"), ((Surface.RA,), "the RA"), ((Surface.RV,), "the RV")
_MITRAL = (Surface.LV_INNER, Surface.LA), "the LV's long axis with the mitral annulus"
_TRICUSPID = (Surface.RV, Surface.RA), "the RV with the tricuspid annulus"
# By judgement, the margins are those at which an interval spans both a normal heart and a severely ill one.
NEEDS = {
    "edv_ml": Needs(*_LV, False, 40),
    "esv_ml": Needs(*_LV, True, 40),
    "stroke_volume_ml": Needs(*_LV, True, 40),
    "ef_percent": Needs(*_LV, True, 25),
    "mass_g": Needs(*_WALL, False, 50),
    "long_axis_mm": Needs(*_LV, False, 20),
    "gls_percent": Needs(*_MITRAL, True, 10),
    "gcs_percent": Needs(*_LV, True, 15),
    "mapse_mm": Needs((), "both mitral hinges to scale", True, 7),
    "la_volume_ml": Needs(*_LA, True, 30),
    "rv_edv_ml": Needs(*_RV, False, 40),
    "rv_lv_ratio": Needs(*_RV, False, 0.75),
    "rv_fac_percent": Needs(*_TRICUSPID, True, 22),
    "tapse_mm": Needs((), "the lateral tricuspid hinge to scale", True, 9),
    "ra_volume_ml": Needs(*_RA, True, 30),
}
SYSTOLIC_FIGURES = tuple(name for name, needs in NEEDS.items() if needs.systole)
_WITH_EF = ("esv_ml", "stroke_volume_ml", "gls_percent", "gcs_percent")  # they would tell what it withholds
# These may pass through 0, and do not err by a share of themselves: their shared spreads are in their own units.
EXCURSIONS = ("gls_percent", "gcs_percent", "mapse_mm", "tapse_mm", "rv_fac_percent")


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    size = max(below[0], 1e-3)
    return np.append(above[0], above[1:] - above[0] * below[1:] / size) / size


class FittedFigures:
    def __init__(
        self,
        fit: HeartFit,
        is_calibrated: bool,
        shared_spreads: Mapping[str, float],
        travels: Mapping[str, Sequence[Travel]] | None = None,
    ):
        self.fit, self.is_calibrated, self._shared_spreads = fit, is_calibrated, shared_spreads
        self._travels = travels or {}
        self.phases = np.array(CYCLE_PHASES if fit.has_systole else (0.0,))
        self.heart = BeatingHeart(fit.model, np.array([fit.weights(phase) for phase in self.phases]))

    @cached_property
    def key_wall(self) -> Wall:
        """At end-diastole, then at end-systole if there is one."""
        return self.heart.wall([0, SYSTOLE][: 1 + self.fit.has_systole])

    def volumes_ml(self, surface: Surface) -> np.ndarray:
        """Through the beat. `heart` and `key_wall` are in the model's own millimetres, and this is not."""
        return self.heart.volumes_ml(surface) * self.fit.size**3

    def _carried(self, measure: Sloped, index: int, dimension: int) -> np.ndarray:
        return self.fit.sized(*measure, self.phases[index], dimension)

    def _volume(self, surface: Surface, index: int) -> np.ndarray:
        return self._carried(self.heart.volume(surface, index), index, 3)

    def _length(self, edges: np.ndarray, index: int) -> np.ndarray:
        wall, at = self.key_wall, int(index > 0)
        return self._carried(self.heart.length(edges, index, wall.inner[at], wall.rays[at]), index, 1)

    @cached_property
    def _figures(self) -> dict[str, np.ndarray]:
        heart, edv, rv = self.heart, self._volume(Surface.LV_INNER, 0), self._volume(Surface.RV, 0)
        figures = {"edv_ml": edv, "mass_g": (self._volume(Surface.LV_OUTER, 0) - edv) * MUSCLE_G_PER_ML}
        figures |= {"long_axis_mm": self._length(LONG_AXIS, 0), "rv_edv_ml": rv, "rv_lv_ratio": _ratio(rv, edv)}
        if not self.fit.has_systole:
            return figures
        esv = self._volume(Surface.LV_INNER, SYSTOLE)
        figures |= {"esv_ml": esv, "stroke_volume_ml": edv - esv, "ef_percent": 100 * _ratio(edv - esv, edv)}
        for name, edges in (("gls_percent", LONGITUDINAL), ("gcs_percent", CIRCUMFERENTIAL)):
            rest = self._length(edges, 0)
            figures[name] = 100 * _ratio(self._length(edges, SYSTOLE) - rest, rest)
        for name, surface in (("la_volume_ml", Surface.LA), ("ra_volume_ml", Surface.RA)):
            figures[name] = self._volume(surface, int(heart.volumes_ml(surface).argmax()))
        rest, moved = (self._carried(heart.rv_area(index), index, 2) for index in (0, SYSTOLE))
        return figures | {"rv_fac_percent": 100 * _ratio(rest - moved, rest)}

    @cached_property
    def _measures(self) -> dict[str, tuple[float, float]]:
        """Each figure with its own SD."""
        measures = {name: (float(each[0]), float(self.fit.spread(each[1:]))) for name, each in self._figures.items()}
        apex = self.fit.size * self.heart.curve("apex")[0, 0]
        return measures | {name: excursion_mm(self.fit, apex, each) for name, each in self._travels.items() if each}

    def _margin(self, name: str) -> float:
        value, spread = self._measures[name]
        shared = self._shared_spreads.get(spread_key(name, self.fit.has_systole), self._shared_spreads.get(name, 0))
        return NINETY_PERCENT * float(np.hypot(spread, shared * (1 if name in EXCURSIONS else value)))

    def _doubt(self, name: str) -> str | None:
        needs = NEEDS[name]
        if needs.systole and not self.fit.has_systole:
            return NO_BEAT
        if name not in self._measures or not all(
            Coverage(self.fit, at).shows(needs.surfaces) for at in {False, needs.systole}
        ):
            return f"no measured clip shows {needs.words}" + " through the beat" * needs.systole
        value = self._measures[name][0]
        is_size = FIGURES[name].needs_scale or name == "rv_lv_ratio"
        if self._margin(name) > max(needs.widest_margin, LARGEST_SHARE * value * is_size):
            return TOO_VAGUE
        return NO_EMPTYING if name == "ef_percent" and value <= 0 else None

    @cached_property
    def doubts(self) -> dict[str, str]:
        """Why figures would be withheld even with a scale."""
        doubts = {name: reason for name in figures_from(FIT) if (reason := self._doubt(name))}
        return dict.fromkeys(_WITH_EF, doubts["ef_percent"]) | doubts if "ef_percent" in doubts else doubts

    @cached_property
    def withheld(self) -> dict[str, str]:
        unscaled = [name for name, figure in figures_from(FIT).items() if figure.needs_scale and not self.is_calibrated]
        return self.doubts | dict.fromkeys(unscaled, NO_SCALE)

    @cached_property
    def intervals(self) -> dict[str, Estimate]:
        estimates = {}
        for name in (name for name in figures_from(FIT) if name not in self.withheld):
            value, margin = self._measures[name][0], self._margin(name)
            least = -np.inf if name in EXCURSIONS else min(value, 0)
            most = 100 if FIGURES[name].unit == "%" else np.inf
            estimates[name] = Estimate(value, max(value - margin, least), min(value + margin, most))
        return estimates

    @cached_property
    def beat_spreads(self) -> dict[str, float]:
        fitted = (name for name in self.intervals if name in self._figures)
        spreads = {name: self.fit.spread_between_beats(self._figures[name][1:]) for name in fitted}
        return {name: float(spread) for name, spread in spreads.items() if spread is not None}
