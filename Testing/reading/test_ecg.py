import numpy as np
import pytest
from PIL import Image, ImageDraw
from pydicom import Dataset, uid
from reading.made_files import Screen, as_rgb, write_dicom

from FocusPoseLib.reading.ecg import R_WAVES, SCREEN, WAVEFORM, read_ecg
from FocusPoseLib.worker.inputs import Input

FRAMES = Screen(depth=170).frames(24)


def ecg_of(path):
    source = Input(path.name, path)
    return read_ecg(source.clip, source.screens)


def peak_frame(ecg):
    return ecg.frames[np.nanargmax(ecg.values)]


def waveform(channels, offset_ms=0):
    item = Dataset()
    item.NumberOfWaveformChannels, item.NumberOfWaveformSamples = len(channels), 500
    item.SamplingFrequency, item.MultiplexGroupTimeOffset = 500, offset_ms
    item.WaveformBitsAllocated, item.WaveformSampleInterpretation = 16, "SS"
    item.ChannelDefinitionSequence = [Dataset() for _ in channels]
    samples = np.zeros((500, len(channels)), "<i2")
    for index, (name, peak_ms) in enumerate(channels.items()):
        item.ChannelDefinitionSequence[index].ChannelSourceSequence = [code := Dataset()]
        code.CodeMeaning, samples[peak_ms // 2, index] = name, 1000
    item.WaveformData = samples.tobytes()
    return item


def test_the_waveforms_lead_ii_is_timed_against_the_frames(tmp_path):
    channels = {"Respiration": 100, "Lead I (Einthoven)": 200, "Lead II": 400}
    clock = {"AcquisitionDateTime": "20200101120000.0", "ContentTime": "120000.1", "FrameDelay": 20}
    write_dicom(tmp_path / "a.dcm", FRAMES, FrameTime=40, WaveformSequence=[waveform(channels, 80)], **clock)
    ecg = ecg_of(tmp_path / "a.dcm")
    assert ecg.source == WAVEFORM and peak_frame(ecg) == pytest.approx((400 + 80 - 100 - 20) / 40)


def test_r_wave_times_stand_in_for_a_waveform_that_is_no_ecg_or_is_damaged(tmp_path):
    damaged = waveform({"Lead II": 400})
    damaged.WaveformData = b"\0\0"
    for name, item in (("breath", waveform({"Respiration": 100})), ("damaged", damaged)):
        write_dicom(tmp_path / name, FRAMES, FrameTime=40, RWaveTimeVector=[120.0, 5000.0], WaveformSequence=[item])
        ecg = ecg_of(tmp_path / name)
        assert ecg.source == R_WAVES and ecg.frames[ecg.values > 0].tolist() == [3]


@pytest.mark.parametrize("motion", ["cursor", "sweep", "scroll"])
def test_a_trace_on_the_screen_is_timed_by_what_moves_along_it(tmp_path, motion):
    screens = []
    for frame, pixels in enumerate(as_rgb(FRAMES)):
        draw = ImageDraw.Draw(screen := Image.fromarray(pixels))
        columns = np.arange(40, 40 + 6 * frame + 1 if motion == "sweep" else 190)
        heights = 225 - 14 * np.exp(-(((columns + 6 * frame * (motion == "scroll") - 40 - 6 * 10) / 4) ** 2))
        draw.line(np.column_stack([columns, heights]).ravel().tolist(), (40, 220, 90), 2)
        if motion == "cursor":
            draw.line((40 + 6 * frame, 208, 40 + 6 * frame, 235), "white", 2)
        screens.append(np.array(screen))
    write_dicom(tmp_path / "a.dcm", np.array(screens), uid.JPEGBaseline8Bit, "YBR_FULL_422")
    ecg = ecg_of(tmp_path / "a.dcm")
    if motion == "scroll":  # nothing says which of its points is now
        assert ecg is None
    else:
        assert ecg.source == SCREEN and peak_frame(ecg) == pytest.approx(10, abs=0.7)


def test_tinted_tissue_is_no_trace(tmp_path):
    write_dicom(tmp_path / "a.dcm", as_rgb(FRAMES, (0.7, 1, 1)))
    assert ecg_of(tmp_path / "a.dcm") is None
