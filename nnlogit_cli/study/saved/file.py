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
from nnlogit_cli.paths import seen_from
from nnlogit_cli.records import Json, to_json
from nnlogit_cli.spec.selection import select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Origin
from nnlogit_cli.study.saved.models import UnknownError, fit_from_json, fit_to_json

FORMAT = "nnlogit fit"
VERSION = 2

_OF_THE_DATA = (
    *("source_hash", "input_hashes", "training_hash", "version_1_hash", "all_rows"),
    *("attributes", "characteristics", "levels", "by_name", "ranges", "alternatives"),
)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


@dataclass(frozen=True, kw_only=True)
class Saved:
    spec: Spec
    fits: dict[str, Fit]
    results: Json  # what `fit` printed
    source_hash: str | None = None
    input_hashes: dict[str, str] = field(default_factory=dict)  # columns that one model reads
    training_hash: str | None = None  # of which cases a test split left for training
    version_1_hash: str | None = None  # in place of those three
    all_rows: bool  # the fits used every row, test rows too
    attributes: list[str]  # the models point into these two
    characteristics: list[str]
    levels: dict[str, list[str]]
    by_name: Sequence[str] = ()  # names in expressions that mean a variable, not a column
    ranges: list[Json]  # of the training rows
    alternatives: Sequence[str] | None = None  # and places, where they are not the spec's list


def save(saved: Saved, path: Path) -> None:
    spec = _resolved(saved.spec, list(saved.fits))
    stated = spec["data"]
    others = filter(None, [stated.get("alternatives"), *stated.get("join", ())])
    files = [saved.spec.data_file, *saved.spec.other_files]
    for entry, file in zip([stated, *others], files, strict=True):
        if not entry.get("path", "").startswith("~"):
            entry["path"] = file and seen_from(path.resolve().parent, file)
    data = {key: value for key in _OF_THE_DATA if (value := getattr(saved, key)) is not None}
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


def _resolved(spec: Spec, fitted: list[str]) -> Json:
    """With every default written out, so that a change of default cannot change its meaning."""
    models = spec.models | {request.key: request.settings for request in select(spec, fitted)}
    models |= {key: own for key, own in spec.models.items() if own.classes}  # a row has one number
    return spec.model_dump(mode="json", exclude_none=True) | {
        "models": {key: settings.in_effect() for key, settings in models.items()}
    }


def checksum(content: Json) -> str:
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
        content = _in_this_version(json.loads(path.read_bytes()), path)
        in_binary = content["data"].pop("rounding", None) is None
        origin = Origin(str(path), path.resolve(), is_saved_fit=True, rounds_in_binary=in_binary)
        if unknown := [key for key in content["data"] if key not in _OF_THE_DATA]:
            raise UnknownError(f"the key data.{unknown[0]}")
        return Saved(
            fits={name: fit_from_json(stored) for name, stored in content["models"].items()},
            spec=_spec(content["spec"], origin),
            results=content["results"],
            **content["data"],
        )
    except UnknownError as error:
        raise InputError(
            f"{path} has {error}, which this nnlogit ({__version__}) does not know. Upgrade "
            f"nnlogit to {content['written_by']} or later. If it is your own, import the module "
            "that registers it first."
        ) from error
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(
            f"{path} is damaged or was edited ({cause}). Restore it, or make it again with "
            "`nnlogit fit SPEC --save`."
        ) from error


def _in_this_version(content: Json, path: Path) -> Json:
    if content["version"] > VERSION:
        raise InputError(
            f"{path} is a saved fit of format version {content['version']}, which is newer "
            f"than this nnlogit ({__version__}) reads. Upgrade nnlogit."
        )
    if content.pop("checksum") != checksum(content):
        raise ValueError("its checksum does not match")
    if content["version"] == 1:
        from nnlogit_cli.study.saved.version_1 import migrated

        return migrated(content)
    return content


def _spec(resolved: Json, origin: Origin) -> Spec:
    """Without what is still the default, for reading. A fresh spec's checks do not apply: this one
    passed those of its own release."""
    try:
        full = Spec.model_validate(resolved)
    except ValidationError as error:
        raise UnknownError.in_(error, "spec") from error
    models = {k: m.model_dump(mode="json", exclude_defaults=True) for k, m in full.models.items()}
    stated = full.model_dump(mode="json", exclude_defaults=True) | {"models": models}
    spec = Spec.model_validate(stated)
    spec._origin = origin
    return spec
