"""Small ultrasound-like pictures with known geometry, and files that hold them."""

import io
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from scipy import ndimage


@dataclass(frozen=True)
class Screen:
    shape: tuple = (240, 320)
    origin: tuple = (160.0, 20.0)
    depth: float = 200.0
    left_deg: float = 40.0
    right_deg: float = 40.0
    aspect: float = 1.0

    def polar(self):
        rows, columns = np.indices(self.shape)
        across, down = (columns - self.origin[0]) / self.aspect, rows - self.origin[1]
        return np.hypot(across, down) / self.depth, np.degrees(np.arctan2(across, down))

    def mask(self):
        radius, angle = self.polar()
        return (radius <= 1) & (angle >= -self.left_deg) & (angle <= self.right_deg)

    def frames(self, count=1, seed=0):
        """Speckle around a dark cavity."""
        radius, angle = self.polar()
        tissue = np.where(np.hypot((radius - 0.5) / 0.2, angle / 14) < 1, 10, 110) * self.mask()
        noise = np.random.default_rng(seed).normal(size=(count, *self.shape))
        return (tissue * (1 + ndimage.gaussian_filter(noise, (0, 1, 2)))).clip(0, 255).astype(np.uint8)


def numbered_frames(count, shape=(48, 64)):
    """Smooth frames that survive compression, each 8 grey levels brighter than the last."""
    ramp = np.add.outer(np.linspace(0, 20, shape[0]), np.linspace(10, 50, shape[1]))
    return (ramp + 8 * np.arange(count)[:, None, None]).astype(np.uint8)


def as_rgb(frames, tint=(1, 1, 1)):
    return (frames[..., None] * np.array(tint)).round().astype(np.uint8)


def with_text(frames, corner, text="DOE^JANE 1954", size=14, colour=255):
    """The frames with text burned in, and where its ink is."""
    ink = Image.new("L", (frames.shape[2], frames.shape[1]))
    ImageDraw.Draw(ink).text(corner, text, font=ImageFont.load_default(size), fill=255)
    cover = np.asarray(ink) / 255
    blend = cover[..., None] if frames.ndim == 4 else cover
    return (frames * (1 - blend) + blend * colour).astype(np.uint8), cover > 0.3


def jpeg(frame, quality=90):
    encoded = io.BytesIO()
    Image.fromarray(frame).save(encoded, "JPEG", quality=quality, subsampling=1)
    return encoded.getvalue()


def region(bounds, delta_cm=(0.03, 0.03), layout=1, data_type=1, units=(3, 3)):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = layout, data_type
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = bounds
    item.PhysicalUnitsXDirection, item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = delta_cm
    return item


def write_dicom(path, frames=None, syntax=uid.ExplicitVRLittleEndian, colour_model=None, stream=None, **tags):
    frames = numbered_frames(1) if frames is None else frames
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
    model = colour_model or ("RGB" if frames.ndim == 4 else "MONOCHROME2")
    dataset.set_pixel_data(frames if len(frames) > 1 else frames[0], model, 8 * frames.itemsize)
    if stream or syntax == uid.JPEGBaseline8Bit:
        dataset.PixelData = encapsulate([stream] if stream else [jpeg(frame) for frame in frames])
        dataset["PixelData"].VR = "OB"
        dataset.PhotometricInterpretation = "YBR_FULL_422" if frames.ndim == 4 else model
    elif syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_video(path, frames, codec="libx264", times_ms=None, pixels="yuv420p", options=None, container=None):
    with av.open(str(path), "w", options=container or {}) as output:
        stream = output.add_stream(codec, rate=25, options=options or {})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = pixels
        stream.codec_context.time_base = Fraction(1, 25) if times_ms is None else Fraction(1, 1000)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(as_rgb(picture), format="rgb24")
            frame.pts = index if times_ms is None else times_ms[index]
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def write_picture(path, frame=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(numbered_frames(1)[0] if frame is None else frame).save(path)
    return path
