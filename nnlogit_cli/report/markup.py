"""Tables as Markdown and as LaTeX, with users' text kept as text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from nnlogit_cli.report.table import Row, Table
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
_LATEX_WIDTH, _LATEX_ROWS, _LATEX_FLOATS = 76, 36, 12


def markdown(tables: Iterable[Table]) -> str:
    return "\n\n".join(block for table in tables for block in _markdown_blocks(table)) + "\n"


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _markdown_blocks(table: Table) -> Iterator[str]:
    yield f"### {_markdown_text(table.title)}"
    if table.header:
        rows = [[_markdown_text(cell) for cell in row] for row in (table.header, *table.rows)]
        if table.marked is not None:
            rows[table.marked + 1][0] = f"**{rows[table.marked + 1][0]}**"
        rows.insert(1, [":--" if c < table.keys else "--:" for c in range(len(table.header))])
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from map(_markdown_text, table.notes)


def latex(tables: Iterable[Table]) -> str:
    """Floats to \\input into any document. They need no package."""
    blocks = []
    for table in tables:
        if table.header:
            blocks += [block for part in table.within(_LATEX_WIDTH, 2) for block in _floats(part)]
        else:
            blocks.append(
                "\n\n".join(
                    [
                        rf"\noindent\textbf{{{_latex_text(table.title)}}}",
                        *map(_latex_text, table.notes),
                    ]
                )
            )
    for index in reversed(range(_LATEX_FLOATS, len(blocks), _LATEX_FLOATS)):
        blocks.insert(index, r"\clearpage")  # LaTeX can hold only so many floats back
    return "\n\n".join(blocks) + "\n"


def _latex_text(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text)))).replace(
        "--", "-{}-"
    )


def _latex_character(character: str) -> str:
    if character.isascii() or character in _LATEX_LETTERS:
        return _LATEX.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and character < "\u0180" and accents and _LATEX_ACCENTS.issuperset(accents):
        return character
    # pdfLaTeX has no glyph for it, and would stop; XeLaTeX and LuaLaTeX take it as it is.
    return rf"\ifdefined\Umathcode {character}\else U+{ord(character):04X}\fi{{}}"


def _latex_row(row: Row, keys: int, bold: bool = False) -> str:
    cells = [_latex_text(cell) for cell in row]
    cells[keys:] = [re.sub(r"(?<![\w.])-(?=\d)", "$-$", cell) for cell in cells[keys:]]
    return " & ".join(rf"\textbf{{{cell}}}" if bold else cell for cell in cells) + r" \\"


def _floats(table: Table) -> Iterator[str]:
    columns = "l" * table.keys + "r" * (len(table.header) - table.keys)
    stacked = (r"\\".join(map(_latex_text, title.split())) for title in table.header)
    header = " & ".join(
        rf"\shortstack[{a}]{{\strut {t}\strut}}" for a, t in zip(columns, stacked, strict=True)
    )
    for start in range(0, max(len(table.rows), 1), _LATEX_ROWS):
        lines = [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines += [
            rf"\caption{{{_latex_text(table.title)}{' (continued)' * bool(start)}}}",
            r"\smallskip",
        ]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header + r" \\", r"\hline"]
        for r, row in enumerate(table.rows[start : start + _LATEX_ROWS], start):
            lines += [r"\hline"] * (r in table.rules) + [
                _latex_row(row, table.keys, r == table.marked)
            ]
        lines += [r"\hline", r"\end{tabular}"]
        if table.notes and start + _LATEX_ROWS >= len(table.rows):
            lines.append(
                rf"\par\smallskip\parbox{{\linewidth}}{{{_latex_text(' '.join(table.notes))}}}"
            )
        yield "\n".join([*lines, r"\end{table}"])
