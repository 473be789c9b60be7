"""Tables as Markdown and as LaTeX, with users' text kept as text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from nnlogit_cli.report.table import Table, wrapped
from nnlogit_cli.text import printable

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&#~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
}
_LATEX_LETTERS = "ßøØæÆœŒłŁ€£¥°µ–—‘’“”"
_LATEX_ACCENTS = set("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327")
_LATEX_GREEK = re.compile(
    r"GREEK SMALL LETTER (?!OMICRON)([A-Z]+)"
    r"|GREEK CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|PHI|PSI|OMEGA)"
)
_LATEX_SIGNS = {"−": "$-$", "×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$"}
_LATEX_SIGNS |= {"²": "$^2$", "³": "$^3$", "…": r"\dots{}", "\xa0": "~"}
# Each look, with the digits that then fit across a plain article's page and between two columns.
_LATEX_LOOKS = {
    r"\footnotesize\setlength{\tabcolsep}{4pt}": (80, 2),
    r"\scriptsize\setlength{\tabcolsep}{2.5pt}\def\arraystretch{1.15}": (84, 1),
}
_LATEX_LINES, _LATEX_FLOATS = 42, 12
_LATEX_WORD = 30  # a longer word may be broken
_LETTER_WIDTHS = dict.fromkeys(" .,:;!'|[]iljft", 0.7) | dict.fromkeys("()rs", 0.8)
_LETTER_WIDTHS |= dict.fromkeys("mw%+-=<>&#@", 1.6) | dict.fromkeys("MW—Æ", 2.1)


def markdown(tables: Iterable[Table]) -> str:
    return "\n\n".join(block for table in tables for block in _markdown_blocks(table)) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _markdown_paragraph(text: str) -> str:
    """It may begin with a user's name, which must not begin a list."""
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", _markdown_text(text).lstrip())


def _markdown_blocks(table: Table) -> Iterator[str]:
    yield f"### {_markdown_text(table.title)}"
    if table.header:
        rows = [[_markdown_text(cell) for cell in row] for row in (table.header, *table.rows)]
        if table.marked is not None:
            rows[table.marked + 1][0] = f"**{rows[table.marked + 1][0]}**"
        rows.insert(1, [":--" if c < table.keys else "--:" for c in range(len(table.header))])
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from map(_markdown_paragraph, table.notes)


def latex(tables: Iterable[Table]) -> str:
    """Floats to \\input into any document. They need no package."""
    blocks = [block for table in tables for block in _latex_blocks(table.printable())]
    for index in reversed(range(_LATEX_FLOATS, len(blocks), _LATEX_FLOATS)):
        blocks.insert(index, r"\clearpage")  # LaTeX can hold only so many floats back
    return "\n\n".join(blocks) + "\n"


def _latex_blocks(table: Table) -> Iterator[str]:
    if table.header:
        split = {look: [*table.within(*room, _latex_width)] for look, room in _LATEX_LOOKS.items()}
        look = min(split, key=lambda look: len(split[look]))
        for part, widths in split[look]:
            yield from _floats(part, widths, look)
    else:
        lines = [rf"\textbf{{{_latex_prose(table.title)}}}", *map(_latex_prose, table.notes)]
        yield "\n".join([r"\begin{flushleft}", "\n\n".join(lines), r"\end{flushleft}"])


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # no ligatures


def _latex_prose(text: str) -> str:
    words = (wrapped(word, _LATEX_WORD, _latex_width) for word in text.split())
    return " ".join(r"\protect\linebreak[0]".join(map(_latex_text, pieces)) for pieces in words)


@cache
def _latex_character(character: str) -> str:
    if character.isascii() or character in _LATEX_LETTERS:
        return _LATEX.get(character, character)
    if character in _LATEX_SIGNS:
        return _LATEX_SIGNS[character]
    if greek := _LATEX_GREEK.fullmatch(unicodedata.name(character, "")):
        name = (greek[1] or greek[2]).lower().replace("lamda", "lambda")
        if "\u0391" <= character <= "\u03c9":
            return f"$\\{name if greek[1] else name.title()}$"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and character < "\u0180" and accents and _LATEX_ACCENTS.issuperset(accents):
        return character
    # pdfLaTeX has no glyph for it, and would stop; XeLaTeX and LuaLaTeX take it as it is.
    return rf"\ifdefined\Umathcode {character}\else U+{ord(character):04X}\fi{{}}"


@cache
def _letter_width(character: str) -> float:
    if "U+" in _latex_character(character):
        return 8.5
    return _LETTER_WIDTHS.get(character, 1.5 if character.isupper() else 1.0)


def _latex_width(text: str) -> int:
    return math.ceil(sum(map(_letter_width, text)) - 1e-9)


def _latex_cell(lines: list[str], is_key: bool, upward: bool) -> str:
    if len(lines) == 1:
        return lines[0]
    start = rf"\begin{{tabular}}[{'b' if upward else 't'}]{{@{{}}{'l' if is_key else 'r'}@{{}}}}"
    return start + r"\\".join(lines) + r"\end{tabular}"


def _latex_row(table: Table, r: int | None, widths: Sequence[int]) -> tuple[str, int]:
    """A row, or for None the header, and the lines that it takes."""
    row, upward = (table.header, True) if r is None else (table.rows[r], table.runs_on(r))
    cells, height, bold = [], 1, r is not None and r == table.marked
    for c, (cell, width) in enumerate(zip(row, widths, strict=True)):
        lines = [_latex_text(line) for line in wrapped(cell, width, _latex_width)]
        if c >= table.keys and r is not None:
            lines = [re.sub(r"(?<![\w.])-(?=\d)", "$-$", line) for line in lines]
        made, height = _latex_cell(lines, c < table.keys, upward), max(height, len(lines))
        cells.append(rf"\textbf{{{made}}}" if bold and c == 0 else made)
    return " & ".join(cells) + r" \\", height


def _floats(table: Table, widths: Sequence[int], look: str) -> Iterator[str]:
    """A float for each page of rows. An estimate stays with the error beneath it."""
    header, top = _latex_row(table, None, widths)
    notes = " ".join(table.notes)
    room = max(_LATEX_LINES - top - _latex_width(table.title + notes) // 70, 10)
    pages, used = [list[str]()], 0
    for r in range(len(table.rows)):
        line, height = _latex_row(table, r, widths)
        if pages[-1] and used + height > room and not table.runs_on(r - 1):
            pages, used = [*pages, []], 0
        pages[-1] += [r"\hline"] * (r in table.rules) + [line]
        used += height
    columns = "l" * table.keys + "r" * (len(table.header) - table.keys)
    for page in pages:
        again = page is not pages[0] and not table.title.endswith("(continued)")
        lines = [r"\begin{table}[htbp]", rf"\centering{look}"]
        lines += [rf"\caption{{{_latex_prose(table.title)}{' (continued)' * again}}}"]
        lines += [r"\smallskip", rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\hline", header]
        lines += [r"\hline", *page, r"\hline", r"\end{tabular}"]
        if notes and page is pages[-1]:
            lines.append(rf"\par\smallskip {_latex_prose(notes)}")
        yield "\n".join([*lines, r"\end{table}"])
