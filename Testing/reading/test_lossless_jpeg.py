"""Lossless JPEG with Pillow alone, in each way that a file may state its colours."""

import struct

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.pixels import convert_color_space, get_decoder
from reading.made_files import as_rgb, numbered_frames, write_dicom
from reading.scanner_files import LOSSLESS_JPEG, PYDICOM, STORE

from FocusPoseLib.errors import MissingDecoder
from FocusPoseLib.reading.formats.readers import read_frames, read_header

JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"


@pytest.fixture(autouse=True)
def only_pillow(monkeypatch):
    for syntax in uid.JPEGTransferSyntaxes:
        decoder = get_decoder(syntax)
        monkeypatch.setattr(decoder, "_available", {k: v for k, v in decoder._available.items() if k == "pillow"})


def lossless_jpeg(pixels, marker):
    """Each pixel is predicted by the one to its left, and each difference's bit length has a code of four bits."""
    pixels = np.atleast_3d(pixels).astype(int)
    rows, columns, channels = pixels.shape
    predicted = np.roll(pixels, 1, axis=1)
    predicted[1:, 0], predicted[0, 0] = pixels[:-1, 0], 128
    bits = ""
    for step in (pixels - predicted).ravel().tolist():
        size = abs(step).bit_length()
        bits += f"{size:04b}" + (f"{step if step > 0 else step + 2**size - 1:0{size}b}" if size else "")
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\x00")
    ids = range(1, channels + 1)
    segments = {
        0xC3: struct.pack(">BHHB", 8, rows, columns, channels) + b"".join(bytes([each, 0x11, 0]) for each in ids),
        0xC4: bytes([0, 0, 0, 0, 9, *[0] * 12, *range(9)]),
        0xDA: bytes([channels, *(part for each in ids for part in (each, 0)), 1, 0, 0]),
    }
    head = b"".join(struct.pack(">BBH", 0xFF, code, len(body) + 2) + body for code, body in segments.items())
    return b"\xff\xd8" + marker + head + scan + b"\xff\xd9"


@pytest.mark.parametrize("marker", [b"", JFIF], ids=["bare", "JFIF"])
@pytest.mark.parametrize("model", ["MONOCHROME2", "MONOCHROME1", "RGB", "YBR_FULL"])
def test_each_colour_model(tmp_path, model, marker):
    grey = numbered_frames(1)
    ybr = convert_color_space(as_rgb(grey), "RGB", "YBR_FULL")
    stored = {"MONOCHROME2": grey, "MONOCHROME1": 255 - grey, "RGB": as_rgb(grey), "YBR_FULL": ybr}[model]
    stream = lossless_jpeg(stored[0], marker)
    path = write_dicom(tmp_path / "a.dcm", stored, uid.JPEGLosslessSV1, model, stream, PhotometricInterpretation=model)
    np.testing.assert_array_equal(next(read_frames(read_header(path))), grey[0])


def test_a_scanners_file_reads_as_gdcm_reads_it():
    by_gdcm = sitk.GetArrayFromImage(sitk.ReadImage(LOSSLESS_JPEG))[0]
    np.testing.assert_array_equal(next(read_frames(read_header(LOSSLESS_JPEG))), by_gdcm)


@pytest.mark.parametrize("path", [STORE / "JPEG-LL.dcm", PYDICOM / "JPEG-lossy.dcm"])
def test_deeper_jpeg_names_its_decoder_and_that_licence(path):
    with pytest.raises(MissingDecoder, match="GPL") as raised:
        read_header(path)
    assert "pylibjpeg-libjpeg" in raised.value.packages
