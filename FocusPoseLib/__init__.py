"""FocusPose: places the 2D views of a focused cardiac ultrasound exam in 3D."""

import os
from typing import Any

from FocusPoseLib.importing import import_quickly

# Our matrices are small, and the threads that NumPy's BLAS leaves spinning slow the networks nearly threefold.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Imported on first use, so that Slicer and `focuspose --help` never load torch.
_PUBLIC = {
    "analyse": "pipeline",
    "run_cohort": "cohort.runner",
    "load_result": "storage.folder",
    "save_result": "storage.folder",
    "export_result": "exports.exporting",
    "compare_outputs": "evaluation.paired_figures",
    "Models": "networks.models",
    "Options": "reading.options",
    "FileOptions": "reading.options",
    "InputError": "errors",
    "SAMPLE_EXAM": "resources",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_quickly(f"{__name__}.{_PUBLIC[name]}"), name)
