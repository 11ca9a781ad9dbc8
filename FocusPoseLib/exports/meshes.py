"""Each chamber's surface at each phase of the beat, as VTK files with matching vertices."""

from functools import partial
from pathlib import Path

import meshio
import numpy as np

from FocusPoseLib.estimation.result import Result
from FocusPoseLib.estimation.whole_heart import WholeHeart
from FocusPoseLib.exports.standing import heart_to_scale
from FocusPoseLib.exports.tables import moments, table_writer
from FocusPoseLib.geometry.coordinates import RAS_TO_LPS
from FocusPoseLib.new_files import Writers


def _write(heart: WholeHeart, surface: str, index: int, path: Path) -> None:
    """In LPS millimetres, which Slicer assumes."""
    mesh, on_vertices = heart.meshes[surface], {}
    if surface in ("lv", "lv_wall"):
        on_vertices = {name: heart.on_vertices(name).astype(np.float32) for name in heart.segments}
        on_vertices["segment"] = heart.vertex_segments.astype(np.int32)
    points = (mesh.vertices[index] @ RAS_TO_LPS[:3, :3]).astype(np.float32)
    meshio.vtu.write(path, meshio.Mesh(points, [("triangle", mesh.faces.astype(np.int32))], on_vertices))


def files(result: Result) -> Writers:
    heart, writers, rows = heart_to_scale(result), {}, []
    for surface in heart.meshes:
        for index, moment in enumerate(moments(heart)):
            rows.append({"file": f"{surface}_{index:02}.vtu", "surface": surface} | moment)
            writers[f"meshes/{rows[-1]['file']}"] = partial(_write, heart, surface, index)
    return writers | {"meshes/meshes.csv": table_writer(result, rows)}
