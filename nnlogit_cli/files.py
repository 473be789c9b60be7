"""Writes files whole or not at all, and finds the files that come with the package."""

import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN

_PACKAGE = Path(__file__).parent


def bundled(*parts: str) -> Path:
    """Return the path of a file in `configs/` or `data/`, in an installed wheel or a checkout."""
    root = _PACKAGE / "bundled"
    return (root if root.is_dir() else _PACKAGE.parent).joinpath(*parts)


def check_target(path: Path, inputs: Iterable[Path] = (), overwrite: bool = True) -> None:
    """Refuse a path that cannot or must not be written, before any work is spent on it."""
    folder = path.parent
    if not os.path.isdir(folder):
        raise InputError(f"{path}: there is no folder {folder}. Make it, or give another path.")
    existing = filter(os.path.exists, (folder, path))
    if not all(os.access(entry, os.W_OK) for entry in existing):
        raise InputError(f"{path}: no permission to write it. Give another path.")
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file.")
    if any(_is_same_file(path, source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Write to another file.")
    if not overwrite:
        raise InputError(f"{path} exists already. Move it, or give another name.")


def _is_same_file(path: Path, source: Path) -> bool:
    """Tell whether both are one file, even through a link or the shell's `< file`."""
    try:
        source_stat = os.stat(0) if source == Path(STDIN) else source.stat()
        return os.path.samestat(path.stat(), source_stat)
    except OSError:
        return False


def check_folder(folder: Path) -> None:
    """Refuse a path that is not a folder and cannot be made into one by `make_folder`."""
    if not (folder if folder.exists() else folder.parent).is_dir():
        raise InputError(f"{folder} is not a folder, or has none above it. Give another path.")


def make_folder(folder: Path) -> None:
    """Make the folder unless it exists. Its parent must exist."""
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder ({error.strerror}).") from error


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write a temporary file and rename it, so that a failure leaves the old file as it was.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("xb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_all(files: Mapping[Path, bytes | Iterable[bytes]], inputs: Iterable[Path]) -> None:
    """Write several files. All the paths are checked before any is written."""
    for path in files:
        check_target(path, inputs)
    for path, content in files.items():
        write_atomically(path, content)
