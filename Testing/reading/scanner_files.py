"""Real scanners' files, from the packages pydicom, pydicom-data and deid-data."""

from importlib.resources import files

PYDICOM, STORE = files("pydicom") / "data/test_files", files("data_store") / "data"
SONOSITE = STORE / "color3d_jpeg_baseline.dcm"
PHILIPS = files("deid_data") / "data/ultrasounds/ultrasound-multiframe.dcm"
LOSSLESS_JPEG = STORE / "JPGLosslessP14SV1_1s_1f_8b.dcm"
