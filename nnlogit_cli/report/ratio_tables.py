"""The tables of ratios, such as the value of time."""

from collections.abc import Iterator

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.report.table import Column, Table, column, figure, interval, percent, tabulate
from nnlogit_cli.text import listing


def tables(models: list[ModelResult]) -> Iterator[Table]:
    """Those with one value, then those that differ between cases or people."""
    records = [ratio | {"model": m.label} for m in models for ratio in m.ratios]
    records.sort(key=lambda record: record["name"].partition("[")[0])
    for varying in (False, True):
        part = [record for record in records if ("over" in record) == varying]
        columns: list[Column] = [
            column("ratio", "name"),
            column("model", "model"),
            column("median" if varying else "estimate", "estimate", figure),
            column("error", "se", figure, 3),
            ("95% interval", lambda r: interval(r.get("low"), r.get("high"), figure, 3)),
            ("middle 90%", lambda r: interval(r.get("p05"), r.get("p95"), figure, 3)),
            column("wrong sign", "wrong_sign_share", percent),
        ]
        methods = sorted({record["interval"] for record in part if "interval" in record})
        over = " or ".join(sorted({record["over"] for record in part if varying}))
        title = f"Ratios that differ between {over}" if varying else "Ratios"
        notes = [f"Intervals: {listing(methods)}."] if methods else []
        yield tabulate("ratios", title, part, columns, keys=2, notes=notes)
