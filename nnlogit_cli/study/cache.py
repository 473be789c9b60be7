"""Finished jobs on disk, so that a run that was stopped can take them up."""

import dataclasses
import io
import pickle
from pathlib import Path
from typing import Any

import joblib

from nnlogit_cli import __version__, errors
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.files import write_atomically
from nnlogit_cli.study.workers import Outcome

_NUMPY = {"ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"}
_RESULTS = ("nnlogit_cli.models.", "nnlogit_cli.estimation.", Outcome.__module__)


class _PlainUnpickler(pickle.Unpickler):
    """Loads arrays and our own plain data, and nothing that could run code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPY:
            return super().find_class(module, name)
        if module.startswith(_RESULTS) and "." not in name:
            found = super().find_class(module, name)
            if dataclasses.is_dataclass(found):
                return found
        if (module, name) == ("builtins", "slice"):
            return slice
        raise pickle.UnpicklingError(name)


class Cache:
    def __init__(self, folder: Path, data: ChoiceData) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise errors.InputError(
                f"--cache: cannot make the folder {folder} ({error.strerror})."
            ) from error
        self.folder = folder
        self.prefix = joblib.hash((__version__, data.fingerprint(), data.inputs), "sha1")

    def _path(self, job: Job) -> Path:
        key = joblib.hash((self.prefix, repr(job.label), job.rows, job.resample), "sha1")
        return self.folder / f"{key}.job"

    def get(self, job: Job) -> Outcome | None:
        try:
            found = _PlainUnpickler(io.BytesIO(self._path(job).read_bytes())).load()
        except Exception:  # absent or damaged in any way: the job is run again
            return None
        return found if isinstance(found, Outcome) else None

    def put(self, job: Job, outcome: Outcome) -> None:
        if not isinstance(outcome.value, errors.NnlogitError):
            write_atomically(self._path(job), pickle.dumps(outcome))
