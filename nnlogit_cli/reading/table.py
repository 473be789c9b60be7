"""A file's cells, before they are read as numbers, texts or ids."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading import numerals
from nnlogit_cli.reading.column import MISSING_WORDS, Column, Labels
from nnlogit_cli.reading.numerals import format_number, literal_number, to_numpy
from nnlogit_cli.text import fold, header_key

Wanted = Collection[str] | None  # columns by name, or all

_SPREADSHEET_ERROR = r"^#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)$"
_ROUNDED_ID = r"^\d[.,]\d{4,}[eE]\+(1[1-9]|[2-9]\d)$"  # as a spreadsheet shortens a long one


@dataclass(frozen=True)
class Ids:
    """An id column. Ids are text, so 01 and 001 differ."""

    codes: Ints  # each row's id, numbered in order of appearance; -1 where it is missing
    ranks: Ints  # each id's place in sorted order
    texts: pa.Array


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]  # every column of the file
    cells: dict[str, pa.ChunkedArray]  # the wanted ones, under the names they were asked for by
    lines: Ints  # each row's line in the file
    unit: str = "line"
    separator: str | None = None
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)  # Stata, SPSS
    shown_mark: str | None = None  # by the columns that were read straight into numbers
    is_workbook: bool = False  # a number kept as text there is often in another country's style
    decimal: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """Where a column that it lacks was looked for."""
        return self.name

    @cached_property
    def _missing_words(self) -> frozenset[str]:
        """`missing: no, never` may also have meant one code with a comma in it."""
        return MISSING_WORDS | {fold(code) for code in (*self.missing, ", ".join(self.missing))}

    def blank_rows(self) -> Bools:
        blank = np.ones(len(self.lines), dtype=bool)
        for cells in sorted(self.cells.values(), key=_is_text):
            if _is_text(cells):
                blank &= to_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells)), blank=0) == 0
            else:
                blank &= to_numpy(cells.is_null(nan_is_null=True))
            if not blank.any():
                break
        return blank

    def column(self, name: str) -> Column:
        cells, codes = self.cells[name], [literal_number(code) for code in self.missing]
        numbers = numerals.plain_numbers(cells)
        mark = self._decimal_mark(name) if _is_text(cells) else "."
        if numbers is not None and mark == "." and name not in self.value_labels:
            return Column(np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers)
        rows, texts = _encode(cells)
        numbers = np.append(numerals.parse_numbers(texts, mark), np.nan)
        absent = np.isin(numbers, codes)
        if name not in self.value_labels and not np.isnan(numbers[:-1]).any():
            return Column(np.where(absent, np.nan, numbers)[rows])
        named = _telling(self.value_labels.get(name, {}))
        shown = tuple(
            word.strip() if math.isnan(number) else named.get(number) or format_number(number)
            for word, number in zip([*texts.to_pylist(), ""], numbers.tolist(), strict=True)
        )
        if not np.nan_to_num(numbers[~absent]).any() and numerals.has_one_sign(texts):
            numbers[:-1] = self._amounts(name, texts)
            absent = np.isin(numbers, codes)
        if np.isnan(numbers[~absent]).all():  # among numbers, it is refused where it is needed
            self._refuse_errors(name, rows, texts)
        labels = self._labels(shown, numbers, absent)
        return Column(labels.numbers[rows], rows, labels)

    def _amounts(self, name: str, texts: pa.Array) -> Floats:
        """The numbers of a column that has a currency or percent sign throughout."""
        bare = replace(self, cells=self.cells | {name: numerals.without_sign(self.cells[name])})
        return numerals.parse_numbers(numerals.without_sign(texts), bare._decimal_mark(name))

    def _labels(self, shown: tuple[str, ...], numbers: Floats, absent: Bools) -> Labels:
        missing = self._missing_words | {fold(shown[index]) for index in np.flatnonzero(absent)}
        labels = Labels(shown, numbers, missing)
        for index in np.flatnonzero(np.isnan(numbers)):
            numbers[index] = numerals.BOOLEANS.get(labels.keys[index], np.nan)
        numbers[labels.missing] = np.nan
        return labels

    def ids(self, name: str) -> Ids:
        rows, texts = _encode(self.cells[name])
        keys, merged = texts, np.arange(len(texts))
        if not pc.all(pc.ascii_is_decimal(texts)).as_py():
            self._refuse_rounded(name, rows, texts)
            self._refuse_errors(name, rows, texts)
            texts, keys, merged = _merge_spellings(numerals.all_as_shown(texts))
        absent = np.zeros(len(texts), dtype=bool)
        numbers = numerals.plain_numbers(keys)
        if numbers is None or self.missing or not np.isfinite(numbers).all():
            words = "|".join(map(re.escape, self._missing_words))
            absent = to_numpy(pc.match_substring_regex(keys, f"^({words})$"))
            numbers = numerals.parse_numbers(keys, ".")
        order = np.argsort(numbers, kind="stable")
        if not (np.diff(numbers[order].clip(-1e300, 1e300)) > 0).all():
            order = np.lexsort((to_numpy(pc.rank(keys)), numbers))
        codes = np.concatenate([np.where(absent[merged], -1, merged), [-1]])[rows]
        return Ids(codes, np.argsort(order, kind="stable"), texts)

    def _refuse_rounded(self, name: str, rows: Ints, texts: pa.Array) -> None:
        if len(rounded := pc.indices_nonzero(pc.match_substring_regex(texts, _ROUNDED_ID))):
            first = rounded[0].as_py()
            raise InputError(
                f"{self.name}: {self.unit} {self.lines[(rows == first).argmax()]}: the id "
                f"{texts[first].as_py()} in column {name} has lost its last digits, so different "
                "ids may look alike. Export the column again, as text."
            )

    def _refuse_errors(self, name: str, rows: Ints, texts: pa.Array) -> None:
        """In a column of texts or ids, #REF! would pass for one more of them."""
        found = pc.indices_nonzero(pc.match_substring_regex(texts, _SPREADSHEET_ERROR))
        for index in found.to_pylist():
            if fold(error := texts[index].as_py()) not in self._missing_words:
                raise InputError(
                    f"{self.name}: {self.unit} {self.lines[(rows == index).argmax()]}: column "
                    f"{name} holds the spreadsheet error {error}. Mend the formula, or list "
                    f'"{error}" in data.missing.'
                )

    @cached_property
    def _marks_shown(self) -> set[str]:
        shown = [numerals.shown_mark(cells) for cells in self.cells.values() if _is_text(cells)]
        return set(filter(None, [*shown, self.shown_mark]))

    def _decimal_mark(self, name: str) -> str:
        """From the spec, the column itself or the other columns in use; never a guess."""
        if self.decimal:
            return "," if self.decimal == "comma" else "."
        cells = self.cells[name]
        if not _has_mark(cells):
            return "."
        if mark := numerals.shown_mark(cells):
            return mark
        point, comma = (numerals.first_open(cells, mark) for mark in ".,")
        row = point if comma is None else comma
        if row is None or self._marks_shown == {"."}:
            return "."
        points_are_usual = self.separator in (",", None)
        if self._marks_shown == {","}:
            if point is None or not points_are_usual:
                return ","
        elif (
            comma is None
            and not self.is_workbook
            and (
                points_are_usual
                or (self.separator != ";" and pc.all(pc.match_substring(cells, ".")).as_py())
            )
        ):
            return "."
        raise InputError(
            f"{self.name}: {self.unit} {self.lines[row]}: {cells[row].as_py().strip()} in column "
            f"{name} may hold a decimal mark or a thousands mark. Set data.decimal to point or "
            "comma."
        )


def _telling(labels: Mapping[float, str]) -> dict[float, str]:
    """Value labels, less the dots and dashes that stand for the unnamed points of a scale."""
    uses = Counter(labels.values())
    return {
        value: label
        for value, label in labels.items()
        if fold(label) not in ("", ".") and (uses[label] == 1 or any(map(str.isalnum, label)))
    }


def _is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def _has_mark(cells: pa.ChunkedArray) -> bool:
    return any(pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")


def _encode(cells: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Each row's index into the distinct cells, as text. A blank row gets one past the end."""
    encoded = cells.dictionary_encode().combine_chunks()
    distinct = encoded.dictionary
    rows = to_numpy(encoded.indices, blank=len(distinct))
    if pa.types.is_floating(distinct.type):
        return rows, pa.array(map(format_number, distinct.to_pylist()), pa.string())
    return rows, distinct.cast(pa.string())


def id_keys(texts: pa.Array) -> pa.Array:
    """What the texts of `Ids` are compared by."""
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def _merge_spellings(texts: pa.Array) -> tuple[pa.Array, pa.Array, Ints]:
    """Ids that differ beyond letter case, spaces and `.0`; their keys; and each text's place."""
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^(-?\d+)[.,]00?$", r"\1")
    keys = id_keys(texts).dictionary_encode()
    merged = to_numpy(keys.indices)
    if len(keys.dictionary) < len(texts):
        texts = texts.take(np.unique(merged, return_index=True)[1])
    return texts, keys.dictionary, merged


def locate(name: str, header: Sequence[str], wanted: Iterable[str] | None) -> dict[str, int]:
    """The position of each wanted column that the file has: all of them, for None."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, title in enumerate(header):
        exact.setdefault(title.strip(), []).append(position)
        loose.setdefault(header_key(title), []).append(position)
    if wanted is None:
        return {title: found[0] for title, found in exact.items() if title and len(found) == 1}
    positions = {}
    for column in wanted:
        found = exact.get(column) or loose.get(header_key(column), [])
        if len(found) > 1:
            raise InputError(
                f"{name}: columns {found[0] + 1} and {found[1] + 1} are both called "
                f"{column}. Rename one."
            )
        if found:
            positions[column] = found[0]
    return positions


def damaged(name: str, kind: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or is not {kind} ({error}). Save it again.")


def from_rows(
    name: str,
    header: Sequence[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    wanted: Wanted,
) -> Table:
    """A table from rows of text, each with its line."""
    positions = locate(name, header, wanted)
    lines: list[int] = []
    texts: dict[str, list[str | None]] = {column: [] for column in positions}
    for line, row in rows:
        lines.append(line)
        for column, position in positions.items():
            texts[column].append(row[position] or None if position < len(row) else None)
    cells = {column: pa.chunked_array([text], pa.string()) for column, text in texts.items()}
    return Table(name, tuple(header), cells, np.array(lines, dtype=np.int64))
