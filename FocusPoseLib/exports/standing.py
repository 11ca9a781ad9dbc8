"""The parts of a result that may be handed on."""

from dataclasses import replace

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.standing_heart import standing_heart
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.exports.kinds import NothingToExport


def is_trusted(result: Result, clip: str) -> bool:
    """Whether its automatic contours are."""
    return not (result.views[clip].withheld or clip in result.placement.misfits)


def heart_to_scale(result: Result) -> WholeHeart:
    """A surface is a measurement, since whatever opens it gives millilitres. So it moves only if ESV is known."""
    heart = standing_heart(result)
    if heart is None:
        raise NothingToExport("no heart was fitted")
    if not heart.is_calibrated:
        raise NothingToExport("no measured view is calibrated, so the heart's size is unknown")
    if not heart.meshes or result.measurements.figures["edv_ml"] is None:
        raise NothingToExport("its volumes are withheld or rejected")
    if result.measurements.figures["esv_ml"] is not None:
        return heart
    at_rest = {name: replace(mesh, vertices=mesh.vertices[:1]) for name, mesh in heart.meshes.items()}
    return replace(heart, phases=heart.phases[:1], systole=None, meshes=at_rest)
