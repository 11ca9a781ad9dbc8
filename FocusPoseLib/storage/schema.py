"""The stored form of a result, written out.

The first column of each record is the format. It never changes for the sake of the code: when a class or field is
renamed, only the second column follows. To drop a key or change its meaning, raise SCHEMA_VERSION and add a migration.
Raise it too for a new kind of edit, which an earlier release would drop without a word.
"""

from dataclasses import fields

from FocusPoseLib.anatomy.beats import Beat
from FocusPoseLib.anatomy.body import Body
from FocusPoseLib.anatomy.own_heart import OwnHeart
from FocusPoseLib.calibration import Calibration
from FocusPoseLib.estimation.figures import Estimate
from FocusPoseLib.estimation.placement import LineState
from FocusPoseLib.estimation.provenance import Provenance
from FocusPoseLib.estimation.reported import EarlierFigures, Reported, ReportedView, Surfaces
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import STEPS_PER_MM, Mesh, WholeHeart
from FocusPoseLib.geometry.coordinates import OnGrid, PixelGrid
from FocusPoseLib.geometry.pose import Pose, PoseBelief
from FocusPoseLib.geometry.views import view_of
from FocusPoseLib.inference.records import AutomaticLine, Edits, Landmark, Loop, Review, ViewRecord
from FocusPoseLib.storage.codecs import (
    ARRAY,
    AS_IS,
    FLAG,
    MASKED_FRAMES,
    NUMBER,
    POINTS,
    TEXT,
    WHOLE,
    Codec,
    by_key,
    by_name,
    list_of,
    optional,
    record,
    stepped,
)

SCHEMA_VERSION = 3

PAIR = list_of(TEXT)
FIGURES = by_name(optional(NUMBER))
INTERVALS = by_name(record(Estimate, ("value", "value", NUMBER), ("low", "low", NUMBER), ("high", "high", NUMBER)))
PROVENANCE = record(Provenance, ("version", "version", TEXT), ("models", "models", by_name(TEXT)))
POSE = record(Pose, ("rotation", "rotation", ARRAY), ("translation", "translation", ARRAY))
GRID = record(
    PixelGrid,
    ("shape", "shape", list_of(WHOLE)),
    ("spacing", "spacing", list_of(NUMBER)),
    ("origin_px", "origin_px", list_of(NUMBER)),
    ("flip", "flip", TEXT),
)
ON_GRID = record(OnGrid, ("values", "values", ARRAY), ("grid", "grid", GRID))

# Evidence

LOOP = record(
    Loop, ("frames", "frames", list_of(WHOLE)), ("phases", "phases", ARRAY), ("images", "images", MASKED_FRAMES)
)
BEAT = record(
    Beat, ("diastole", "diastole", WHOLE), ("systole", "systole", WHOLE), ("length", "length", optional(NUMBER))
)
BELIEF = record(PoseBelief, ("pose", "pose", POSE), ("covariance", "covariance", ARRAY))
LANDMARK = record(Landmark, ("point", "point", POINTS), ("covariance", "covariance", POINTS))
CALIBRATION = record(  # under the keys of calibration.json
    Calibration,
    *((each.name, each.name, NUMBER if each.type == "float" else by_name(NUMBER)) for each in fields(Calibration)),
)
CLIP = record(
    ViewRecord,
    ("file", "file", TEXT),
    ("grid", "grid", GRID),
    ("scale_source", "scale_source", TEXT),
    ("loop", "loop", LOOP),
    ("frame_count", "frame_count", WHOLE),
    ("times_ms", "times_ms", optional(ARRAY)),
    ("systole", "systole", optional(WHOLE)),
    ("beats", "beats", list_of(BEAT)),
    ("other_beats", "other_beats", list_of(BEAT)),
    ("steady_frames", "steady_frames", optional(list_of(WHOLE))),
    ("chosen", "chosen", by_name(WHOLE)),
    ("withheld", "withheld", optional(TEXT)),
    ("notes", "notes", list_of(TEXT)),
    ("confidence", "confidence", NUMBER),
    ("only_named", "only_named", FLAG),
    ("predicted", "predicted", optional(BELIEF)),
    ("contours", "contours", by_name(ARRAY)),
    ("border_spreads_mm", "border_spreads_mm", by_name(ON_GRID)),
    ("frame_contours", "frame_contours", optional(ON_GRID)),
    ("landmarks", "landmarks", by_name(by_name(LANDMARK))),
    ("contraction", "contraction", optional(ARRAY)),
    ("calipers", "calipers", optional(ARRAY)),
    ("caliper_spreads_mm", "caliper_spreads_mm", optional(ARRAY)),
    ("calipers_withheld", "calipers_withheld", optional(TEXT)),
    ("calibration", "calibration", CALIBRATION),
)
CLIPS = Codec(
    lambda clips, arrays: [
        {"name": name, "view": view_of(name)} | CLIP.write(clip, arrays) for name, clip in clips.items()
    ],
    lambda stored, arrays: {clip["name"]: CLIP.read(clip, arrays) for clip in stored},
)
AUTOMATIC_LINE = record(
    AutomaticLine,
    ("points", "points", optional(POINTS)),
    ("spread_mm", "spread_mm", NUMBER),
    ("confidence", "confidence", NUMBER),
    ("heatmap", "heatmap", ON_GRID),
)

# A person's work

REVIEW = record(Review, ("state", "state", TEXT), ("reason", "reason", TEXT), ("by", "by", TEXT), ("at", "at", TEXT))
BODY = record(
    Body,
    ("height_cm", "height_cm", optional(NUMBER)),
    ("weight_kg", "weight_kg", optional(NUMBER)),
    ("sex", "sex", optional(TEXT)),
)
EDITS = record(
    Edits,
    ("lines", "lines", by_key(PAIR, optional(POINTS))),
    ("contours", "contours", by_key(PAIR, ARRAY)),
    ("painted_over", "painted_over", by_key(PAIR, ARRAY)),
    ("border_points", "border_points", by_key(list_of(TEXT), POINTS)),
    ("landmarks", "landmarks", by_key(PAIR, by_name(POINTS))),
    ("calipers", "calipers", by_key(WHOLE, POINTS)),
    ("review", "review", optional(REVIEW)),
    ("rejected_clips", "rejected_clips", by_name(TEXT)),
    ("rejected_figures", "rejected_figures", by_name(TEXT)),
    ("body", "body", BODY),
)

# What was reported

REPORTED_VIEW = record(
    ReportedView,
    ("image_to_ras", "image_to_ras", POSE),
    ("placed", "is_placed", FLAG),
    ("fits", "fits", FLAG),
    ("bounds", "bounds", optional(list_of(NUMBER))),
    ("advice", "advice", FIGURES),
    ("fault", "fault", optional(TEXT)),
    ("scale", "scale", NUMBER),
)
REPORTED_LINE = record(
    LineState,
    ("points", "points", optional(POINTS)),
    ("crossing", "crossing", optional(POINTS)),
    ("confidence", "confidence", NUMBER),
    ("residual_mm", "residual_mm", optional(NUMBER)),
    ("set_by_user", "set_by_user", FLAG),
    ("switched_off", "switched_off", FLAG),
)
SURFACES = record(Surfaces, ("phases", "phases", ARRAY), ("vertices", "vertices", ARRAY), ("faces", "faces", ARRAY))
MESH = record(Mesh, ("vertices", "vertices", stepped(STEPS_PER_MM)), ("faces", "faces", ARRAY))
WHOLE_HEART = record(
    WholeHeart,
    ("phases", "phases", POINTS),
    ("systole", "systole", optional(WHOLE)),
    ("cycle_s", "cycle_s", optional(NUMBER)),
    ("times_s", "times_s", optional(POINTS)),
    ("calibrated", "is_calibrated", FLAG),
    ("meshes", "meshes", by_name(MESH)),
    ("curves", "curves", by_name(POINTS)),
    ("segments", "segments", by_name(ARRAY)),
    ("seen", "seen", ARRAY),
    ("vertex_segments", "vertex_segments", ARRAY),
)
REPORTED = record(
    Reported,
    ("fitted_by", "fitted_by", PROVENANCE),
    ("verdict", "verdict", TEXT),
    ("doubt", "doubt", NUMBER),
    ("warnings", "warnings", list_of(TEXT)),
    ("clips", "views", by_name(REPORTED_VIEW)),
    ("covariance", "covariance", ARRAY),
    ("lines", "lines", by_key(PAIR, REPORTED_LINE)),
    ("figures", "figures", FIGURES),
    ("intervals", "intervals", INTERVALS),
    ("calibrated", "is_calibrated", FLAG),
    ("volume_curve", "volume_curve", AS_IS),
    ("surfaces", "surfaces", optional(SURFACES)),
    ("calipers", "calipers", by_key(WHOLE, POINTS)),
    ("lvid_curve", "lvid_curve", optional(ARRAY)),
    ("beats", "beats", list_of(AS_IS)),
    ("sections", "sections", by_key(PAIR, ARRAY)),
    ("whole_heart", "whole_heart", optional(WHOLE_HEART)),
    ("withheld", "withheld", by_name(TEXT)),
    ("beat_spreads", "beat_spreads", by_name(NUMBER)),
    ("simpson_views", "simpson_views", list_of(TEXT)),
)
EARLIER = record(
    EarlierFigures,
    ("fitted_by", "fitted_by", PROVENANCE),
    ("verdict", "verdict", TEXT),
    ("figures", "figures", FIGURES),
    ("intervals", "intervals", INTERVALS),
    ("review", "review", optional(REVIEW)),
)

OWN_HEART = record(
    OwnHeart,
    ("digest", "digest", TEXT),
    ("to_ras", "to_ras", POSE),
    ("surfaces", "surfaces", by_name(ARRAY)),
    ("curves", "curves", by_name(ARRAY)),
)

RESULT = record(
    Result,
    ("name", "name", TEXT),
    ("method", "method", TEXT),
    ("fingerprint", "fingerprint", TEXT),
    ("inputs", "inputs", list_of(TEXT)),
    ("adjusted", "adjusted", FLAG),
    ("analysed_by", "analysed_by", PROVENANCE),
    ("clips", "views", CLIPS),
    ("lines", "lines", by_key(PAIR, AUTOMATIC_LINE)),
    ("notes", "notes", list_of(TEXT)),
    ("passed_over", "passed_over", by_name(TEXT)),
    ("edits", "edits", EDITS),
    ("reported", "saved", optional(REPORTED)),
    ("earlier", "earlier", list_of(EARLIER)),
    ("automatic", "automatic", optional(EARLIER)),
    ("listed_body", "listed_body", BODY),
    ("heart", "heart", optional(OWN_HEART)),
)
