"""Decoding, matching and wording of the text that users give and read."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache

from nnlogit_cli.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # those that are detected
# NUL, soft hyphens, zero-width characters, direction marks and byte order marks.
_INVISIBLE = re.compile("[\x00\xad\u200b\u200e\u200f\u2060\ufeff]")
# Control characters, overrides of the direction of text, and lone surrogates.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The least difflib ratio for "Did you mean". Its default of 0.6 would offer unrelated words.
_MIN_SIMILARITY = 0.72


def decode(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Decode the file `name` with the stated encoding, or else the first usual one that fits."""
    from charset_normalizer import from_bytes

    try:
        if encoding:
            return raw.decode(encoding)
        # A sample of one character leaves nothing to score, so the first encoding to fit wins.
        matches = from_bytes(
            raw,
            steps=1,
            chunk_size=1,
            threshold=10,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        )
        return str(matches[0])
    except (UnicodeError, IndexError) as error:
        raise InputError(
            f"{name}: this is not {encoding or 'readable'} text. Save it as UTF-8, or name its "
            "encoding in data.encoding."
        ) from error


def fold(text: str) -> str:
    """Normalise a text for comparison: no letter case, invisible characters or stray spaces."""
    visible = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return " ".join(visible.casefold().split())


@lru_cache(10_000)
def header_key(name: str) -> str:
    """Normalise a column's name for comparison. An underscore counts as a space."""
    return fold(name.replace("_", " ").replace("`", ""))


def printable(text: str) -> str:
    """Escape the control characters that a terminal would act on."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items as `a, b and c`. After the first `most`, the rest are only counted."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    all_but_last = ", ".join(words[:-1])
    parts = [part for part in (all_but_last, *words[-1:]) if part]
    return " and ".join(parts) or "none"


def plural(count: float, noun: str) -> str:
    """Return a count with its noun, as in `1 case` or `2,000 cases`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def unused_name(stem: str, taken: Container[str], joint: str = "_") -> str:
    """Return the first of stem, stem_2, stem_3... that is not taken."""
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}{joint}{number}"
    return name


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that `word` may be a misspelling of, or None if none is close."""
    names = {fold(name): name for name in known}
    matches = difflib.get_close_matches(fold(word), names, n=1, cutoff=_MIN_SIMILARITY)
    return names[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest known name, or else lists the choices."""
    choices = list(dict.fromkeys(known))
    if match := closest(word, choices):
        return f"Did you mean {match}?"
    return f"Choose from {listing(choices, 16)}." if choices else "There are none."
