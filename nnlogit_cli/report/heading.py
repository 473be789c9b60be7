"""What stands above every result: the title, and which rows of the data were used."""

from nnlogit_cli.analysis import Record
from nnlogit_cli.report.table import Table
from nnlogit_cli.text import plural


def rows_used(data: Record) -> str:
    left_out = "; ".join(f"{entry['rows']:,}: {entry['rule']}" for entry in data["left_out"])
    counts = (
        f"{plural(data['rows_read'], 'row')} read, {data['rows_kept']:,} kept, "
        f"{plural(data['cases'], 'case')}"
    )
    return f"Data: {data['source']}, {counts}." + (f" Left out {left_out}." if left_out else "")


def heading(result: Record) -> Table:
    notes = [rows_used(result["data"])]
    if result["fitted_on"] == "the training rows":
        notes.append(f"Held out: {result['split']}. Estimates come from the training rows.")
    elif result["split"] != "none" and result["command"] in ("fit", "compare"):
        notes.append(f"Held out: {result['split']}. Estimates come from a fit on all rows.")
    return Table("heading", result["title"] or "nnlogit", notes=notes)
