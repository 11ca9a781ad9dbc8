import numpy as np
import pytest
from scipy import ndimage

from FocusPoseLib.geometry.outlines import filled, main_piece, outline_of


@pytest.mark.parametrize("seed", range(8))
def test_an_outline_fills_to_its_own_mask(seed):
    piece = main_piece(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 40)), seed / 4) > 0)
    assert piece.any() and np.array_equal(filled(outline_of(piece), piece.shape), piece)
