"""A command starts from a spec or from a saved fit."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nnlogit_cli.errors import refuse
from nnlogit_cli.paths import expanded
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.load import build_spec, load_spec
from nnlogit_cli.spec.selection import ModelRequest, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.saved import file as saving
from nnlogit_cli.study.saved.file import Saved

Source = str | Path | Mapping[str, Any] | Spec | Saved


def open_source(source: Source) -> Spec | Saved:
    if isinstance(source, Spec | Saved):
        return source
    if isinstance(source, Mapping):
        return build_spec(dict(source))
    path = expanded(source)
    return saving.load(path) if saving.is_saved_fit(path) else load_spec(path)


def spec_of(opened: Spec | Saved) -> Spec:
    return opened.spec if isinstance(opened, Saved) else opened


def input_files(opened: Spec | Saved, data: Any) -> list[Path]:
    """The files that must not be written over."""
    spec = spec_of(opened)
    paths = [spec.file, spec.data_file or spec.data.path, *spec.other_files, data]
    return [Path(path) for path in paths if isinstance(path, str | Path)]


def saved_requests(saved: Saved, names: Sequence[str]) -> list[ModelRequest]:
    requests = select(saved.spec, list(saved.fits))
    refuse(
        list(unknown("--models", names, "saved model", [*saved.fits, *(r.key for r in requests)]))
    )
    return [r for r in requests if not names or r.name in names or r.key in names]
