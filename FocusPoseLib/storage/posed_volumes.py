"""Images and label maps as NRRD files that land in their place in Slicer."""

import errno
import os
import shutil
from collections.abc import Collection
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from FocusPoseLib.anatomy.labels import CONTOUR_STYLES, Contour
from FocusPoseLib.files import itk_name, replacing
from FocusPoseLib.geometry.coordinates import RAS_TO_LPS


def segment_fields(labels: np.ndarray, segments: Collection[Contour] = tuple(Contour)) -> dict[str, str]:
    """Those that make a label map a .seg.nrrd."""
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
    }
    styles = {label: style for label, style in CONTOUR_STYLES.items() if label in segments}
    for index, (label, (name, colour)) in enumerate(styles.items()):
        entry = {
            "ID": label.name,
            "Name": name,
            "LabelValue": str(label.value),
            "Layer": "0",
            "Color": " ".join(map(str, colour)),
        }
        entry["Extent"] = " ".join(f"0 {count - 1}" for count in np.atleast_3d(labels.T).shape)
        fields |= {f"Segment{index}_{key}": value for key, value in entry.items()}
    return fields


def write_posed(pixels: np.ndarray, ijk_to_ras: np.ndarray, fields: dict[str, str], path: Path) -> None:
    ijk_to_lps = RAS_TO_LPS @ ijk_to_ras
    spacing = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
    image = sitk.GetImageFromArray(pixels if pixels.ndim == 3 else pixels[None])
    image.SetSpacing(spacing.tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    for key, value in fields.items():
        image.SetMetaData(key, value)
    with replacing(path) as scratch:
        try:
            sitk.WriteImage(image, itk_name(scratch), useCompression=True, compressionLevel=1)
        except RuntimeError as error:  # ITK gives no error number, and its words quote the path
            number = errno.ENOSPC if shutil.disk_usage(path.parent).free < pixels.nbytes else errno.EIO
            raise OSError(number, os.strerror(number)) from error
