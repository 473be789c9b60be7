"""Saved fits: versioned JSON that holds data only, so that opening one runs no code."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from nnlogit_cli import __version__
from nnlogit_cli.analysis import Record
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.files import write_atomically
from nnlogit_cli.models.model import Model
from nnlogit_cli.paths import seen_from
from nnlogit_cli.records import to_json
from nnlogit_cli.spec.document import Origin
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.settings import Spec

FORMAT = "nnlogit fit"
VERSION = 1


@dataclass(frozen=True)
class Saved:
    spec: Spec
    fits: dict[str, Fit]
    levels: dict[str, list[str]]
    ranges: list[Record]  # of the training rows
    data_hash: str
    all_rows: bool  # the fits used every row, test rows too
    results: Record  # what `fit` printed
    by_name: tuple[str, ...] = ()  # the names that were read as variables, not as columns


plain = to_json


def save(saved: Saved, path: Path) -> None:
    spec, models = saved.spec.plain(), TypeAdapter(Model)
    if not (saved.spec.data.path or "").startswith("~"):
        data = saved.spec.data_file
        spec["data"]["path"] = data and seen_from(path.resolve().parent, data)
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "seed": saved.spec.seed,
    }
    content |= vars(saved) | {"spec": spec}
    if not saved.by_name:
        del content["by_name"]
    content["fits"] = {
        name: vars(fit) | {"model": models.dump_python(fit.model, mode="json")}
        for name, fit in saved.fits.items()
    }
    content = plain(content)
    for model in (*content["results"]["models"], *(f["details"] for f in content["fits"].values())):
        model.pop("conditional_means", None)  # each respondent's id and tastes
    write_atomically(path, json.dumps(content | {"checksum": _checksum(content)}).encode() + b"\n")


def _checksum(content: Record) -> str:
    """Of the values, so that another layout of the JSON, or 1 for 1.0, does not change it.

    The order of keys counts: it is the order of the alternatives and the variables.
    """
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def is_saved_fit(path: Path) -> bool:
    """A spec may be written in JSON too, so the ending does not tell."""
    try:
        with path.open("rb") as file:
            start = file.read(2000).replace(b"\0", b"")
    except OSError:
        return False
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t").startswith(b"{") and any(
        mark in start for mark in (FORMAT.encode(), b'"checksum"', b'"written_by"')
    )


def load(path: Path) -> Saved:
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > VERSION:
            raise InputError(
                f"{path} is a saved fit of format version {content['version']}, which is newer "
                f"than this nnlogit ({__version__}) reads. Upgrade nnlogit."
            )
        if content.pop("checksum") != _checksum(content):
            raise ValueError("its checksum does not match")
        content["by_name"] = tuple(content.get("by_name", ()))
        fields = {name: content[name] for name in Saved.__annotations__}
        fields["spec"] = build_spec(content["spec"], Origin(str(path), path.resolve()))
        fields["fits"] = {name: _fit(fit) for name, fit in content["fits"].items()}
        return Saved(**fields)
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(
            f"{path} is damaged or was edited ({cause}). Restore it, or make it again with "
            "`nnlogit fit SPEC --save`."
        ) from error


def _fit(stored: Record) -> Fit:
    model = TypeAdapter(Model).validate_python(stored["model"])
    theta = np.array(stored["theta"], dtype=float)
    if theta.shape != (model.size,):
        raise ValueError("its estimates do not match its model")
    covariances = {
        kind: np.array(matrix, dtype=float) for kind, matrix in stored["covariances"].items()
    }
    loaded: Record = {"model": model, "theta": theta, "covariances": covariances}
    loaded["not_estimable"] = tuple(stored["not_estimable"])
    return Fit(**stored | loaded)
