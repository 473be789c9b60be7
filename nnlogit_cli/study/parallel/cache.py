"""Finished jobs on disk, so that a run that was stopped can take them up."""

import copyreg
import dataclasses
import hashlib
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from nnlogit_cli import __version__, errors
from nnlogit_cli.data.choice_data import ChoiceData, feed
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.files import write_atomically
from nnlogit_cli.models.registry import PARTS
from nnlogit_cli.study.parallel.workers import Outcome

_RESULTS = (
    "nnlogit_cli.models.",
    "nnlogit_cli.estimation.",
    CompiledUtilities.__module__,
    Outcome.__module__,
)


class _Pickler(pickle.Pickler):
    """Arrays go in NumPy's own format, so that reading them needs none of NumPy's classes."""

    def persistent_id(self, value: Any) -> tuple[bytes, bool] | None:
        if not isinstance(value, np.ndarray | np.generic):
            return None
        np.save(stored := io.BytesIO(), value, allow_pickle=False)
        return stored.getvalue(), isinstance(value, np.generic)

    def reducer_override(self, value: Any) -> Any:
        """A dataclass goes as its fields, without what it has worked out from them and kept."""
        if isinstance(value, type) or not dataclasses.is_dataclass(value):
            return NotImplemented
        state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]


class _PlainUnpickler(pickle.Unpickler):
    """Loads arrays and our own plain data, and nothing that could run code."""

    def persistent_load(self, stored: tuple[bytes, bool]) -> Any:
        content, is_scalar = stored
        array = np.load(io.BytesIO(content), allow_pickle=False)
        return array[()] if is_scalar else array

    def find_class(self, module: str, name: str) -> Any:
        parts = (part for kinds in PARTS.values() for part in kinds.values())
        registered = {part.__module__ for part in parts if isinstance(part, type)}
        if (module.startswith(_RESULTS) or module in registered) and "." not in name:
            found = super().find_class(module, name)
            if dataclasses.is_dataclass(found) or tuple in getattr(found, "__bases__", ()):
                return found
        if (module, name) == ("builtins", "slice"):
            return slice
        raise pickle.UnpicklingError(name)


def _key(description: object, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(repr((description, [array.shape for array in arrays])).encode())
    for array in arrays:
        feed(digest, array)
    return digest.hexdigest()[:40]


class Cache:
    def __init__(self, folder: Path, data: ChoiceData) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise errors.InputError(
                f"--cache: cannot make the folder {folder} ({error.strerror})."
            ) from error
        self.folder = folder
        self.prefix = _key((__version__, data.fingerprint(), [*data.inputs]), *data.inputs.values())

    def _path(self, job: Job) -> Path:
        rows = () if job.rows is None else (job.rows,)
        key = _key((self.prefix, job.label, job.resample), *rows)
        return self.folder / f"{key}.job"

    def get(self, job: Job) -> Outcome | None:
        try:
            found = _PlainUnpickler(io.BytesIO(self._path(job).read_bytes())).load()
        except Exception:  # absent or damaged in any way: the job is run again
            return None
        return found if isinstance(found, Outcome) else None

    def put(self, job: Job, outcome: Outcome) -> None:
        if not isinstance(outcome.value, errors.NnlogitError):
            _Pickler(stored := io.BytesIO()).dump(outcome)
            write_atomically(self._path(job), stored.getvalue())
