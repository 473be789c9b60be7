"""Interprets the paths that users type. Every such path passes through here."""

import os
from contextlib import suppress
from pathlib import Path

from nnlogit_cli.errors import InputError

STDIN = "-"
PathLike = str | os.PathLike[str]


def expanded(path: PathLike) -> Path:
    """Return the path with `~` replaced by the home folder, whether or not a shell has seen it."""
    text = os.fspath(path)
    if "\0" in text:
        raise InputError(f"{text!r} is not a file's name. Correct it.")
    return Path(os.path.expanduser(text))


def resolved(path: PathLike, folder: Path = Path()) -> Path:
    """Return the absolute form of a path that is relative to `folder`. Links are not followed."""
    joined = folder / expanded(path)
    with suppress(FileNotFoundError):  # the working folder was deleted
        return joined.absolute()
    return joined


def relative_text(folder: Path, file: Path) -> str:
    """Return the path of `file` relative to `folder`, as text for a spec or a saved fit there."""
    file = file.parent.resolve() / file.name
    try:
        text = Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:  # no relative path leads to another Windows drive
        return file.as_posix()
    has_special_meaning = text == STDIN or text.startswith("~")
    return f"./{text}" if has_special_meaning else text
