"""A result inside the scene, so that a saved scene needs no other file.

The evidence is large and is written once. The edits, and what the result reports with them, are written after every
change, since Slicer does not announce that it is about to save.
"""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import slicer
from vtk.util import numpy_support

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.inference.records import Edits
from FocusPoseLib.scene.layout import ROLE
from FocusPoseLib.scene.nodes import ExamNodes
from FocusPoseLib.storage.archive import pack, unpack, unpack_old_fit
from FocusPoseLib.storage.migrations.scenes import SceneContents, as_in_scene

EVIDENCE, EDITS = "FocusPose evidence", "FocusPose corrections"


def _write(nodes: ExamNodes, role: str, archive: bytes) -> None:
    node = nodes.get(role, "vtkMRMLTextNode")
    node.SetForceCreateStorageNode(True)
    node.SetText(base64.encodebytes(archive).decode())


def storeEvidence(nodes: ExamNodes, result: Result) -> None:
    _write(nodes, EVIDENCE, pack(replace(result, edits=Edits(), earlier=()), figures=False))


def storeEdits(nodes: ExamNodes, result: Result, motion: bool) -> None:
    """The motion through the beat is slow to fit, so it is left out until the user pauses."""
    reported = result.reported if motion or result.saved else result.reported_at_rest
    _write(
        nodes,
        EDITS,
        pack(
            Result(
                result.name, {}, edits=result.edits, saved=reported, earlier=result.earlier, automatic=result.automatic
            )
        ),
    )


def _contents(nodes: Mapping[str, Any]) -> SceneContents:
    transforms, tables, meshes = {}, {}, {}
    for role, node in nodes.items():
        if node.IsA("vtkMRMLLinearTransformNode"):
            transforms[role] = slicer.util.arrayFromTransformMatrix(node)
        elif node.IsA("vtkMRMLTableNode"):
            columns = range(node.GetNumberOfColumns())
            tables[role] = [[node.GetCellText(row, at) for at in columns] for row in range(node.GetNumberOfRows())]
        elif node.IsA("vtkMRMLModelNode") and (mesh := node.GetPolyData()) and mesh.GetNumberOfPolys():
            arrays = mesh.GetPoints().GetData(), mesh.GetPolys().GetConnectivityArray()
            vertices, corners = (numpy_support.vtk_to_numpy(array).copy() for array in arrays)
            meshes[role] = vertices, corners.reshape(-1, 3)
    return SceneContents(transforms, tables, meshes)


def storedResult(nodes: Iterable[Any]) -> Result:
    byRole = {node.GetAttribute(ROLE): node for node in nodes}
    texts = {role: node.GetText() for role, node in byRole.items() if node.IsA("vtkMRMLTextNode")}
    try:
        evidence, edits = (base64.b64decode(texts[role]) for role in (EVIDENCE, EDITS))
    except (KeyError, ValueError) as error:
        raise InputError("The scene's stored result is missing or damaged") from error
    latest = unpack(edits)
    result = replace(unpack(evidence), edits=latest.edits, saved=latest.saved, automatic=latest.automatic)
    result = replace(result, earlier=latest.earlier or result.earlier)  # format 2 has them with the evidence
    if latest.saved is None:
        return as_in_scene(result, unpack_old_fit(evidence), _contents(byRole))
    if latest.saved.views.keys() != result.kept.views.keys():
        raise InputError("The scene's evidence and corrections are from different saves")
    lacksMotion = latest.saved.volume_curve is None and "ef_percent" in latest.saved.intervals
    return result.refitted() if lacksMotion and not result.models_changed else result
