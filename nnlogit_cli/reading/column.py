"""A column of data, whose cells can be used as numbers, as categories or as dates."""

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
    """The distinct texts of a column. The last text is that of the blank cell."""

    texts: tuple[str, ...]
    numbers: Floats  # the number that each text stands for, or NaN
    missing_words: Collection[str] = MISSING_WORDS

    @cached_property
    def keys(self) -> np.ndarray:
        """The texts as they are compared: without letter case or stray spaces."""
        return np.array([fold(text) for text in self.texts], dtype=object)

    @cached_property
    def missing(self) -> Bools:
        return np.array([key in self.missing_words for key in self.keys])

    @cached_property
    def days(self) -> Floats:
        """Each text's day number, or NaN where it is not a date."""
        return np.where(self.missing, np.nan, dates.days(self.texts))


@dataclass(frozen=True)
class Column:
    """An array of cells, of any shape. A cell is a number, a text, both (as yes is 1), or missing.

    A column with any text is dictionary-encoded: each cell has a code that indexes `labels`.
    """

    numbers: Floats  # NaN where the cell is missing or is text
    codes: Ints | None = None  # into `labels`; None where every cell is a number or missing
    labels: Labels | None = None

    @classmethod
    def of_text(cls, text: str, shape: tuple[int, ...]) -> "Column":
        """Return a column with this text in every cell."""
        labels = Labels((text, ""), np.array([literal_number(text), np.nan]))
        return cls(np.full(shape, labels.numbers[0]), np.zeros(shape, np.int32), labels)

    def __getitem__(self, index: Any) -> "Column":
        codes = None if self.codes is None else self.codes[index]
        return Column(self.numbers[index], codes, self.labels)

    def changed(self, rearrange: Callable[[np.ndarray], np.ndarray]) -> "Column":
        """Return the column with its cells put in another shape or order by `rearrange`."""
        codes = None if self.codes is None else rearrange(self.codes)
        return replace(self, numbers=rearrange(self.numbers), codes=codes)

    @property
    def missing(self) -> Bools:
        return self.labels.missing[self.codes] if self.labels else np.isnan(self.numbers)

    @property
    def days(self) -> Floats:
        """Each cell's day number, or NaN where it is not a date."""
        return self.labels.days[self.codes] if self.labels else np.full_like(self.numbers, np.nan)

    def equals(self, text: str) -> Bools:
        """Mark the cells that equal `text`: in any letter case, or as a number (1.0 is 1)."""
        if not self.labels:
            return self.numbers == literal_number(text)
        label_matches = self.labels.keys == fold(text)
        # A value label gives its own number: with 1 "no" and 2 "yes", yes is not 1.
        numbers_meant = self.labels.numbers[label_matches].tolist() or [literal_number(text)]
        for number in numbers_meant:
            label_matches |= self.labels.numbers == number
        return label_matches.take(self.codes)

    def distinct(self) -> tuple["Column", Ints]:
        """Return a column of the distinct values, and each cell's index into it."""
        if self.labels and self.codes is not None:
            all_codes = np.arange(len(self.labels.texts))
            return Column(self.labels.numbers, all_codes, self.labels), self.codes
        # Without return_counts, np.unique imports numpy.ma.
        values, _ = np.unique(self.numbers, return_counts=True)
        return Column(values), np.searchsorted(values, self.numbers)

    def level_indices(self, levels: Sequence[str]) -> Ints:
        """Return each cell's index into `levels`, or -1 where it matches none of them."""
        indices = np.full(self.numbers.shape, -1)
        for index, level in enumerate(levels):
            indices[self.equals(level)] = index
        return indices

    def same_as(self, other: "Column") -> Bools:
        """Mark the cells that are equal in the two columns, as numbers or as text."""
        same = self.numbers == other.numbers
        if self.labels and other.labels:
            same |= self.labels.keys[self.codes] == other.labels.keys[other.codes]
        return same

    def agrees_with(self, other: "Column") -> Bools:
        """Mark the cells that are equal in the two columns, or missing in both."""
        return self.same_as(other) | (self.missing & other.missing)

    def examples(self, most: int) -> str:
        """List up to `most` of the distinct values, for a message."""
        return listing([value[:40] for value in self.levels()], most)

    def text(self, index: Any) -> str:
        """Return one cell as text, for a message."""
        if self.labels and self.codes is not None:
            return self.labels.texts[self.codes[index]]
        return "" if np.isnan(self.numbers[index]) else format_number(self.numbers[index])

    def levels(self) -> list[str]:
        """Return the distinct values that are not missing: sorted numbers, then sorted texts.

        A value that is spelt in several ways is given in its commonest spelling.
        """
        if not self.labels or self.codes is None:
            return [format_number(value) for value in np.unique(self.numbers[~self.missing])]
        labels = self.labels
        counts = np.bincount(self.codes[~self.missing])
        commonest_first = sorted(
            np.flatnonzero(counts), key=lambda code: (-counts[code], labels.texts[code])
        )
        spellings: dict[tuple[bool, Any], str] = {}  # by whether it is text, and its value
        for code in commonest_first:
            number = labels.numbers[code]
            sort_key = (True, labels.keys[code]) if np.isnan(number) else (False, number)
            spellings.setdefault(sort_key, labels.texts[code])
        return list(dict.fromkeys(spellings[sort_key] for sort_key in sorted(spellings)))

    def replaced(self, where: Bools, new: "Column") -> "Column":
        """Return this column with the cells of `new` wherever `where` is true."""
        are_numeric = not self.labels and not new.labels
        if are_numeric and where is np.True_:
            return Column(np.broadcast_to(new.numbers, self.numbers.shape))
        numbers = np.where(where, new.numbers, self.numbers)
        if are_numeric:
            return Column(numbers)
        old_codes, old_labels = self._codes_and_labels()
        new_codes, new_labels = new._codes_and_labels()
        labels = Labels(
            old_labels.texts + new_labels.texts,
            np.append(old_labels.numbers, new_labels.numbers),
            old_labels.missing_words,
        )
        codes = np.where(where, new_codes + len(old_labels.texts), old_codes)
        return Column(numbers, codes, labels)

    def _codes_and_labels(self) -> tuple[Ints, Labels]:
        """Return the dictionary encoding, which is made here for a column of plain numbers."""
        if self.labels and self.codes is not None:
            return self.codes, self.labels
        values, codes = np.unique(self.numbers, return_inverse=True)
        return codes, Labels((*map(format_number, values), ""), np.append(values, np.nan))
