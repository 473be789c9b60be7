"""Decoding, matching and wording of the text that users give and read."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache

from nnlogit_cli.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_INVISIBLE = re.compile("[\x00\xad\u200b\u200e\u200f\u2060\ufeff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(raw: bytes, name: str, encoding: str | None = None) -> str:
    """A sample of one character leaves nothing to weigh, so the first encoding to fit is taken."""
    from charset_normalizer import from_bytes

    try:
        return str(
            raw.decode(encoding)
            if encoding
            else from_bytes(
                raw,
                steps=1,
                chunk_size=1,
                threshold=10,
                cp_isolation=_ENCODINGS,
                preemptive_behaviour=False,
            )[0]
        )
    except (UnicodeError, IndexError) as error:
        raise InputError(
            f"{name}: this is not {encoding or 'readable'} text. Save it as UTF-8, or name its "
            "encoding in data.encoding."
        ) from error


def fold(text: str) -> str:
    """The form in which texts are compared: no letter case, no stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold().split())


@lru_cache(10_000)
def header_key(name: str) -> str:
    """The form in which columns' names are compared. An underscore counts as a space."""
    return fold(name.replace("_", " ").replace("`", ""))


def printable(text: str) -> str:
    """Text with the control characters that a terminal would act on made visible."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "none"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def unused_name(stem: str, taken: Container[str], joint: str = "_") -> str:
    """The stem, or else the first of stem_2, stem_3... that is free."""
    name, count = stem, 1
    while name in taken:
        name = f"{stem}{joint}{(count := count + 1)}"
    return name


def closest(word: str, known: Iterable[str]) -> str | None:
    """The name that `word` may be a slip for."""
    choices = {fold(name): name for name in known}
    close = difflib.get_close_matches(fold(word), choices, n=1, cutoff=0.72)
    return choices[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the close match, or else the choices."""
    choices = list(dict.fromkeys(known))
    if close := closest(word, choices):
        return f"Did you mean {close}?"
    return f"Choose from {listing(choices, 16)}." if choices else "There are none."
