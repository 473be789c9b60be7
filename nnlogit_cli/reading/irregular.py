"""Text that Arrow cannot read: comments, line breaks inside quotes, and stray quotation marks."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nnlogit_cli.errors import InputError
from nnlogit_cli.text import plural


def csv_reader(lines: Iterable[str], separator: str, **options: Any) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


@dataclass(frozen=True)
class IrregularRows:
    name: str
    header: list[str]
    header_line: int
    separator: str
    used: Collection[int]  # the positions of the columns in use

    def read(self, file: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line. A comment is an empty row."""
        lines = [line.rstrip(" \r\n") + "\n" for line in islice(file, self.header_line, None)]
        width = max(position for position, title in enumerate(self.header) if title.strip()) + 1
        for index, cells, is_stray in self._records(lines):
            line = self.header_line + 1 + index
            if len(cells) == len(self.header) and not is_stray:
                yield line, cells
                continue
            fits = len(cells) >= width and not "".join(cells[len(self.header) :]).strip()
            if not fits and (not "".join(cells).strip() or cells[0].startswith("#")):
                yield line, []
            elif is_stray and not (fits and all('"' not in cells[at] for at in self.used)):
                raise InputError(
                    f"{self.name}: line {line} has a quotation mark that is out of place or never "
                    "closed. Close it, and double any that belongs to the text."
                )
            elif fits:
                yield line, cells
            else:
                raise self._misfit(line, len(cells))

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str], bool]]:
        """Each record's first line, its cells, and whether its quotation marks are mere text."""
        start = 0
        while start < len(lines):
            first, rest = start, map(lines.__getitem__, range(start, len(lines)))
            reader = csv_reader(rest, self.separator, strict=True)
            with suppress(csv.Error):
                for cells in reader:
                    end = first + reader.line_num
                    if end > start + 1 and self._are_rows(lines[start:end]):
                        break
                    yield start, cells, False
                    start = end
            if start < len(lines):
                yield start, self._split(lines[start]), True
                start += 1

    def _split(self, line: str) -> list[str]:
        return next(csv_reader([line], self.separator, quoting=csv.QUOTE_NONE))

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether most lines inside a pair of quotation marks are rows of the table, not prose."""
        first, *others = (self._split(line) for line in lines if line.strip())
        if len(first) < len(self.header):
            return False
        numbers = _numbers(first)
        wide = [row for row in others if len(row) >= len(self.header)]
        return 2 * sum(not numbers or bool(_numbers(row) & numbers) for row in wide) > len(others)

    def _misfit(self, line: int, fields: int) -> InputError:
        is_first = line == self.header_line + 1 and fields == len(self.header) + 1
        return InputError(
            f"{self.name}: line {line} has {plural(fields, 'field')}, and the header (line "
            f"{self.header_line}) has {len(self.header)}. Correct or remove the line; a value that "
            f"holds the separator {self.separator!r} needs quotes."
            + " If the first field is a row name, give it a title."
            * is_first
        )


def _numbers(cells: list[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.lstrip("-")[:1].isdigit()}
