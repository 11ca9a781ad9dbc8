"""Slicer's end of the worker process. Nothing here waits: the caller polls."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.result import Result
from FocusPoseLib.reading.options import FileOptions
from FocusPoseLib.storage.archive import unpack
from FocusPoseLib.worker import process

LOG = "worker.log"
# Slicer's launcher puts its own folders ahead of PYTHONPATH, so the first line of input names those that go first.
START = f"import json, sys; sys.path[:0] = json.loads(input()); from {process.__name__} import serve; serve()"


class WorkerHandle:
    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.progress = (0.0, "")  # the share that is done, and what is being done
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._job: Path | None = None
        self._packages: Path | None = None
        self._on_areas: Callable[[np.ndarray], None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    @property
    def is_analysing(self) -> bool:
        return self.is_busy and self._on_areas is None

    def use_packages(self, folder: Path | None) -> None:
        """A folder of packages that the worker takes in place of Slicer's."""
        if folder != self._packages:
            self.stop()
        self._packages = folder

    def _send(self, message: object) -> None:
        assert self.process and self.process.stdin
        with suppress(OSError):  # `poll` says why it died
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def _launch(self) -> None:
        self.stop()
        self._folder = tempfile.TemporaryDirectory(prefix="FocusPose-", ignore_cleanup_errors=True)
        with (Path(self._folder.name) / LOG).open("wb") as log:
            self.process = subprocess.Popen(
                [shutil.which("PythonSlicer") or sys.executable, "-c", START],
                cwd=Path(process.__file__).resolve().parents[2],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        self._send([str(self._packages)] if self._packages else [])

    def start(
        self,
        name: str,
        clips: Mapping[str, tuple[process.Origin, FileOptions]],
        method: str,
        model: Path,
        heart: process.HeartOrigin = None,
    ) -> None:
        self._drop_job()
        if self.process is None or self.process.poll() is not None:
            self._launch()
        assert self._folder
        job = Path(tempfile.mkdtemp(dir=self._folder.name))
        process.write_request(job, name, clips, method, model, heart)
        self._job, self.progress = job, (0.0, "Starting")
        self._send(str(job))

    def start_cavity_curve(
        self, file: str, clip: tuple[process.Origin, FileOptions], model: Path, on_areas: Callable[[np.ndarray], None]
    ) -> None:
        """`poll` hands the areas to `on_areas`. Any other job takes this one's place."""
        self.start(file, {file: clip}, process.CAVITY_CURVE, model)
        self._on_areas = on_areas

    def poll(self) -> Result | None:
        """The result once it is ready. Raises InputError if the job failed or the process died."""
        if self._job is None or self.process is None:
            return None
        status = self.process.poll()
        events = self._job / process.EVENTS
        lines = events.read_text().split("\n")[:-1] if events.exists() else []
        event = json.loads(lines[-1]) if lines else {}
        if "done" in event or "error" in event:
            try:
                if "error" in event:
                    raise InputError(event["error"])
                if self._on_areas is not None:
                    self._on_areas(np.load(self._job / process.AREAS))
                    return None
                return unpack((self._job / process.RESULT).read_bytes())
            finally:
                self._drop_job()
        if status is not None:
            reason = self._cause_of_death(status)
            self.stop()
            raise InputError(f"The process that runs the networks {reason}. The scene is unchanged")
        if event:
            self.progress = event["share"], event["task"]
        return None

    def _cause_of_death(self, status: int) -> str:
        assert self._folder
        said = (Path(self._folder.name) / LOG).read_text(errors="replace").strip().splitlines()
        cause = "was killed, perhaps for lack of memory" if status in (-9, 137) else f"ended with status {status}"
        return f"{cause} ({said[-1][:300]})" if said else cause

    def cancel(self) -> None:
        """The process gives the job up at its next report, and stays warm. One that never took it up may be stuck."""
        if self._job is not None and not (self._job / process.EVENTS).exists():
            self.stop()
        self._drop_job()

    def _drop_job(self) -> None:
        if self._job is not None:
            shutil.rmtree(self._job, ignore_errors=True)
        self._job = self._on_areas = None

    def stop(self) -> None:
        self._drop_job()
        if self.process is not None and self.process.stdin is not None:
            # PythonSlicer is a launcher, whose child outlives a kill and leaves only when its input closes.
            with suppress(OSError):
                self.process.stdin.close()
            self.process.kill()
            self.process.wait()
        if self._folder is not None:
            self._folder.cleanup()
        self.process = self._folder = None
