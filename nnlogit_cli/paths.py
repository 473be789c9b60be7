"""What a path that someone typed means. Every such path passes through here."""

import os
from contextlib import suppress
from pathlib import Path

from nnlogit_cli.errors import InputError

STDIN = "-"
PathLike = str | os.PathLike[str]


def expanded(given: PathLike) -> Path:
    """With `~` as the home folder, whether or not a shell has seen it."""
    if "\0" in (text := os.fspath(given)):
        raise InputError(f"{text!r} is not a file's name. Correct it.")
    return Path(os.path.expanduser(text))


def resolved(given: PathLike, folder: Path = Path()) -> Path:
    """The same file from any working folder."""
    path = folder / expanded(given)
    with suppress(FileNotFoundError):  # the working folder was deleted
        return path.absolute()
    return path


def seen_from(folder: Path, file: Path) -> str:
    """What to write in a file of `folder` to name `file`. `resolved` reads it back."""
    file = file.parent.resolve() / file.name
    try:
        text = Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:  # no relative path leads to another Windows drive
        return file.as_posix()
    return f"./{text}" if text == STDIN or text.startswith("~") else text
