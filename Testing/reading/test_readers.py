import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from pydicom.pixels import convert_color_space
from reading.made_files import as_rgb, numbered_frames, write_dicom, write_picture, write_video

from FocusPoseLib.errors import InputError
from FocusPoseLib.reading.formats.readers import read_frames, read_header

FRAMES = numbered_frames(6)


def frames_of(path, indices=None):
    return np.stack(list(read_frames(read_header(path), indices)))


def assert_reads_as(path, frames, tolerance=4):
    header = read_header(path)
    assert (header.frames, *header.shape) == frames.shape
    for indices in (range(len(frames)), range(len(frames))[1::3] or [0, 0]):
        read = frames_of(path, indices)
        assert read.dtype == np.uint8
        assert np.abs(read.astype(int) - frames[list(indices)]).mean(axis=(1, 2)).max() <= tolerance


def write_sequence(path, list_first, index_values):
    count, rows, columns = FRAMES.shape

    def in_order(of_list, of_space):
        return f"{of_list} {of_space}" if list_first else f"{of_space} {of_list}"

    text = f"""NRRD0005
type: unsigned char
dimension: 4
space: left-posterior-superior
sizes: {in_order(count, f"{columns} {rows} 1")}
space directions: {in_order("none", "(0.3,0,0) (0,0.2,0) (0,0,1)")}
kinds: {in_order("list", "domain domain domain")}
encoding: raw
axis {0 if list_first else 3} index values:={index_values}

"""
    path.write_bytes(text.encode() + (np.moveaxis(FRAMES, 0, -1) if list_first else FRAMES).tobytes())
    return path


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGBaseline8Bit,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_dicom_reads_in_each_transfer_syntax(tmp_path, syntax, colour):
    path = write_dicom(tmp_path / "心 эхо" / "IM 7", as_rgb(FRAMES) if colour else FRAMES, syntax)
    assert_reads_as(path, FRAMES, tolerance=1)


def test_ybr_is_converted_once(tmp_path):
    ybr = convert_color_space(as_rgb(FRAMES), "RGB", "YBR_FULL")
    assert_reads_as(write_dicom(tmp_path / "a.dcm", ybr, colour_model="YBR_FULL"), FRAMES, tolerance=1)


def test_palette_indices_are_looked_up(tmp_path):
    table = (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
    tags = {}
    for channel in ("Red", "Green", "Blue"):
        tags |= {f"{channel}PaletteColorLookupTableDescriptor": [256, 0, 16]}
        tags |= {f"{channel}PaletteColorLookupTableData": table}
    assert_reads_as(write_dicom(tmp_path / "a.dcm", 255 - FRAMES, colour_model="PALETTE COLOR", **tags), FRAMES, 0)


def test_inverted_grey_is_turned_back(tmp_path):
    assert_reads_as(write_dicom(tmp_path / "a.dcm", 255 - FRAMES, colour_model="MONOCHROME1"), FRAMES, 0)


def test_deep_pixels_share_one_scale_whichever_frames_are_read(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", FRAMES.astype(np.uint16) * 16)
    assert frames_of(path)[3].max() == 255
    assert (frames_of(path)[1] == frames_of(path, [1])).all()


def test_dicom_without_preamble_or_extension(tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a", FRAMES, uid.ImplicitVRLittleEndian))
    dataset.preamble = None
    del dataset.file_meta
    dataset.save_as(tmp_path / "1.2.840.5")
    assert_reads_as(tmp_path / "1.2.840.5", FRAMES, 0)


@pytest.mark.parametrize("wrapper", ["mp4", "h264", "ts"])
def test_h264_inside_dicom(tmp_path, wrapper):
    stream = write_video(tmp_path / f"a.{wrapper}", FRAMES).read_bytes()
    assert_reads_as(write_dicom(tmp_path / "a.dcm", as_rgb(FRAMES), uid.MPEG4HP41, stream=stream), FRAMES)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("clip 3: é.mp4", "libx264", "yuv420p"),
        ("a.MOV", "mpeg4", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("b.avi", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "gray"),
    ],
)
def test_video_reads_with_timing_and_no_scale(tmp_path, name, codec, pixels):
    path = write_video(tmp_path / name, FRAMES, codec, pixels=pixels)
    assert_reads_as(path, FRAMES)
    assert (read_header(path).spacing_mm, read_header(path).frame_ms) == (None, pytest.approx(40))


def test_variable_frame_times_are_kept(tmp_path):
    times = [0, 20, 60, 80, 150, 170]
    assert read_header(write_video(tmp_path / "a.mp4", FRAMES, times_ms=times)).times_ms == pytest.approx(times)
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[*np.diff(times).tolist(), 20])
    assert read_header(tmp_path / "a.gif").times_ms == pytest.approx(times)
    assert_reads_as(tmp_path / "a.gif", FRAMES, 0)


def test_a_video_whose_tags_are_not_utf_8_reads(tmp_path):
    path = write_video(tmp_path / "a.avi", FRAMES, "mjpeg", pixels="yuvj420p")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Müll".encode("latin-1")))
    assert read_header(path).frames == len(FRAMES)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_seeking_gives_the_frames_that_reading_through_gives(tmp_path, name):
    path = write_video(tmp_path / name, numbered_frames(24), options={"x264-params": "keyint=5:open-gop=1"})
    whole = frames_of(path)
    assert len(read_header(path).seek_points) > 2
    for indices in ([23], [4, 5, 6], [9, 10, 19], [14, 14, 21]):
        assert (frames_of(path, indices) == whole[indices]).all()


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.tif", "a.bmp"])
def test_pictures(tmp_path, name):
    assert_reads_as(write_picture(tmp_path / name, as_rgb(FRAMES[0])), FRAMES[:1], tolerance=1)


def test_the_pages_of_a_tiff_are_frames(tmp_path):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.tiff", save_all=True, append_images=rest)
    assert_reads_as(tmp_path / "a.tiff", FRAMES, 0)


@pytest.mark.parametrize("name", ["é a.nrrd", "a.nii.gz", "a.mhd"])
@pytest.mark.parametrize("frames", [FRAMES[:1], FRAMES[:3], as_rgb(FRAMES), FRAMES.astype(np.float32)], ids=range(4))
def test_volumes_keep_their_axes_and_spacing(tmp_path, name, frames):
    image = sitk.GetImageFromArray(frames, isVector=frames.ndim == 4)
    image.SetSpacing((0.3, 0.15, 1))
    sitk.WriteImage(image, str(tmp_path / name))
    assert_reads_as(tmp_path / name, FRAMES[: len(frames)], 0)
    assert read_header(tmp_path / name).spacing_mm == pytest.approx((0.3, 0.15))


def test_a_volume_with_unit_spacing_is_not_calibrated(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(FRAMES), str(tmp_path / "a.nrrd"))
    assert read_header(tmp_path / "a.nrrd").spacing_mm is None


@pytest.mark.parametrize("list_first", [True, False])
def test_slicer_sequences(tmp_path, list_first):
    path = write_sequence(tmp_path / "a.seq.nrrd", list_first, "1 1.02 1.04 1.06 1.08 1.1")
    assert_reads_as(path, FRAMES, 0)
    assert (read_header(path).spacing_mm, read_header(path).frame_ms) == ((0.3, 0.2), pytest.approx(20))
    assert read_header(write_sequence(path, list_first, "0 1 2 3 4 5")).times_ms is None


@pytest.mark.parametrize("tint", [(1, 0.8, 0.5), (0.55, 0.75, 1), (1, 0.6, 0.2)])
def test_tint_is_removed_and_colour_flow_is_blacked_out(tmp_path, tint):
    grey = FRAMES[5] + 100
    picture = as_rgb(grey, tint)
    picture[10:20, 10:20], picture[10:20, 20:30], picture[30, :] = (220, 0, 0), (0, 40, 230), (0, 255, 0)
    grey[10:20, 10:30] = grey[30, :] = 0
    assert (frames_of(write_picture(tmp_path / "a.png", picture))[0] == grey).all()


def damageable_files(folder):
    folder.mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(FRAMES), str(folder / "a.nrrd"))
    return [
        write_dicom(folder / "plain.dcm", FRAMES, PatientName="Doe^Jane", FrameTime=20),
        write_dicom(folder / "jpeg.dcm", FRAMES, uid.JPEGBaseline8Bit, PatientName="Doe^Jane"),
        write_video(folder / "late.mp4", FRAMES),
        write_video(folder / "early.mp4", FRAMES, "mjpeg", pixels="yuvj420p", container={"movflags": "faststart"}),
        write_picture(folder / "a.png"),
        folder / "a.nrrd",
    ]


def test_a_file_that_is_cut_short_is_named_without_its_folder(tmp_path):
    for path in damageable_files(tmp_path / "Doe"):
        whole = path.read_bytes()
        for share in (0, 0.05, 0.5, 0.8):
            path.write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(InputError, match=path.name) as error:
                frames_of(path) if path.suffix in (".png", ".nrrd") else read_header(path)
            assert "Doe" not in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "data"), [("a.nii", "a.nii"), ("a.nii.gz", "a.nii.gz"), ("a.mhd", "a.raw"), ("a.mha", "a.mha")]
)
def test_a_volume_that_is_cut_short_is_not_filled_in(tmp_path, name, data):
    noise = np.random.default_rng(0).integers(256, size=FRAMES.shape, dtype=np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(noise), str(tmp_path / name))
    (tmp_path / data).write_bytes((tmp_path / data).read_bytes()[:-2000])
    with pytest.raises(InputError, match=name):
        frames_of(tmp_path / name)


def test_damaged_bytes_give_frames_or_an_input_error(tmp_path):
    random = np.random.default_rng(0)
    for path in damageable_files(tmp_path / "exam"):
        whole = np.fromfile(path, np.uint8)
        for _ in range(15):
            damaged = whole.copy()
            damaged[random.integers(min(whole.size, 900), size=3)] = random.integers(256, size=3)
            damaged.tofile(path)
            with suppress(InputError):
                assert frames_of(path).shape[1:] == read_header(path).shape


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"NumberOfFrames": 10**6}, "more than 20,000 frames"),
        ({"Rows": 60000, "Columns": 60000}, "the limit is"),
        ({"Rows": 2}, "too small"),
    ],
)
def test_limits_are_enforced_from_the_header(tmp_path, tags, cause):
    with pytest.raises(InputError, match=cause):
        read_header(write_dicom(tmp_path / "a.dcm", **tags))


def test_a_volume_too_large_to_load_is_refused_from_its_header(tmp_path):
    text = "NDims = 3\nDimSize = 1920 1080 3000\nElementType = MET_UCHAR\nElementDataFile = a.raw\n"
    (tmp_path / "a.mhd").write_text(text)
    with pytest.raises(InputError, match="loaded whole"):
        read_header(tmp_path / "a.mhd")


def test_missing_files_stray_files_and_missing_frames(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for name, cause in [("gone.dcm", "does not exist"), ("notes.txt", "is not DICOM")]:
        with pytest.raises(InputError, match=cause):
            read_header(tmp_path / name)
    with pytest.raises(InputError, match="has no frame 1"):
        frames_of(write_picture(tmp_path / "a.png"), [1])


def test_uncompressed_dicom_is_streamed(tmp_path):
    header = read_header(write_dicom(tmp_path / "a.dcm", np.ones((100, 300, 300), np.uint8)))
    tracemalloc.start()
    count = sum(1 for _ in read_frames(header))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 100 and peak < 10**6


def test_the_package_imports_with_only_what_stock_slicer_has():
    script = (
        "from Testing.without_packages import block; block('av', 'torch', 'cv2');"
        "from FocusPoseLib.reading import clip, discovery, naming, options"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
