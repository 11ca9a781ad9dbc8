"""Which part of the heart a segment's name, or a label's number, stands for."""

import re
from collections.abc import Iterable

import numpy as np

from FocusPoseLib.anatomy.labels import MapLabel

# In the order of painting: where segments overlap, blood wins over the wall around it.
_NAMES = {
    MapLabel.LV_WALL: ("lv wall", "wall", "left wall", "lv epi", "lv epicardium", "epicardium"),
    MapLabel.MITRAL: ("mitral valve",),
    MapLabel.TRICUSPID: ("tricuspid valve",),
    MapLabel.AORTIC: ("aortic valve",),
    MapLabel.PULMONARY_ARTERY: ("pulmonary artery", "pulmonary trunk", "pa"),
    MapLabel.AORTA: ("aorta", "ao", "ascending aorta", "aortic root"),
    MapLabel.RA: ("ra",),
    MapLabel.LA: ("la",),
    MapLabel.RV: ("rv",),
    MapLabel.LV: ("lv",),
    MapLabel.PAPILLARY: ("papillary", "papillary muscle", "papillary muscles"),
}
PAINTING_ORDER = tuple(_NAMES)
_FILLERS = {"heart", "of", "the", "cavity", "blood", "pool", "bloodpool", "chamber", "lumen", "endo", "endocardium"}
_SPELT_OUT = {"lv": "left ventricle", "rv": "right ventricle", "la": "left atrium", "ra": "right atrium"}
_SYNONYMS = _SPELT_OUT | {"ventricular": "ventricle", "atrial": "atrium", "myocardium": "wall", "myo": "wall"}

_CHAMBERS = (MapLabel.LV_WALL, MapLabel.LA, MapLabel.LV, MapLabel.RA, MapLabel.RV)
OUR_NUMBERS = {number: number for number in range(1, max(MapLabel) + 1)}
NUMBERINGS: tuple[dict[int, int], ...] = (
    OUR_NUMBERS,
    # TotalSegmentator's heartchambers_highres task, and the total task of its first version.
    dict(enumerate((*_CHAMBERS, MapLabel.AORTA, MapLabel.PULMONARY_ARTERY), 1)),
    dict(enumerate((*_CHAMBERS, MapLabel.PULMONARY_ARTERY), 44)) | {7: MapLabel.AORTA},
)


def _words(name: str) -> frozenset[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return frozenset(part for word in words for part in _SYNONYMS.get(word, word).split()) - _FILLERS


_BY_WORDS = {_words(name): label for label, names in _NAMES.items() for name in names}


def label_named(name: str) -> MapLabel | None:
    """Case, punctuation and the order of words do not count: `heart_ventricle_left` is `Left ventricle`."""
    return _BY_WORDS.get(_words(name))


def _wraps(wall: np.ndarray, cavity: np.ndarray) -> bool:
    """Of two sets of points."""
    if not len(wall) or not len(cavity):
        return False
    outer, inner = (np.sqrt(points.var(axis=0).sum()) for points in (wall, cavity))
    return bool(outer > inner and np.linalg.norm(wall.mean(axis=0) - cavity.mean(axis=0)) < 0.75 * inner)


def numbering_of(numbers: np.ndarray, spacing: Iterable[float]) -> dict[int, int] | None:
    """From the map's numbers to ours. The numberings overlap, so they are told apart by which label walls in which."""
    strides = [max(size // 80, 1) for size in numbers.shape]
    sparse, steps = numbers[tuple(slice(None, None, stride) for stride in strides)], np.multiply(strides, [*spacing])
    for numbering in NUMBERINGS:
        theirs = {ours: number for number, ours in numbering.items()}
        if _wraps(*(np.argwhere(sparse == theirs[label]) * steps for label in (MapLabel.LV_WALL, MapLabel.LV))):
            return numbering
    has_both = (sparse == MapLabel.LV).any() and (sparse == MapLabel.LV_WALL).any()
    return None if has_both or sparse.max() > max(MapLabel) else OUR_NUMBERS
