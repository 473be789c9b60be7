"""Keeps finished jobs on disk, so that a command that was stopped can resume."""

import copyreg
import dataclasses
import hashlib
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from nnlogit_cli import __version__
from nnlogit_cli.data.choice_data import ChoiceData, add_to_hash
from nnlogit_cli.errors import InputError, NnlogitError
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.files import write_atomically
from nnlogit_cli.models.registry import PARTS
from nnlogit_cli.study.parallel.workers import Outcome

# The starts of the names of the modules whose classes may be in a job's result.
_RESULT_MODULES = (
    "nnlogit_cli.models.",
    "nnlogit_cli.estimation.",
    CompiledUtilities.__module__,
    Outcome.__module__,
)


class _Pickler(pickle.Pickler):
    """Stores arrays in the .npy format, so that loading them needs none of NumPy's classes."""

    def persistent_id(self, value: Any) -> tuple[bytes, bool] | None:
        if not isinstance(value, np.ndarray | np.generic):
            return None
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return buffer.getvalue(), isinstance(value, np.generic)

    def reducer_override(self, value: Any) -> Any:
        """Store a dataclass as its fields alone, without its cached properties."""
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
        """Allow slices, and the dataclasses and named tuples of the modules that results use."""
        if _is_result_module(module) and "." not in name:
            candidate = super().find_class(module, name)
            is_named_tuple = tuple in getattr(candidate, "__bases__", ())
            if dataclasses.is_dataclass(candidate) or is_named_tuple:
                return candidate
        if (module, name) == ("builtins", "slice"):
            return slice
        raise pickle.UnpicklingError(name)


def _is_result_module(module: str) -> bool:
    """Tell whether this is one of our modules of results, or defines a registered model part."""
    parts = (part for kinds in PARTS.values() for part in kinds.values())
    registered = {part.__module__ for part in parts if isinstance(part, type)}
    return module.startswith(_RESULT_MODULES) or module in registered


def _digest(description: object, *arrays: np.ndarray) -> str:
    """Hash the description's `repr`, and the arrays' shapes and contents."""
    shapes = [array.shape for array in arrays]
    digest = hashlib.sha256(repr((description, shapes)).encode())
    for array in arrays:
        add_to_hash(digest, array)
    return digest.hexdigest()[:40]


class Cache:
    """A folder with a file for each finished job, named by a hash of all that its result rests on.

    That is the version of nnlogit, the data, and the job's label, rows and bootstrap draw. The
    label holds the model's request, so a model whose settings have changed is fitted again.
    """

    def __init__(self, folder: Path, data: ChoiceData) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"--cache: cannot make the folder {folder} ({error.strerror})."
            ) from error
        self.folder = folder
        # The fingerprint leaves out the `inputs` of single models, and markets that were found.
        description = (__version__, data.fingerprint(), list(data.inputs), data.market is None)
        self.data_digest = _digest(description, *data.inputs.values())

    def _path(self, job: Job) -> Path:
        rows = () if job.rows is None else (job.rows,)
        name = _digest((self.data_digest, job.label, job.resample), *rows)
        return self.folder / f"{name}.job"

    def get(self, job: Job) -> Outcome | None:
        """Return the job's stored result, or None if it must be run."""
        try:
            stored = _PlainUnpickler(io.BytesIO(self._path(job).read_bytes())).load()
        except Exception:  # the file is absent, or damaged in any way
            return None
        return stored if isinstance(stored, Outcome) else None

    def put(self, job: Job, outcome: Outcome) -> None:
        """Store the job's result, unless it is an error."""
        if isinstance(outcome.value, NnlogitError):
            return
        buffer = io.BytesIO()
        _Pickler(buffer).dump(outcome)
        write_atomically(self._path(job), buffer.getvalue())
