"""The figures as a DICOM structured report: a measurement report (TID 1500), with a group for each method."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import highdicom
import numpy as np
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from FocusPoseLib.anatomy.segments import SEGMENT_NAMES
from FocusPoseLib.estimation.figures import (
    CALIPERS,
    FIT,
    INDEXED,
    SEGMENT_FIGURES,
    SIMPSON,
    TIMING,
    Estimate,
    Figure,
    figures_from,
)
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.standing_heart import standing_heart
from FocusPoseLib.exports.dicom_codes import CODED_FIGURES, CODED_SEGMENT_FIGURES, segment_site, unit_code
from FocusPoseLib.exports.dicom_identity import PRODUCT, new_series, reference_to, save_in_study
from FocusPoseLib.exports.kinds import NothingToExport
from FocusPoseLib.new_files import Writers

SERIES_NUMBER = 9001  # after the scanner's own
FROM_THE_FIT = (
    "From one 3D heart model that is fitted to 2D views. Ranges of uncertainty are 90% intervals. "
    "Strain is of the model's surface, not speckle tracking"
)


def _interval(estimate: Estimate, unit: Code) -> sr.MeasurementProperties:
    reaches = (
        (codes.SCT.RangeOfLowerMeasurementUncertainty, estimate.value - estimate.low),
        (codes.SCT.RangeOfUpperMeasurementUncertainty, estimate.high - estimate.value),
    )
    values = [
        sr.NumContentItem(name, round(reach, 2), unit, relationship_type="HAS PROPERTIES") for name, reach in reaches
    ]
    return sr.MeasurementProperties(measurement_statistical_properties=sr.MeasurementStatisticalProperties(values))


def _measurement(result: Result, figure: Figure, value: float) -> sr.Measurement:
    coded, unit, estimate = CODED_FIGURES[figure.name], unit_code(figure.unit), result.intervals.get(figure.name)
    return sr.Measurement(
        coded.concept,
        round(float(value), 2),
        unit,
        tracking_identifier=sr.TrackingIdentifier(identifier=figure.name),
        derivation=coded.derivation,
        finding_sites=[sr.FindingSite(coded.site)],
        properties=_interval(estimate, unit) if estimate else None,
    )


def _measurements(result: Result, *sources: str) -> list[sr.Measurement]:
    values = result.figures
    return [
        _measurement(result, figure, value)
        for name, figure in figures_from(*sources).items()
        if name in CODED_FIGURES and (value := values[name]) is not None
    ]


def _segment_measurements(result: Result) -> list[sr.Measurement]:
    segments = heart.segments if (heart := standing_heart(result)) else {}
    return [
        sr.Measurement(
            concept,
            round(float(value), 2),
            unit_code(SEGMENT_FIGURES[name].unit),
            finding_sites=[sr.FindingSite(segment_site(segment))],
        )
        for name, concept in CODED_SEGMENT_FIGURES.items()
        if name in segments
        for segment, value in zip(SEGMENT_NAMES, segments[name], strict=True)
        if np.isfinite(value)
    ]


def _comments(result: Result) -> list[str]:
    state = "accepted by a person" if result.edits.reviewed else "not reviewed"
    made = "Corrected by hand" if result.edits.corrected else "Automatic"
    return [f"For research use only. {made}, {state}. Placement: {result.placement.verdict}", *result.warnings]


def _groups(result: Result) -> Iterator[sr.MeasurementsAndQualitativeEvaluations]:
    is_biplane = len(result.measurements.simpson_views) != 1
    disks = codes.DCM.MethodOfDisksBiplane if is_biplane else codes.DCM.MethodOfDisksSinglePlane
    for name, method, measurements, remarks in (
        ("3D fit", codes.DCM.DeformableModels, _measurements(result, FIT, INDEXED), [FROM_THE_FIT]),
        ("Simpson's", disks, _measurements(result, SIMPSON), []),
        ("Calipers", None, _measurements(result, CALIPERS), []),
        ("Timing", None, _measurements(result, TIMING), []),
        ("Segments", codes.DCM.DeformableModels, _segment_measurements(result), []),
    ):
        if measurements:
            group = sr.MeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(identifier=name),
                method=method,
                algorithm_id=sr.AlgorithmIdentification(PRODUCT, result.fitted_by.version),
                measurements=measurements,
            )
            for text in [*remarks, *_comments(result)]:  # in every group, since a reader may take only one
                group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS"))
            yield group


def _write(groups: list[sr.MeasurementsAndQualitativeEvaluations], sources: list[Dataset], path: Path) -> None:
    device = sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[PRODUCT]), name=PRODUCT)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        codes.SCT.TransthoracicEchocardiography,
        groups,
    )
    report = sr.ComprehensiveSR(
        [reference_to(source) for source in sources],
        content,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        **new_series(SERIES_NUMBER, "measurements"),
    )
    save_in_study(report, sources[0], path)


def files(result: Result, sources: Mapping[str, Dataset]) -> Writers:
    if not (groups := list(_groups(result))):
        raise NothingToExport("every figure is withheld or rejected")
    return {"dicom/report.dcm": partial(_write, groups, list(sources.values()))}
