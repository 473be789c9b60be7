"""A column's cells, as numbers and as text."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.reading import dates
from nnlogit_cli.reading.numerals import format_number, literal_number
from nnlogit_cli.text import fold, listing

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "."})


@dataclass(frozen=True)
class Labels:
    """The distinct texts of a column. The last is the blank cell."""

    texts: tuple[str, ...]
    numbers: Floats
    missing_words: Collection[str] = MISSING_WORDS

    @cached_property
    def keys(self) -> np.ndarray:
        return np.array([fold(text) for text in self.texts], dtype=object)

    @cached_property
    def missing(self) -> Bools:
        return np.array([key in self.missing_words for key in self.keys])

    @cached_property
    def days(self) -> Floats:
        return np.where(self.missing, np.nan, dates.days(self.texts))


@dataclass(frozen=True)
class Column:
    numbers: Floats  # NaN where the cell is missing or is text
    codes: Ints | None = None  # into `labels`; None where every cell is a number or missing
    labels: Labels | None = None

    @classmethod
    def of_text(cls, text: str, shape: tuple[int, ...]) -> "Column":
        labels = Labels((text, ""), np.array([literal_number(text), np.nan]))
        return cls(np.full(shape, labels.numbers[0]), np.zeros(shape, np.int32), labels)

    def __getitem__(self, index: Any) -> "Column":
        codes = None if self.codes is None else self.codes[index]
        return Column(self.numbers[index], codes, self.labels)

    def changed(self, rearrange: Callable[[np.ndarray], np.ndarray]) -> "Column":
        """With its cells in another shape or order."""
        codes = None if self.codes is None else rearrange(self.codes)
        return replace(self, numbers=rearrange(self.numbers), codes=codes)

    @property
    def missing(self) -> Bools:
        return self.labels.missing[self.codes] if self.labels else np.isnan(self.numbers)

    @property
    def days(self) -> Floats:
        """NaN where the cell is not a date."""
        return self.labels.days[self.codes] if self.labels else np.full_like(self.numbers, np.nan)

    def holds(self, text: str) -> Bools:
        """Where the cell is this code: as text in any letter case, or as a number (1.0 is 1)."""
        if not self.labels:
            return self.numbers == literal_number(text)
        spelt, numbers = self.labels.keys == fold(text), self.labels.numbers
        # A value label gives its own number: with 1 "no" and 2 "yes", yes is not 1.
        for meant in numbers[spelt].tolist() or [literal_number(text)]:
            spelt |= numbers == meant
        return spelt.take(self.codes)

    def distinct(self) -> tuple["Column", Ints]:
        """Each different cell once, and every row's place among them."""
        if self.labels and self.codes is not None:
            every = np.arange(len(self.labels.texts))
            return Column(self.labels.numbers, every, self.labels), self.codes
        values, _ = np.unique(self.numbers, return_counts=True)  # without, it imports numpy.ma
        return Column(values), np.searchsorted(values, self.numbers)

    def places(self, levels: Sequence[str]) -> Ints:
        """Each cell's place among these values, or -1."""
        found = np.full(self.numbers.shape, -1)
        for index, level in enumerate(levels):
            found[self.holds(level)] = index
        return found

    def same_as(self, other: "Column") -> Bools:
        same = self.numbers == other.numbers
        if self.labels and other.labels:
            same |= self.labels.keys[self.codes] == other.labels.keys[other.codes]
        return same

    def agrees_with(self, other: "Column") -> Bools:
        """The same, or missing in both."""
        return self.same_as(other) | (self.missing & other.missing)

    def examples(self, most: int) -> str:
        """Some of its values, for a message."""
        return listing([value[:40] for value in self.levels()], most)

    def text(self, index: Any) -> str:
        """One cell, for a message."""
        if self.labels and self.codes is not None:
            return self.labels.texts[self.codes[index]]
        return "" if np.isnan(self.numbers[index]) else format_number(self.numbers[index])

    def levels(self) -> list[str]:
        """The distinct values that are not missing: numbers in order, then texts in order."""
        if not self.labels or self.codes is None:
            return [format_number(value) for value in np.unique(self.numbers[~self.missing])]
        labels, counts = self.labels, np.bincount(self.codes[~self.missing])
        spellings: dict[tuple[bool, Any], str] = {}
        for code in sorted(np.flatnonzero(counts), key=lambda c: (-counts[c], labels.texts[c])):
            number, key, text = labels.numbers[code], labels.keys[code], labels.texts[code]
            spellings.setdefault((True, key) if np.isnan(number) else (False, number), text)
        return list(dict.fromkeys(spellings[key] for key in sorted(spellings)))

    def replaced(self, where: Bools, new: "Column") -> "Column":
        """This column with `new`'s cells wherever `where` is true."""
        if where is np.True_ and not self.labels and not new.labels:
            return Column(np.broadcast_to(new.numbers, self.numbers.shape))
        numbers = np.where(where, new.numbers, self.numbers)
        if not self.labels and not new.labels:
            return Column(numbers)
        (old_codes, old), (new_codes, added) = self._labelled(), new._labelled()
        labels = Labels(
            old.texts + added.texts, np.append(old.numbers, added.numbers), old.missing_words
        )
        return Column(numbers, np.where(where, new_codes + len(old.texts), old_codes), labels)

    def _labelled(self) -> tuple[Ints, Labels]:
        if self.labels and self.codes is not None:
            return self.codes, self.labels
        values, codes = np.unique(self.numbers, return_inverse=True)
        return codes, Labels((*map(format_number, values), ""), np.append(values, np.nan))
