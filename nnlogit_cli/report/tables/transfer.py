"""The tables of `transfer`: Hensher & Ton's Tables 9 to 11, with the numbers."""

from collections.abc import Iterator

from nnlogit_cli.analysis.fit_statistics import SuccessRow
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.report.table import Table, fixed, percent, points
from nnlogit_cli.report.tables import models as model_tables
from nnlogit_cli.study.commands.transfer import Transfer, TransferResult
from nnlogit_cli.study.splits import SELF

_NOTE = (
    "Under each alternative: predicted less observed share, in points. Correct and index: the "
    "weighted percent correct and success index. Loss: the log-loss. self: the training cases. For "
    "a full table: --cell TRAINED TESTED."
)


def tables(result: TransferResult) -> Iterator[Table]:
    if cell := result.cell:
        for record in result.transfers:
            title = (
                f"{record.model}, trained on {cell[0]}: prediction success on {cell[1]} "
                f"({record.prediction.n:,} cases)"
            )
            yield model_tables.success(title, record.prediction.success)
        return
    names = [row.name for record in result.transfers[:1] for row in _shown(record)]
    header = ["tested on", "model", *names, "correct", "index", "loss"]
    for segment in result.segments:
        order = [SELF, *result.segments]
        records = [record for record in result.transfers if record.trained_on == segment]
        records.sort(key=lambda record: order.index(record.tested_on))
        notes = [_NOTE] * (segment == result.segments[-1])
        yield Table(
            "transfers", f"Trained on {segment}", header, list(map(_row, records)), notes, keys=2
        )


def _shown(record: Transfer) -> list[SuccessRow]:
    success = record.prediction.success
    return list(success.alternatives) if success.cells and len(success.cells) <= MANY else []


def _row(record: Transfer) -> list[str]:
    success = record.prediction.success
    shares = [points(row.share_error) for row in _shown(record)]
    overall = [
        percent(success.proportion),
        fixed(success.index, 3),
        fixed(record.prediction.log_loss, 3),
    ]
    return [record.tested_on, record.model, *shares, *overall]
