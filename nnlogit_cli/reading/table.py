"""A file's raw cells, and how a column of them is interpreted as numbers, texts or ids."""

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
    ranks: Ints  # each id's rank in sorted order
    texts: pa.Array  # each id as it is first spelt


@dataclass(frozen=True)
class Table:
    """The wanted columns of one file or DataFrame, as its reader found them."""

    name: str  # of the source, for messages
    header: tuple[str, ...]  # every column of the file
    cells: dict[str, pa.ChunkedArray]  # the wanted ones, under the names they were asked for by
    lines: Ints  # each row's line in the file
    unit: str = "line"  # what messages call those: "line" or "row"
    separator: str | None = None
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)  # Stata, SPSS
    proven_mark: str | None = None  # the decimal mark of the columns read straight into numbers
    is_workbook: bool = False  # a number kept as text there is often in another country's style
    decimal: str | None = None  # the spec's data.decimal
    missing: tuple[str, ...] = ()  # the spec's data.missing
    supplied: frozenset[str] = frozenset()  # the columns that were added, since the file lacks them

    @property
    def title(self) -> str:
        """The name of what was searched, for a message about a column that was not found."""
        return self.name

    @cached_property
    def _missing_words(self) -> frozenset[str]:
        """The folded texts that mean a missing value."""
        # `missing: no, never` may also have meant one code with a comma in it.
        codes = (*self.missing, ", ".join(self.missing))
        return MISSING_WORDS | {fold(code) for code in codes}

    def blank_rows(self) -> Bools:
        """Mark the rows in which every wanted column is blank."""
        blank = np.ones(len(self.lines), dtype=bool)
        for cells in sorted(self.cells.values(), key=_is_text):  # numbers are quicker to test
            if _is_text(cells):
                blank &= to_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells)), blank=0) == 0
            else:
                blank &= to_numpy(cells.is_null(nan_is_null=True))
            if not blank.any():
                break
        return blank

    def column(self, name: str) -> Column:
        """Interpret a column's cells as numbers, texts and missing values."""
        cells = self.cells[name]
        missing_codes = [literal_number(code) for code in self.missing]
        has_value_labels = name in self.value_labels
        numbers = numerals.plain_numbers(cells)
        mark = self._decimal_mark(name) if _is_text(cells) else "."
        if numbers is not None and mark == "." and not has_value_labels:
            if missing_codes:
                numbers = np.where(np.isin(numbers, missing_codes), np.nan, numbers)
            return Column(numbers)

        # From here, `numbers` has an entry for each distinct text, and a last for the blank cell.
        codes, texts = _dictionary_encode(cells)
        numbers = np.append(numerals.parse_numbers(texts, mark), np.nan)
        is_missing_code = np.isin(numbers, missing_codes)
        if not has_value_labels and not np.isnan(numbers[:-1]).any():
            return Column(np.where(is_missing_code, np.nan, numbers)[codes])

        label_texts = self._label_texts(name, texts, numbers)
        has_nonzero_number = np.nan_to_num(numbers[~is_missing_code]).any()
        if not has_nonzero_number and numerals.has_one_symbol(texts):
            numbers[:-1] = self._parse_amounts(name, texts)
            is_missing_code = np.isin(numbers, missing_codes)
        # Among numbers, a spreadsheet error is refused later, and only if its cell is needed.
        if np.isnan(numbers[~is_missing_code]).all():
            self._refuse_spreadsheet_errors(name, codes, texts)
        labels = self._make_labels(label_texts, numbers, is_missing_code)
        return Column(labels.numbers[codes], codes, labels)

    def _label_texts(self, name: str, texts: pa.Array, numbers: Floats) -> tuple[str, ...]:
        """Name each distinct cell and the blank one: by its text, value label or number."""
        value_labels = _informative_labels(self.value_labels.get(name, {}))
        label_texts = []
        for text, number in zip([*texts.to_pylist(), ""], numbers.tolist(), strict=True):
            if math.isnan(number):
                label_texts.append(text.strip())
            else:
                label_texts.append(value_labels.get(number) or format_number(number))
        return tuple(label_texts)

    def _parse_amounts(self, name: str, texts: pa.Array) -> Floats:
        """Parse the distinct texts of a column that has a currency or percent sign throughout."""
        bare_cells = numerals.without_symbol(self.cells[name])
        mark = replace(self, cells=self.cells | {name: bare_cells})._decimal_mark(name)
        return numerals.parse_numbers(numerals.without_symbol(texts), mark)

    def _make_labels(
        self, texts: tuple[str, ...], numbers: Floats, is_missing_code: Bools
    ) -> Labels:
        """Make the labels. In `numbers`, yes and no become 1 and 0, and missing values NaN."""
        coded_as_missing = {fold(texts[index]) for index in np.flatnonzero(is_missing_code)}
        labels = Labels(texts, numbers, self._missing_words | coded_as_missing)
        for index in np.flatnonzero(np.isnan(numbers)):
            numbers[index] = numerals.BOOLEANS.get(labels.keys[index], np.nan)
        numbers[labels.missing] = np.nan
        return labels

    def ids(self, name: str) -> Ids:
        """Interpret a column's cells as ids, ranked by number if they have one and then by text."""
        text_of_row, texts = _dictionary_encode(self.cells[name])
        if pc.all(pc.ascii_is_decimal(texts)).as_py():
            keys = texts
            id_of_text = np.arange(len(texts))
        else:
            self._refuse_rounded_ids(name, text_of_row, texts)
            self._refuse_spreadsheet_errors(name, text_of_row, texts)
            texts, keys, id_of_text = _merge_spellings(numerals.all_as_shown(texts))

        is_missing = np.zeros(len(texts), dtype=bool)
        numbers = numerals.plain_numbers(keys)
        if numbers is None or self.missing or not np.isfinite(numbers).all():
            missing_words = "|".join(map(re.escape, self._missing_words))
            is_missing = to_numpy(pc.match_substring_regex(keys, f"^({missing_words})$"))
            numbers = numerals.parse_numbers(keys, ".")

        code_of_text = np.where(is_missing[id_of_text], -1, id_of_text)
        codes = np.concatenate([code_of_text, [-1]])[text_of_row]  # the last is for a blank cell
        return Ids(codes, _rank_ids(numbers, keys), texts)

    def _file_and_line(self, row: int | np.integer) -> str:
        return f"{self.name}: {self.unit} {self.lines[row]}"

    def _refuse_rounded_ids(self, name: str, codes: Ints, texts: pa.Array) -> None:
        rounded = pc.indices_nonzero(pc.match_substring_regex(texts, _ROUNDED_ID))
        if len(rounded):
            code = rounded[0].as_py()
            first_row = (codes == code).argmax()
            raise InputError(
                f"{self._file_and_line(first_row)}: the id {texts[code].as_py()} in column {name} "
                "has lost its last digits, so different ids may look alike. Export the column "
                "again, as text."
            )

    def _refuse_spreadsheet_errors(self, name: str, codes: Ints, texts: pa.Array) -> None:
        """Refuse a cell such as #REF!, which would pass for one more category or id."""
        error_codes = pc.indices_nonzero(pc.match_substring_regex(texts, _SPREADSHEET_ERROR))
        for code in error_codes.to_pylist():
            error = texts[code].as_py()
            if fold(error) not in self._missing_words:
                first_row = (codes == code).argmax()
                raise InputError(
                    f"{self._file_and_line(first_row)}: column {name} holds the spreadsheet error "
                    f'{error}. Mend the formula, or list "{error}" in data.missing.'
                )

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that any of the wanted columns proves."""
        text_columns = filter(_is_text, self.cells.values())
        marks = [*map(numerals.proven_decimal_mark, text_columns), self.proven_mark]
        return {mark for mark in marks if mark}

    def _decimal_mark(self, name: str) -> str:
        """Return a text column's decimal mark, from the spec, the column or the other columns.

        It never guesses: a cell such as 1,234 is refused if nothing settles how to read it.
        """
        if self.decimal:
            return "," if self.decimal == "comma" else "."
        cells = self.cells[name]
        if not _has_mark(cells):
            return "."
        if mark := numerals.proven_decimal_mark(cells):
            return mark

        point_row = numerals.first_ambiguous_row(cells, ".")
        comma_row = numerals.first_ambiguous_row(cells, ",")
        ambiguous_row = point_row if comma_row is None else comma_row
        if ambiguous_row is None or self._proven_marks == {"."}:
            return "."
        points_are_usual = self.separator in (",", None)
        if self._proven_marks == {","}:
            if point_row is None or not points_are_usual:
                return ","
        elif comma_row is None and not self.is_workbook:
            # Only cells like 1.234 are ambiguous. A point in every cell suggests a fixed number of
            # decimals, except between semicolons, which usually go with decimal commas.
            if points_are_usual:
                return "."
            if self.separator != ";" and pc.all(pc.match_substring(cells, ".")).as_py():
                return "."
        cell = cells[ambiguous_row].as_py().strip()
        raise InputError(
            f"{self._file_and_line(ambiguous_row)}: {cell} in column {name} may hold a decimal "
            "mark or a thousands mark. Set data.decimal to point or comma."
        )


def _informative_labels(labels: Mapping[float, str]) -> dict[float, str]:
    """Drop the value labels, such as dots and dashes, that stand for unnamed points of a scale."""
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


def _dictionary_encode(cells: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Return each row's index into the distinct cells, and those cells as text.

    The index of a blank row is one past the end.
    """
    encoded = cells.dictionary_encode().combine_chunks()
    distinct = encoded.dictionary
    codes = to_numpy(encoded.indices, blank=len(distinct))
    if pa.types.is_floating(distinct.type):
        return codes, pa.array(map(format_number, distinct.to_pylist()), pa.string())
    return codes, distinct.cast(pa.string())


def id_keys(texts: pa.Array) -> pa.Array:
    """Return the form in which the texts of `Ids` are compared: normalised, and in lower case."""
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def _merge_spellings(texts: pa.Array) -> tuple[pa.Array, pa.Array, Ints]:
    """Merge the texts that differ only in letter case, outer spaces or a final `.0` into one id.

    Return each id's first spelling, each id's key, and each text's index into the ids.
    """
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^(-?\d+)[.,]00?$", r"\1")
    keys = id_keys(texts).dictionary_encode()
    id_of_text = to_numpy(keys.indices)
    if len(keys.dictionary) < len(texts):
        _, first_spellings = np.unique(id_of_text, return_index=True)
        texts = texts.take(first_spellings)
    return texts, keys.dictionary, id_of_text


def _rank_ids(numbers: Floats, keys: pa.Array) -> Ints:
    """Rank ids by their numbers, with NaN last. Their keys break ties."""
    order = np.argsort(numbers, kind="stable")
    sorted_numbers = numbers[order].clip(-1e300, 1e300)  # so that differences stay finite
    numbers_suffice = (np.diff(sorted_numbers) > 0).all()
    if not numbers_suffice:
        order = np.lexsort((to_numpy(pc.rank(keys)), numbers))
    return np.argsort(order, kind="stable")


def locate(name: str, header: Sequence[str], wanted: Iterable[str] | None) -> dict[str, int]:
    """Return the position of each wanted column that the header has.

    An exact match is preferred to one that ignores letter case and spacing. If `wanted` is None,
    the result has every column whose title is neither blank nor repeated.
    """
    by_title: dict[str, list[int]] = {}
    by_key: dict[str, list[int]] = {}
    for position, title in enumerate(header):
        by_title.setdefault(title.strip(), []).append(position)
        by_key.setdefault(header_key(title), []).append(position)
    if wanted is None:
        return {
            title: matches[0] for title, matches in by_title.items() if title and len(matches) == 1
        }
    positions = {}
    for column in wanted:
        matches = by_title.get(column) or by_key.get(header_key(column), [])
        if len(matches) > 1:
            raise InputError(
                f"{name}: columns {matches[0] + 1} and {matches[1] + 1} are both called "
                f"{column}. Rename one."
            )
        if matches:
            positions[column] = matches[0]
    return positions


def damaged_file_error(name: str, kind: str, error: Exception) -> InputError:
    """Return the error to raise when a library cannot open a file as this kind."""
    return InputError(f"{name} is damaged or is not {kind} ({error}). Save it again.")


def from_rows(
    name: str,
    header: Sequence[str],
    rows: Iterable[tuple[int, Sequence[str]]],
    wanted: Wanted,
) -> Table:
    """Make a table from rows of text, each with its line number. Short rows end in blanks."""
    positions = locate(name, header, wanted)
    lines: list[int] = []
    texts: dict[str, list[str | None]] = {column: [] for column in positions}
    for line, row in rows:
        lines.append(line)
        for column, position in positions.items():
            text = row[position] if position < len(row) else ""
            texts[column].append(text or None)
    cells = {column: pa.chunked_array([texts[column]], pa.string()) for column in texts}
    return Table(name, tuple(header), cells, np.array(lines, dtype=np.int64))
