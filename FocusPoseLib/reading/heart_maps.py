"""Reads a heart's label map: numbered labels, a Slicer segmentation, or a folder with a mask for each structure."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from FocusPoseLib.anatomy.heart import LabelMap
from FocusPoseLib.anatomy.labels import CHAMBER_NAMES, MapLabel
from FocusPoseLib.errors import InputError
from FocusPoseLib.files import itk_name
from FocusPoseLib.reading.formats.kinds import Format, format_by_name
from FocusPoseLib.reading.formats.volume import check_nifti_is_whole, pixel_bytes
from FocusPoseLib.reading.heart_labels import OUR_NUMBERS, PAINTING_ORDER, label_named, numbering_of

MAX_BYTES = 10**9  # a whole-body CT's labels take a quarter of this
MARGIN_MM = 30.0  # kept around the chambers
CHAMBERS_SPAN_MM = (50.0, 300.0)  # along the image's axis on which they are longest
FINE_MM = 1.3  # coarser voxels are interpolated, or their corners would show
MOST_NAMES_SHOWN = 12


def _read(path: Path) -> sitk.Image:
    if not path.exists():
        raise InputError(f"{path.name} does not exist")
    if format_by_name(path) is not Format.VOLUME:
        raise InputError(f"{path.name} is not a label map in NIfTI, NRRD or MetaImage format")
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        if len(size) < 3 or min(size[:3]) < 2 or math.prod(size[3:]) > 1:
            raise InputError(f"{path.name} is not one 3D label map; of a series, give end-diastole alone")
        if pixel_bytes(reader) > MAX_BYTES:
            raise InputError(f"{path.name} holds over {MAX_BYTES // 10**6:,} MB; crop it to the heart")
        check_nifti_is_whole(path, reader)
        image = reader.Execute()
    except (RuntimeError, OSError, EOFError) as error:
        raise InputError(f"{path.name} cannot be read as a label map") from error
    return image[(..., *[0] * (len(size) - 3))] if len(size) > 3 else image


def _painted(shape: tuple[int, ...], masks: Iterable[np.ndarray], parts: Iterable[MapLabel]) -> np.ndarray:
    labels = np.zeros(shape, np.uint8)
    for mask, label in zip(masks, parts, strict=True):
        labels[mask] = label
    return labels


def _known(names: Iterable[tuple[str, object]]) -> dict:
    """The label of each key whose name is a part of the heart, in the order of painting."""
    found = {key: label for name, key in names if (label := label_named(name))}
    return dict(sorted(found.items(), key=lambda item: PAINTING_ORDER.index(item[1])))


def _require_chambers(name: str, labels: Iterable[int], advice: str) -> None:
    if missing := [words for label, words in CHAMBER_NAMES.items() if label not in labels]:
        raise InputError(f"{name} has no {' or '.join(missing)}. {advice}")


def _from_folder(folder: Path) -> tuple[np.ndarray, sitk.Image]:
    files = sorted(path for path in folder.iterdir() if format_by_name(path) is Format.VOLUME)
    parts = _known((path.name.split(".")[0], path) for path in files)
    advice = "It needs a mask for each chamber, such as heart_ventricle_left.nii.gz from TotalSegmentator's "
    _require_chambers(folder.name, parts.values(), advice + "heartchambers_highres task")
    first = _read(next(iter(parts)))

    def mask(path: Path) -> np.ndarray:
        image = _read(path)
        if image.GetNumberOfComponentsPerPixel() > 1 or not image.IsSameImageGeometryAs(first, 1e-3, 1e-3):
            raise InputError(f"{path.name} is not a mask on the same voxels as the others in {folder.name}")
        return sitk.GetArrayViewFromImage(image) > 0.5

    return _painted(first.GetSize()[::-1], map(mask, parts), parts.values()), first


def _segments(image: sitk.Image) -> list[tuple[str, tuple[int, int]]]:
    """Each one's name, with its layer and its value there. Before Slicer 4.11, each had a layer to itself."""
    tags = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    numbers = sorted(int(found[1]) for key in tags if (found := re.fullmatch(r"Segment(\d+)_Name", key)))
    return [
        (
            tags[f"Segment{number}_Name"],
            (int(tags.get(f"Segment{number}_Layer", number)), int(tags.get(f"Segment{number}_LabelValue", 1))),
        )
        for number in numbers
    ]


def _from_file(path: Path) -> tuple[np.ndarray, sitk.Image]:
    image = _read(path)
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    try:
        segments = _segments(image)
        parts = _known(segments)
        # Slicer calls the segments of an imported label map Segment_1 and so on, and keeps their numbers.
        if not all(re.fullmatch(r"(Segment|Label)?[ _]?\d+", name) for name, _ in segments):
            names = ", ".join(name for name, _ in segments[:MOST_NAMES_SHOWN])
            advice = f"Name a segment so; they are now {names}{', ...' * (len(segments) > MOST_NAMES_SHOWN)}"
            _require_chambers(path.name, parts.values(), advice)
            masks = (layers[..., layer] == value for layer, value in parts)
            return _painted(layers.shape[:3], masks, parts.values()), image
    except (ValueError, IndexError) as error:
        raise InputError(f"{path.name} has a damaged list of segments") from error
    numbers = np.nan_to_num(layers[..., 0], posinf=0, neginf=0).astype(np.uint8)
    is_whole = layers.shape[3] == 1 and np.array_equal(numbers, layers[..., 0])
    numbering = numbering_of(numbers, image.GetSpacing()[::-1]) if is_whole else None
    ours = "Ours are 1 LV, 2 LV wall, 3 RV, 4 LA, 5 RA and 6 aorta"
    if numbering is None:
        raise InputError(
            f"{path.name} has neither our label numbers nor those of TotalSegmentator's heart chambers. {ours}; "
            "or name the segments in Slicer and save them as .seg.nrrd"
        )
    labels = np.array([numbering.get(number, 0) for number in range(256)], np.uint8)[numbers]
    if numbering is OUR_NUMBERS:
        _require_chambers(path.name, [label for label in CHAMBER_NAMES if (labels == label).any()], ours)
    return labels, image


def _around_chambers(name: str, labels: np.ndarray, like: sitk.Image) -> sitk.Image:
    """On voxels of 1 mm."""
    boxes = dict(enumerate(ndimage.find_objects(labels), 1))
    _require_chambers(name, [label for label, box in boxes.items() if box], "That label is empty")
    spacing = np.array(like.GetSpacing())
    edges = np.array([[(side.start, side.stop) for side in boxes[label][::-1]] for label in CHAMBER_NAMES])
    low, high = edges[..., 0].min(axis=0), edges[..., 1].max(axis=0)
    spans = (high - low) * spacing
    if not CHAMBERS_SPAN_MM[0] < spans.max() < CHAMBERS_SPAN_MM[1]:
        raise InputError(
            f"The chambers in {name} span {spans.max():.3g} mm, which no heart does; "
            "check its voxel size, and remove stray islands"
        )
    image = sitk.GetImageFromArray(labels)
    image.SetSpacing(like.GetSpacing())
    image.SetOrigin(like.GetOrigin())
    image.SetDirection(like.GetDirection())
    return sitk.Resample(
        image,
        size=np.ceil(spans + 2 * MARGIN_MM).astype(int).tolist(),
        interpolator=sitk.sitkNearestNeighbor if spacing.max() < FINE_MM else sitk.sitkLabelLinear,
        outputOrigin=like.TransformContinuousIndexToPhysicalPoint((low - MARGIN_MM / spacing).tolist()),
        outputSpacing=(1.0, 1.0, 1.0),
        outputDirection=like.GetDirection(),
    )


def read_heart_map(path: Path) -> LabelMap:
    """With our label numbers, cut down to the heart."""
    labels, like = _from_folder(path) if path.is_dir() else _from_file(path)
    return LabelMap.of_image(_around_chambers(path.name, labels, like))
