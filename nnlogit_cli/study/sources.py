"""Opens the source that a command starts from: a spec or a saved fit."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nnlogit_cli.errors import refuse
from nnlogit_cli.paths import expanded
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.load import build_spec, load_spec
from nnlogit_cli.spec.selection import ModelRequest, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.saved.file import Saved, is_saved_fit, load

Source = str | Path | Mapping[str, Any] | Spec | Saved


def open_source(source: Source) -> Spec | Saved:
    """Open a path or a mapping of keys. A `Spec` or a `Saved` is returned as it is."""
    if isinstance(source, Spec | Saved):
        return source
    if isinstance(source, Mapping):
        return build_spec(dict(source))
    path = expanded(source)
    return load(path) if is_saved_fit(path) else load_spec(path)


def spec_of(opened: Spec | Saved) -> Spec:
    """Return the spec itself, or the one inside a saved fit."""
    return opened.spec if isinstance(opened, Saved) else opened


def input_files(opened: Spec | Saved, *data: Any) -> list[Path]:
    """Return the files that a command reads, and so must not overwrite. `data` are its options'."""
    spec = spec_of(opened)
    paths = [spec.file, spec.data_file or spec.data.path, *spec.other_files, *data]
    return [Path(path) for path in paths if isinstance(path, str | Path)]


def saved_requests(saved: Saved, names: Sequence[str]) -> list[ModelRequest]:
    """Return the requests for the named models of a saved fit, or for all if none is named.

    A name may be that of a fitted model, or of the spec's entry that gave rise to it.
    """
    requests = select(saved.spec, list(saved.fits))
    known_names = [*saved.fits, *(request.key for request in requests)]
    refuse(list(unknown("--models", names, "saved model", known_names)))
    if not names:
        return requests
    return [request for request in requests if request.name in names or request.key in names]
