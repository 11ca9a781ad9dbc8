"""Puts the views side by side as the layout that is on show describes them, which only the desktop does by itself."""

from xml.etree import ElementTree

import numpy as np


def _panes(element, box):
    if element.tag == "view":
        return {element.get("singletontag").removeprefix("FocusPose"): tuple(int(value) for value in box)}
    axis, panes = int(element.get("type") == "vertical"), {}
    shares = np.cumsum([0, *(int(item.get("splitSize", 1)) for item in element)])
    edges = np.round(box[axis] + box[axis + 2] * shares / shares[-1])
    for item, start, end in zip(element, edges, edges[1:], strict=False):
        part = list(box)
        part[axis], part[axis + 2] = start, end - start
        panes |= _panes(item[0], part)
    return panes


def panes(host, size=(1080, 750)):
    """Left, top, width and height, by the view's label."""
    description = host.layoutLogic.GetLayoutNode().GetCurrentLayoutDescription()
    return _panes(ElementTree.fromstring(description), (0, 0, *size))
