import numpy as np


def pixels_of(picture, colour, within=25):
    """Where a picture of bytes has a colour that is given from 0 to 1."""
    return np.abs(picture - np.multiply(colour, 255)).max(axis=-1) < within
