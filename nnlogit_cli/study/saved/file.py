"""Saved fits: versioned JSON that holds data only, so that opening one runs no code.

docs/saved-fits.md defines the format.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from nnlogit_cli import __version__
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.files import write_atomically
from nnlogit_cli.paths import relative_text
from nnlogit_cli.records import Json, to_json
from nnlogit_cli.spec.selection import select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Origin
from nnlogit_cli.study.saved.assumed_slopes import with_assumed_slopes
from nnlogit_cli.study.saved.models import UnknownError, fit_from_json, fit_to_json

FORMAT = "nnlogit fit"
VERSION = 2

# The fields of `Saved` that the file holds under `data`.
_DATA_KEYS = (
    *("source_hash", "input_hashes", "training_hash", "version_1_hash", "all_rows"),
    *("attributes", "characteristics", "levels", "by_name", "ranges", "alternatives"),
)
# What reading a damaged file may raise.
_DAMAGE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


@dataclass(frozen=True, kw_only=True)
class Saved:
    """Fitted models, with their spec and what is needed to recognise their data."""

    spec: Spec
    fits: dict[str, Fit]
    results: Json  # what `fit` printed
    source_hash: str | None = None
    input_hashes: dict[str, str] = field(default_factory=dict)  # of columns that one model reads
    training_hash: str | None = None  # of which cases a test split left for training
    version_1_hash: str | None = None  # in place of those three
    all_rows: bool  # the fits used every row, test rows too
    attributes: list[str]  # the models hold indices into this list and the next
    characteristics: list[str]
    levels: dict[str, list[str]]
    by_name: Sequence[str] = ()  # names in expressions that mean a variable, not a column
    ranges: list[Json]  # of the variables in the training rows
    alternatives: Sequence[str] | None = None  # with any slots, where they are not the spec's list


def save(saved: Saved, path: Path) -> None:
    """Write a saved fit. The paths of its data are stored relative to the file's folder."""
    spec = _with_defaults(saved.spec, list(saved.fits))
    data_entry = spec["data"]
    other_entries = filter(None, [data_entry.get("alternatives"), *data_entry.get("join", ())])
    files = [saved.spec.data_file, *saved.spec.other_files]
    for entry, file in zip([data_entry, *other_entries], files, strict=True):
        if not entry.get("path", "").startswith("~"):
            entry["path"] = relative_text(path.resolve().parent, file) if file else None
    data = {key: getattr(saved, key) for key in _DATA_KEYS if getattr(saved, key) is not None}
    if not saved.spec.origin.rounds_in_binary:
        data["rounding"] = "decimal"
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "spec": spec,
        "data": to_json(data),
        "models": {name: fit_to_json(fit) for name, fit in saved.fits.items()},
        "results": saved.results,
    }
    text = json.dumps(content | {"checksum": checksum(content)}, allow_nan=False)
    write_atomically(path, text.encode() + b"\n")


def _with_defaults(spec: Spec, fitted_names: list[str]) -> Json:
    """Return the spec with every default written out, so that a new default cannot change it."""
    models = dict(spec.models)
    for request in select(spec, fitted_names):
        entry = spec.models.get(request.key)
        # An entry may list several numbers of classes, of which a request has only one.
        if not (entry and entry.classes):
            models[request.key] = request.settings
    content = spec.model_dump(mode="json", exclude_none=True)
    content["models"] = {key: settings.in_effect() for key, settings in models.items()}
    return content


def checksum(content: Json) -> str:
    """Return a hash of the values, which another layout of the JSON, or 1 for 1.0, keeps.

    The order of keys counts: it is the order of the alternatives and the variables.
    """
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def is_saved_fit(path: Path) -> bool:
    """Return whether a file begins like a saved fit. Its ending cannot tell: a spec may be JSON."""
    try:
        with path.open("rb") as file:
            start = file.read(2000).replace(b"\0", b"")  # UTF-16 has a NUL beside each letter
    except OSError:
        return False
    byte_order_marks_and_spaces = b"\xef\xbb\xbf\xff\xfe \r\n\t"
    is_json = start.lstrip(byte_order_marks_and_spaces).startswith(b"{")
    markers = FORMAT.encode(), b'"checksum"', b'"written_by"'
    return is_json and any(marker in start for marker in markers)


def load(path: Path) -> Saved:
    """Read a saved fit of this or any earlier version. A faulty one is an input error."""
    try:
        content = _checked_and_migrated(json.loads(path.read_bytes()), path)
        in_binary = content["data"].pop("rounding", None) is None
        origin = Origin(str(path), path.resolve(), is_saved_fit=True, rounds_in_binary=in_binary)
        if unknown := [key for key in content["data"] if key not in _DATA_KEYS]:
            raise UnknownError(f"the key data.{unknown[0]}")
        fits = {name: fit_from_json(stored) for name, stored in content["models"].items()}
        spec = _spec_from_json(content["spec"], origin)
        return Saved(
            fits={name: with_assumed_slopes(fit, spec, name) for name, fit in fits.items()},
            spec=spec,
            results=content["results"],
            **content["data"],
        )
    except UnknownError as error:
        raise InputError(
            f"{path} has {error}, which this nnlogit ({__version__}) does not know. Upgrade "
            f"nnlogit to {content['written_by']} or later. If it is your own, import the module "
            "that registers it first."
        ) from error
    except _DAMAGE_ERRORS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(
            f"{path} is damaged or was edited ({cause}). Restore it, or make it again with "
            "`nnlogit fit SPEC --save`."
        ) from error


def _checked_and_migrated(content: Json, path: Path) -> Json:
    """Check a file's version and checksum, and return its content in the current format."""
    if content["version"] > VERSION:
        raise InputError(
            f"{path} is a saved fit of format version {content['version']}, which is newer "
            f"than this nnlogit ({__version__}) reads. Upgrade nnlogit."
        )
    stored_checksum = content.pop("checksum")
    if stored_checksum != checksum(content):
        raise ValueError("its checksum does not match")
    if content["version"] == 1:
        from nnlogit_cli.study.saved.version_1 import migrated

        return migrated(content)
    return content


def _spec_from_json(stored: Json, origin: Origin) -> Spec:
    """Return the stored spec, with what is still the default unset, so that it prints briefly.

    The checks of a fresh spec do not apply: this one passed those of its own release.
    """
    try:
        full = Spec.model_validate(stored)
    except ValidationError as error:
        raise UnknownError.from_validation(error, "spec") from error
    brief = full.model_dump(mode="json", exclude_defaults=True)
    brief["models"] = {
        name: settings.model_dump(mode="json", exclude_defaults=True)
        for name, settings in full.models.items()
    }
    spec = Spec.model_validate(brief)
    spec._origin = origin
    return spec
