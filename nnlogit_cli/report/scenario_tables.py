"""The tables of `scenario`."""

from collections.abc import Iterator
from functools import partial

from nnlogit_cli.analysis import Record
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    interval,
    percent,
    points,
    tabulate,
)
from nnlogit_cli.text import listing


def tables(result: Record) -> Iterator[Table]:
    swept = [r for r in result["scenarios"] if "value" in r]
    for extent in result["extrapolation"]:
        records = [
            r
            for r in result["scenarios"]
            if r["scenario"] == extent["scenario"] and "value" not in r
        ]
        yield _shares(result, extent, records)
    for name in dict.fromkeys(record["sweep"] for record in swept):
        yield _sweep(result, name, [record for record in swept if record["sweep"] == name])
    yield _welfare(result)


def _keys(result: Record, *first: Column) -> list[Column]:
    return [
        *first,
        *([column("segment", "segment")] if result["by"] else []),
        column("model", "model"),
    ]


def _calibration(result: Record) -> list[str]:
    return ["Constants are calibrated to the target shares."] * bool(result["calibrated_to"])


def _shares(result: Record, extent: Record, records: list[Record]) -> Table:
    order = list(dict.fromkeys((r.get("segment"), r["alternative"]) for r in records))
    records = sorted(records, key=lambda r: order.index((r.get("segment"), r["alternative"])))
    keys = _keys(result, column("alternative", "alternative"))
    columns: list[Column] = [
        column("before", "base_share", percent),
        column("after", "share", percent),
        column("change, points", "change", points, 2),
        ("95% interval", lambda r: interval(r["change_low"], r["change_high"], points, 2)),
    ]
    notes = [
        f"{extent['outside_range']:,} of {extent['cases']:,} cases leave the range of the training "
        "rows."
    ]
    if methods := sorted({record["interval"] for record in records if record["interval"]}):
        notes.append(f"Intervals: {listing(methods)}.")
    if not all(record["interval"] for record in records):
        notes.append("A network's intervals need --bootstrap.")
    notes = [" ".join(notes + _calibration(result))]
    return tabulate(
        "scenarios",
        f"Scenario {extent['scenario']}",
        records,
        keys + columns,
        keys=len(keys),
        notes=notes,
    )


def _sweep(result: Record, name: str, records: list[Record]) -> Table:
    outside = {extent["scenario"]: extent["outside_range"] for extent in result["extrapolation"]}
    rows: dict[tuple[str, ...], Record] = {}
    for r in records:
        row = rows.setdefault((r["model"], r.get("segment", ""), r["scenario"]), r | {"shares": {}})
        row["shares"][r["alternative"]] = percent(r["share"])
    keys = _keys(result)
    columns: list[Column] = [("value", lambda row: f"{row['value']:g}")]
    for alternative in dict.fromkeys(record["alternative"] for record in records):
        columns.append((alternative, partial(_share, alternative)))
    columns.append(("cases out of range", lambda row: f"{outside[row['scenario']]:,}"))
    notes = [" ".join(["JSON and CSV have the intervals.", *_calibration(result)])]
    ordered = [rows[key] for key in sorted(rows, key=lambda key: key[:2])]
    return tabulate(
        "sweeps", f"Scenario {name}: shares", ordered, keys + columns, keys=len(keys), notes=notes
    )


def _share(alternative: str, row: Record) -> str:
    """An alternative that a scenario adds has no share in a model that skips it."""
    return row["shares"].get(alternative, BLANK)


def _welfare(result: Record) -> Table:
    order = [extent["scenario"] for extent in result["extrapolation"]]
    records = sorted(result["welfare"], key=lambda record: order.index(record["scenario"]))
    keys = _keys(result, column("scenario", "scenario"))
    columns: list[Column] = [
        column("logsum", "logsum_change", figure, 3),
        column("surplus", "surplus_change", figure),
        (
            "95% interval",
            lambda r: interval(r["surplus_change_low"], r["surplus_change_high"], figure, 3),
        ),
    ]
    notes = [f"Surplus is in the units of {result['money']}."] * any(
        not r["no_surplus"] for r in records
    )
    notes += dict.fromkeys(
        f"{r['model']} gives no surplus: {r['no_surplus']}." for r in records if r["no_surplus"]
    )
    title = "Change in consumer surplus, for the mean case"
    if all(record["logsum_change"] is None for record in records):
        return Table("welfare", title, notes=notes)
    return tabulate("welfare", title, records, keys + columns, keys=len(keys), notes=notes)
