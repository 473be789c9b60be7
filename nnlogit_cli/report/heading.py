"""The heading above every result: its title, and which rows of the data were used."""

from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.report.table import Table
from nnlogit_cli.study.results.header import Header
from nnlogit_cli.text import plural


def rows_used(data: RowCounts) -> str:
    """Say where the data came from, and how many rows were read, kept and left out."""
    counts = (
        f"{plural(data.rows_read, 'row')} read, {data.rows_kept:,} kept, "
        f"{plural(data.cases, 'case')}"
    )
    return f"Data: {data.source}, {counts}.{rows_left_out(data)}"


def rows_left_out(data: RowCounts) -> str:
    """Say how many rows each rule left out, if any. The text begins with a space, to append it."""
    rules = "; ".join(f"{entry.rows:,}: {entry.rule}" for entry in data.left_out)
    return f" Left out {rules}." if rules else ""


def heading(header: Header) -> Table:
    """Return the title, with notes on the rows that were used and held out."""
    notes = [rows_used(header.data)]
    if header.fitted_on == "the training rows":
        notes.append(f"Held out: {header.split}. Estimates come from the training rows.")
    elif header.split != "none" and header.command in ("fit", "compare"):
        notes.append(f"Held out: {header.split}. Estimates come from a fit on all rows.")
    return Table("heading", header.title or "nnlogit", notes=notes)
