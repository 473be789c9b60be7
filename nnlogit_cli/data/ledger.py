"""The rows of the data that were read, kept and left out."""

from collections.abc import Mapping

from nnlogit_cli.records import record


@record
class LeftOut:
    rule: str
    rows: int


@record
class Ledger:
    source: str
    rows_read: int
    rows_kept: int
    left_out: list[LeftOut]
    cases: int

    @classmethod
    def of(cls, source: str, rows: int, left_out: Mapping[str, int], cases: int) -> "Ledger":
        return cls(
            source=source,
            rows_read=rows,
            rows_kept=rows - sum(left_out.values()),
            left_out=[LeftOut(rule=rule, rows=count) for rule, count in left_out.items()],
            cases=cases,
        )
