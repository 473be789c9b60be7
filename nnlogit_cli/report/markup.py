"""Tables as Markdown and as LaTeX, escaped so that users' text is never read as markup."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from nnlogit_cli.report.table import Table, wrapped
from nnlogit_cli.text import printable

# The characters to escape. An underscore inside a word is safe.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")

_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which \\ takes as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "²": "$^2$",
    "³": "$^3$",
    "…": r"\dots{}",
    "\xa0": "~",
}
# Beyond ASCII, pdfLaTeX sets these characters, and Latin letters with these combining accents.
_LATEX_CHARACTERS = "ßøØæÆœŒłŁ€£¥°µ–—‘’“”"
_LATEX_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")
# The Unicode names of the Greek letters that have a command in LaTeX's maths.
_LATEX_GREEK = re.compile(
    r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)"
    r"|GREEK CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA)"
)
# The commands for each size of type, with the number of digits that then fit across a plain
# article's page, and between two columns.
_LATEX_SIZES = {
    r"\footnotesize\setlength{\tabcolsep}{4pt}": (80, 2),
    r"\scriptsize\setlength{\tabcolsep}{2.5pt}\def\arraystretch{1.15}": (84, 1),
}
_LINES_PER_PAGE = 42  # a float cannot break across pages, so a longer table becomes several
_MIN_LINES_PER_FLOAT = 10  # so that long notes still leave room for rows
_PROSE_WIDTH = 70  # of a line of a caption or of notes, in digits
_FLOATS_BEFORE_CLEARPAGE = 12  # LaTeX can hold only so many floats back
_MAX_UNBROKEN_WORD = 30  # a longer word may be broken, lest it run into the margin
# The widths of characters, roughly, in widths of a digit.
_CHARACTER_WIDTHS = {
    **dict.fromkeys(" .,:;!'|[]iljft", 0.7),
    **dict.fromkeys("()rs", 0.8),
    **dict.fromkeys("mw%+-=<>&#@", 1.6),
    **dict.fromkeys("MW—Æ", 2.1),
}


def markdown(tables: Iterable[Table]) -> str:
    """Return tables as Markdown: a heading, a pipe table and paragraphs of notes for each."""
    return "\n\n".join(block for table in tables for block in _markdown_blocks(table)) + "\n"


def _markdown_blocks(table: Table) -> Iterator[str]:
    yield f"### {_markdown_text(table.title)}"
    if table.header:
        header = [_markdown_text(cell) for cell in table.header]
        alignment = [":--" if index < table.keys else "--:" for index in range(len(header))]
        rows = [[_markdown_text(cell) for cell in row] for row in table.rows]
        if table.marked is not None:
            rows[table.marked][0] = f"**{rows[table.marked][0]}**"
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *rows))
    yield from map(_markdown_paragraph, table.notes)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def _markdown_paragraph(text: str) -> str:
    """Escape a paragraph, which may begin with a user's name that looks like an item of a list."""
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", _markdown_text(text).lstrip())


def latex(tables: Iterable[Table]) -> str:
    """Return tables as LaTeX floats, to \\input into any document. They need no package."""
    blocks = [block for table in tables for block in _latex_blocks(table.printable())]
    for index in reversed(range(_FLOATS_BEFORE_CLEARPAGE, len(blocks), _FLOATS_BEFORE_CLEARPAGE)):
        blocks.insert(index, r"\clearpage")
    return "\n\n".join(blocks) + "\n"


def _latex_blocks(table: Table) -> Iterator[str]:
    if not table.header:
        lines = [rf"\textbf{{{_latex_prose(table.title)}}}", *map(_latex_prose, table.notes)]
        yield "\n".join([r"\begin{flushleft}", "\n\n".join(lines), r"\end{flushleft}"])
        return
    parts_by_size = {
        size: list(table.split_to_width(width, gap, _latex_width))
        for size, (width, gap) in _LATEX_SIZES.items()
    }
    # The smaller type is used only if it splits the table into fewer parts.
    size = min(parts_by_size, key=lambda size: len(parts_by_size[size]))
    for part, widths in parts_by_size[size]:
        yield from _latex_floats(part, widths, size)


def _latex_floats(table: Table, widths: Sequence[int], size: str) -> Iterator[str]:
    """Yield a float for each page of a table's rows, with the notes under the last."""
    header, header_height = _latex_row(table, None, widths)
    notes = " ".join(table.notes)
    prose_height = _latex_width(table.title + notes) // _PROSE_WIDTH
    room = max(_LINES_PER_PAGE - header_height - prose_height, _MIN_LINES_PER_FLOAT)
    pages = _latex_pages(table, widths, room)
    alignment = "l" * table.keys + "r" * (len(table.header) - table.keys)
    for page in pages:
        caption = _latex_prose(table.title)
        if page is not pages[0] and not table.title.endswith("(continued)"):
            caption += " (continued)"
        lines = [
            r"\begin{table}[htbp]",
            rf"\centering{size}",
            rf"\caption{{{caption}}}",
            r"\smallskip",
            rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
            r"\hline",
            header,
            r"\hline",
            *page,
            r"\hline",
            r"\end{tabular}",
        ]
        if notes and page is pages[-1]:
            lines.append(rf"\par\smallskip {_latex_prose(notes)}")
        yield "\n".join([*lines, r"\end{table}"])


def _latex_pages(table: Table, widths: Sequence[int], room: int) -> list[list[str]]:
    """Divide the rows into pages of `room` lines, keeping each estimate with the error below it."""
    pages: list[list[str]] = [[]]
    lines_used = 0
    for index in range(len(table.rows)):
        row, height = _latex_row(table, index, widths)
        if pages[-1] and lines_used + height > room and not table.continues_below(index - 1):
            pages.append([])
            lines_used = 0
        if index in table.rules:
            pages[-1].append(r"\hline")
        pages[-1].append(row)
        lines_used += height
    return pages


def _latex_row(table: Table, row_index: int | None, widths: Sequence[int]) -> tuple[str, int]:
    """Return the LaTeX of a row, or of the header if the index is None, and its height in lines."""
    is_header = row_index is None
    row = table.header if row_index is None else table.rows[row_index]
    align_bottom = row_index is None or table.continues_below(row_index)
    cells = []
    height = 1
    for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
        is_key = index < table.keys
        lines = [_latex_text(line) for line in wrapped(cell, width, _latex_width)]
        if not is_key and not is_header:  # a hyphen before a number becomes a minus sign
            lines = [re.sub(r"(?<![\w.])-(?=\d)", "$-$", line) for line in lines]
        cells.append(_latex_cell(lines, is_key, align_bottom))
        height = max(height, len(lines))
    if not is_header and row_index == table.marked:
        cells[0] = rf"\textbf{{{cells[0]}}}"
    return " & ".join(cells) + r" \\", height


def _latex_cell(lines: list[str], is_key: bool, align_bottom: bool) -> str:
    """Return the content of a cell. Several lines need a tabular of their own."""
    if len(lines) == 1:
        return lines[0]
    vertical = "b" if align_bottom else "t"
    horizontal = "l" if is_key else "r"
    start = rf"\begin{{tabular}}[{vertical}]{{@{{}}{horizontal}@{{}}}}"
    return start + r"\\".join(lines) + r"\end{tabular}"


def _latex_prose(text: str) -> str:
    """Escape a title or a note, and allow line breaks inside its very long words."""
    words = []
    for word in text.split():
        pieces = wrapped(word, _MAX_UNBROKEN_WORD, _latex_width)
        words.append(r"\protect\linebreak[0]".join(map(_latex_text, pieces)))
    return " ".join(words)


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # so that -- and '' form no ligatures


@cache
def _latex_character(character: str) -> str:
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    if character.isascii() or character in _LATEX_CHARACTERS:
        return character
    greek = _LATEX_GREEK.fullmatch(unicodedata.name(character, ""))
    if greek and "\u0391" <= character <= "\u03c9":  # from capital alpha to small omega
        small, capital = greek.groups()
        name = (small or capital).lower().replace("lamda", "lambda")
        return f"$\\{name if small else name.title()}$"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    is_latin = letter.isascii() and character < "\u0180"  # up to the end of Latin Extended-A
    if is_latin and accents and _LATEX_ACCENTS.issuperset(accents):
        return character
    # pdfLaTeX has no glyph for it, and would stop; XeLaTeX and LuaLaTeX take it as it is.
    return rf"\ifdefined\Umathcode {character}\else U+{ord(character):04X}\fi{{}}"


def _latex_width(text: str) -> int:
    """Estimate the width of a text once it is typeset, in widths of a digit."""
    return math.ceil(sum(map(_character_width, text)) - 1e-9)  # less any rounding error in the sum


@cache
def _character_width(character: str) -> float:
    if "U+" in _latex_character(character):  # pdfLaTeX prints its code point
        return 8.5
    return _CHARACTER_WIDTHS.get(character, 1.5 if character.isupper() else 1.0)
