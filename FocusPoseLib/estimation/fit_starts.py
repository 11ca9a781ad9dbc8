"""Where the fit starts from: the automatic evidence alone, or what a person set in a clip that was traced wrongly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary, ref

import numpy as np

from FocusPoseLib.anatomy.motion import size_of
from FocusPoseLib.anatomy.prior import pose_prior
from FocusPoseLib.anatomy.surface_model import SHAPE_MODES, SurfaceModel
from FocusPoseLib.estimation.fit_terms import State
from FocusPoseLib.estimation.fitter import FIRST_SLACKS, PRIOR_WIDENING, Fitter
from FocusPoseLib.estimation.heart_fit import COUNTS
from FocusPoseLib.estimation.pose_search import beating_field, likeliest_pose
from FocusPoseLib.estimation.sections import aligned_to_landmarks
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.views import VIEW_TABLE, view_of
from FocusPoseLib.inference.records import Edits, ViewRecord

# Levels run from -1 at the apex to 1 at the mitral valve.
CAP_LEVELS, BASAL_LEVEL = (-0.6, -0.33), 0.7  # operators seldom cut beyond the first
CAP_HANDICAP = 18.0  # of chi-square. About one clip in fifty that truly lies there wins by less

# By the first clip. Every reference is weak, so that an exam which is closed is not kept in memory.
_AUTOMATIC: WeakKeyDictionary[ViewRecord, dict[tuple, State]] = WeakKeyDictionary()
_SUITING: WeakKeyDictionary[State, np.ndarray] = WeakKeyDictionary()  # how the clips fared there


def _first_state(fitter: Fitter) -> State:
    usual, *predicted = fitter.beliefs()
    first = {clip: pose_prior()[view_of(clip)].pose for clip in fitter.clips} | (predicted or [usual])[0].poses
    return State.at(list(first.values()))


def _searched(fitter: Fitter, state: State) -> State:
    """Each traced clip goes to the best of many poses in the heart as it is now."""
    field, seen = beating_field(fitter.model, state.heart), []
    for index, (clip, each) in enumerate(zip(fitter.clips, fitter.evidence, strict=True)):
        pose, usual = Pose(state.rotations[index], state.origins[index]).inverse(), pose_prior()[view_of(clip)]
        # An estimated scale would have to be searched too.
        if each.record.predicted and len(each.borders) and each.record.is_calibrated:
            widenings = (each.record.predicted, fitter.limits.pose_widening), (usual, PRIOR_WIDENING)
            beliefs = [PoseBelief(belief.pose, belief.covariance * factor**2) for belief, factor in widenings]
            pose = likeliest_pose(field, each.borders, fitter.weights[index], beliefs, pose)
        seen.append(pose)
    return replace(State.at(seen), heart=state.heart, log_scales=state.log_scales, delays=state.delays)


def _levels_mm(state: State) -> np.ndarray:
    """Where each clip's plane cuts the long axis."""
    return -state.origins[:, 2] / np.where(state.rotations[:, 2, 2], state.rotations[:, 2, 2], 1e-9)


def _at_the_right_end(fitter: Fitter, state: State) -> State:
    """The LV narrows towards both ends, and near the apex a small shift of the plane gives a ring of any size and any
    contraction. So a narrow, vigorous base, as in takotsubo, slides there. Such clips are also tried at the base."""
    model, best, most_gain = fitter.model, state, 0.0
    half = -model.landmarks.curves["apex"].at(state.heart[:SHAPE_MODES])[0, 2] * size_of(model, state.heart)
    for index, (clip, level) in enumerate(zip(fitter.clips, _levels_mm(state) / half, strict=True)):
        handicap = np.interp(level, CAP_LEVELS, (CAP_HANDICAP, 0))
        if handicap and VIEW_TABLE[view_of(clip)].short_axis and fitter.evidence[index].beats:
            start = _first_state(fitter)
            start.origins[index, 2] = -BASAL_LEVEL * half * start.rotations[index, 2, 2]
            basal = fitter.from_afar(start)
            gain = fitter.cost(state) + handicap - fitter.cost(basal)
            if gain > most_gain and _levels_mm(basal)[index] > 0:
                best, most_gain = basal, gain
    return best


def restarted(fitter: Fitter, automatic: State) -> State:
    """A clip that was traced wrongly starts again from its textbook pose, laid on what a person set. So does the
    heart, since that tracing has dented it and moved the other clips."""
    if automatic not in _SUITING:
        unedited = Fitter(dict(zip(fitter.clips, fitter.records, strict=True)), Edits(), fitter.model)
        unedited.judge(*unedited.linearised(automatic)[1:])
        _SUITING[automatic] = unedited.suiting
    state, is_restarted = _first_state(fitter), False
    log_scales = state.log_scales.copy()
    for index, (clip, each) in enumerate(zip(fitter.clips, fitter.evidence, strict=True)):
        if not each.hand_points or min(fitter.beforehand[index], _SUITING[automatic][index]) >= COUNTS:
            continue
        fitter.suiting[index], is_restarted = _SUITING[automatic][index], True
        if laid := aligned_to_landmarks(fitter.model, automatic.heart, clip, each):
            seen, log_scales[index] = laid[0].inverse(), np.log(laid[1])
            state.rotations[index], state.origins[index] = seen.rotation, seen.translation
    return fitter.from_afar(replace(state, log_scales=log_scales)) if is_restarted else automatic


def automatic_state(views: Mapping[str, ViewRecord], model: SurfaceModel) -> State:
    """Remembered, since every edit starts from it."""
    states = _AUTOMATIC.setdefault(next(iter(views.values())), {})
    key = (*views, *map(ref, views.values()), ref(model))
    if key not in states:
        fitter = Fitter(views, Edits(), model)
        state = _first_state(fitter)
        if model.is_known:
            state = _searched(fitter, fitter.step(state, FIRST_SLACKS[0]).state)
            states[key] = fitter.from_afar(state, FIRST_SLACKS[1:])
        else:
            states[key] = _at_the_right_end(fitter, fitter.from_afar(state))
    return states[key]
