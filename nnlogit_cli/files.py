"""Writing files whole or not at all, and finding the bundled ones."""

import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN

_PACKAGE = Path(__file__).parent


def bundled(*parts: str) -> Path:
    """A file of `configs/` or `data/`: in the checkout, or where the wheel carries them."""
    root = _PACKAGE / "bundled"
    return (root if root.is_dir() else _PACKAGE.parent).joinpath(*parts)


def check_target(path: Path, inputs: Iterable[Path] = (), overwrite: bool = True) -> None:
    """Refuse a path that cannot or must not be written, before any work is spent on it."""
    folder = path.parent
    if not os.path.isdir(folder):
        raise InputError(f"{path}: there is no folder {folder}. Make it, or give another path.")
    if not all(os.access(p, os.W_OK) for p in (folder, path) if os.path.exists(p)):
        raise InputError(f"{path}: no permission to write it. Give another path.")
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file.")
    if any(_is_same(path, source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Write to another file.")
    if not overwrite:
        raise InputError(f"{path} exists already. Move it, or give another name.")


def _is_same(path: Path, source: Path) -> bool:
    """Through any link, or the shell's `< file`."""
    try:
        return os.path.samestat(path.stat(), os.stat(0 if source == Path(STDIN) else source))
    except OSError:
        return False


def check_folder(folder: Path) -> None:
    if not (folder if folder.exists() else folder.parent).is_dir():
        raise InputError(f"{folder} is not a folder, or has none above it. Give another path.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make the folder ({error.strerror}).") from error


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_all(files: Mapping[Path, bytes | Iterable[bytes]], inputs: Iterable[Path]) -> None:
    """None is written if any may not be."""
    for path in files:
        check_target(path, inputs)
    for path, content in files.items():
        write_atomically(path, content)
