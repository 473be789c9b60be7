"""Reads the text that Arrow cannot: with comments, line breaks inside quotes, or stray quotes."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nnlogit_cli.errors import InputError
from nnlogit_cli.text import plural


def csv_reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    """Return a `csv.reader`. A space as the separator stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


@dataclass(frozen=True)
class IrregularReader:
    """Splits the lines below a header into rows, and refuses a row that does not fit the header."""

    name: str  # the file's, for messages
    header: list[str]
    header_line: int  # the number of the line on which the header ends
    separator: str
    used: Collection[int]  # the positions of the columns in use

    def read(self, file: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and cells. A comment or a blank line has no cells.

        A comment starts with #. But a line that fits the header is a row, even if it starts so.
        """
        # A strict `csv.reader` would reject spaces after a line's last quote.
        lines = [line.rstrip(" \r\n") + "\n" for line in islice(file, self.header_line, None)]
        last_titled = max(position for position, title in enumerate(self.header) if title.strip())
        for index, cells, has_stray_quote in self._records(lines):
            line = self.header_line + 1 + index
            if len(cells) == len(self.header) and not has_stray_quote:
                yield line, cells
                continue
            # A row may lack the untitled columns at the end, or have blank cells beyond them.
            fits = len(cells) > last_titled and _are_blank(cells[len(self.header) :])
            if not fits:
                if _are_blank(cells) or cells[0].startswith("#"):
                    yield line, []
                    continue
                if has_stray_quote:
                    raise self._stray_quote_error(line)
                raise self._field_count_error(line, len(cells))
            if has_stray_quote and any('"' in cells[position] for position in self.used):
                raise self._stray_quote_error(line)
            yield line, cells

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str], bool]]:
        """Yield the index of each record's first line, its cells, and whether it has a stray quote.

        A quote is stray if `csv` rejects it, or if it would swallow other rows of the table. Its
        line is then split with quotes as ordinary text, and parsing starts afresh on the next.
        """
        start = 0
        while start < len(lines):
            reader_start = start
            remaining = map(lines.__getitem__, range(start, len(lines)))  # a slice would copy them
            reader = csv_reader(remaining, self.separator, strict=True)
            with suppress(csv.Error):
                for cells in reader:
                    end = reader_start + reader.line_num
                    if end > start + 1 and self._are_separate_rows(lines[start:end]):
                        break
                    yield start, cells, False
                    start = end
            if start < len(lines):
                yield start, self._split_ignoring_quotes(lines[start]), True
                start += 1

    def _split_ignoring_quotes(self, line: str) -> list[str]:
        return next(csv_reader([line], self.separator, quoting=csv.QUOTE_NONE))

    def _are_separate_rows(self, lines: list[str]) -> bool:
        """Tell whether most lines inside a pair of quotes are rows of the table, and not prose.

        A row is as wide as the header. If the first line has numbers, a row must also have a
        number in at least one of their columns.
        """
        first, *others = (self._split_ignoring_quotes(line) for line in lines if line.strip())
        if len(first) < len(self.header):
            return False
        rows = [cells for cells in others if len(cells) >= len(self.header)]
        if numeric_columns := _number_positions(first):
            rows = [cells for cells in rows if _number_positions(cells) & numeric_columns]
        return 2 * len(rows) > len(others)

    def _stray_quote_error(self, line: int) -> InputError:
        return InputError(
            f"{self.name}: line {line} has a quotation mark that is out of place or never "
            "closed. Close it, and double any that belongs to the text."
        )

    def _field_count_error(self, line: int, fields: int) -> InputError:
        message = (
            f"{self.name}: line {line} has {plural(fields, 'field')}, and the header (line "
            f"{self.header_line}) has {len(self.header)}. Correct or remove the line; a value that "
            f"holds the separator {self.separator!r} needs quotes."
        )
        if line == self.header_line + 1 and fields == len(self.header) + 1:
            message += " If the first field is a row name, give it a title."
        return InputError(message)


def _are_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _number_positions(cells: list[str]) -> set[int]:
    """Return the positions of the cells that start like a number."""
    return {position for position, cell in enumerate(cells) if cell.lstrip("-")[:1].isdigit()}
