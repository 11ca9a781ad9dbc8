"""The curves and bull's-eyes of a result.json, as SVG."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from FocusPoseLib.anatomy.beats import SYSTOLE_PHASE
from FocusPoseLib.anatomy.segments import SEGMENTS
from FocusPoseLib.cohort.markup import Markup, css_colour, element, joined
from FocusPoseLib.estimation.figures import CURVES, SEGMENT_FIGURES
from FocusPoseLib.estimation.standing_heart import parts_going_with
from FocusPoseLib.storage.bullseye import RAMP, SCALES, UNSEEN, WALLS, at_angle, centre, outline, wedges

_CHARTS = {  # the curves in each, with colours that can be read on white
    "Volume": {"lv_ml": "#c9302c", "la_ml": "#0b8a8a", "rv_ml": "#3b55c4", "ra_ml": "#6b8e1f"},
    "LV volume": {"lv_of_edv_percent": "#c9302c"},
    "Strain": {"longitudinal_strain_percent": "#7b3fa8", "circumferential_strain_percent": "#c76a00"},
}
_WITHOUT_SCALE = {"lv_of_edv_percent": "lv_ml", "motion_percent": "motion_mm"}  # each gives way to the other
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 312, 10, 180
_RADIUS = 100


def _ticks(low: float, high: float) -> np.ndarray:
    """Round numbers that span the two."""
    rough = (high - low or 1) / 5
    step = next(each for size in (1, 2, 5, 10) if (each := size * 10.0 ** math.floor(math.log10(rough))) >= rough)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)


def _text(text: str, x: float, y: float, **attributes: object) -> Markup:
    return element("text", text, x=round(x), y=round(y), **attributes)


def _points(x: np.ndarray, y: np.ndarray) -> str:
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in zip(x.tolist(), y.tolist(), strict=True))


def swatch(colour: str, label: str) -> Markup:
    return element("span", element("i", style=f"background:{colour}"), label, class_="key")


def _shown(values: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    return [name for name in names if values.get(name) and not values.get(_WITHOUT_SCALE.get(name, ""))]


def _chart(title: str, colours: Mapping[str, str], curves: Mapping[str, Any]) -> Markup:
    times = np.array(curves.get("time_s") or curves["phase"], float)
    series = {name: np.array(curves[name], float) for name in colours}
    values = np.concatenate([[0], *series.values()])
    across, up = _ticks(0, times.max()), _ticks(np.nanmin(values), np.nanmax(values))
    x_ticks, y_ticks = np.linspace(_LEFT, _RIGHT, len(across)), np.linspace(_BOTTOM, _TOP, len(up))
    x = np.interp(times, across, x_ticks)
    parts = [element("path", d="".join(f"M{_LEFT} {y:.1f}H{_RIGHT}" for y in y_ticks), class_="grid")]
    parts += [_text(f"{tick:g}", _LEFT - 18, y) for tick, y in zip(up, y_ticks, strict=True)]
    parts += [_text(f"{tick:g}", at, _BOTTOM + 13) for tick, at in zip(across, x_ticks, strict=True)]
    axis = "seconds from end-diastole" if curves.get("time_s") else "phase of the beat"
    parts.append(_text(axis, (_LEFT + _RIGHT) / 2, _BOTTOM + 29))
    if (systole := curves.get("systole")) is not None:
        parts.append(element("path", d=f"M{x[systole]:.1f} {_TOP}V{_BOTTOM}", class_="systole"))
        parts.append(_text("ES", x[systole] + 11, _TOP + 8))
    for name, curve in series.items():
        known = np.isfinite(curve)
        points = _points(x[known], np.interp(curve[known], up, y_ticks))
        parts.append(element("polyline", points=points, stroke=colours[name]))
    unit = CURVES[next(iter(colours))].unit
    keys = (swatch(colour, CURVES[name].label) for name, colour in colours.items())
    drawing = element("svg", *parts, viewBox="0 0 324 218", role="img", aria_label=f"{title} through the beat")
    return element(
        "figure", element("figcaption", f"{title} ({unit})"), drawing, element("div", *keys), class_="curves"
    )


def _curves_of(report: Mapping[str, Any]) -> Mapping[str, Any]:
    """Earlier releases gave the LV's volume alone, and no times."""
    if report.get("curves") or not (old := report.get("volume_curve")):
        return report.get("curves") or {}
    curves = {"phase": old["phase"], "lv_ml": old["volume_ml"], "lv_of_edv_percent": old["of_edv_percent"]}
    return curves | {"systole": old["phase"].index(SYSTOLE_PHASE)}


def _standing(parts: Mapping[str, Any], report: Mapping[str, Any]) -> dict[str, Any]:
    gone = parts_going_with(report.get("rejected_figures") or ())
    return {name: values for name, values in parts.items() if name not in gone}


def curve_charts(report: Mapping[str, Any]) -> list[Markup]:
    curves = _standing(_curves_of(report), report)
    if len(curves.get("phase", ())) < 2:
        return []
    charts = {title: {name: all_[name] for name in _shown(curves, list(all_))} for title, all_ in _CHARTS.items()}
    return [_chart(title, colours, curves) for title, colours in charts.items() if colours]


def shared_shapes() -> Markup:
    """Once in a page, for all its bull's-eyes."""
    shapes = [
        element("polygon", id=f"segment{index}", points=_points(*(_RADIUS * outline(segment)).T))
        for index, segment in enumerate(SEGMENTS)
    ]
    return element("svg", element("defs", *shapes), class_="shapes", aria_hidden="true")


@cache
def _around_bullseye(name: str) -> tuple[Markup, Markup]:
    """The names of the walls, and the key."""
    walls = [_text(wall, *at_angle(degrees, _RADIUS + (9 if degrees % 180 else 21))) for wall, degrees in WALLS.items()]
    ramp = element("i", class_="ramp", style=f"background:linear-gradient(90deg,{','.join(map(css_colour, RAMP))})")
    low, high = SCALES[name]
    scale = element("span", low, ramp, high, class_="key")
    return joined(*walls), element("div", scale, swatch(css_colour(UNSEEN), "unseen"))


_CENTRES = [(_RADIUS * centre(segment)).tolist() for segment in SEGMENTS]


def _bullseye(name: str, values: Sequence[float | None]) -> Markup:
    figure, parts = SEGMENT_FIGURES[name], []
    for index, wedge in enumerate(wedges(name, np.array(values, float))):
        tip = element("title", f"{wedge.name}: {wedge.number or 'unseen'}")
        parts.append(element("use", tip, href=f"#segment{index}", fill=css_colour(wedge.colour)))
        parts += [_text(wedge.number, *_CENTRES[index], class_=wedge.ink)] * bool(wedge.number)
    walls, key = _around_bullseye(name)
    drawing = element("svg", *parts, walls, viewBox="-142 -118 284 236", role="img", aria_label=figure.label)
    return element("figure", element("figcaption", f"{figure.label} ({figure.unit})"), drawing, key, class_="bullseye")


def bullseyes(report: Mapping[str, Any]) -> list[Markup]:
    segments = _standing(report.get("segments") or {}, report)
    return [_bullseye(name, segments[name]) for name in _shown(segments, list(SEGMENT_FIGURES))]
