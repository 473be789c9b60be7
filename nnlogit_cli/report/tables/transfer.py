"""The tables of `transfer`: Hensher & Ton's Tables 9 to 11, with the numbers."""

from collections.abc import Iterator

from nnlogit_cli.analysis.fit_statistics import SuccessRow
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.report.number_formats import fixed_point, percent, percentage_points
from nnlogit_cli.report.table import Table
from nnlogit_cli.report.tables.models import success_table
from nnlogit_cli.study.commands.transfer import Transfer, TransferResult
from nnlogit_cli.study.splits import SELF

_NOTE = (
    "Under each alternative: predicted less observed share, in points. Correct and index: the "
    "weighted percent correct and success index. Loss: the log-loss. self: the training cases. For "
    "a full table: --cell TRAINED TESTED."
)


def tables(result: TransferResult) -> Iterator[Table]:
    """Yield a summary for each training segment, or with --cell each model's success table."""
    if result.cell:
        trained_on, tested_on = result.cell
        for transfer in result.transfers:
            title = (
                f"{transfer.model}, trained on {trained_on}: prediction success on {tested_on} "
                f"({transfer.prediction.n:,} cases)"
            )
            yield success_table(title, transfer.prediction.success)
        return
    alternatives = _alternatives_shown(result.transfers[0]) if result.transfers else []
    header = ["tested on", "model", *(row.name for row in alternatives), "correct", "index", "loss"]
    order = [SELF, *result.segments]
    for segment in result.segments:
        transfers = [transfer for transfer in result.transfers if transfer.trained_on == segment]
        transfers.sort(key=lambda transfer: order.index(transfer.tested_on))
        rows = [_summary_row(transfer) for transfer in transfers]
        notes = [_NOTE] if segment == result.segments[-1] else []
        yield Table("transfers", f"Trained on {segment}", header, rows, notes, keys=2)


def _alternatives_shown(transfer: Transfer) -> list[SuccessRow]:
    """Return the alternatives that get a column each: all, unless they are many or unlabelled."""
    success = transfer.prediction.success
    return (
        list(success.alternatives)
        if success.cells and len(success.cells) <= MANY_ALTERNATIVES
        else []
    )


def _summary_row(transfer: Transfer) -> list[str]:
    success = transfer.prediction.success
    return [
        transfer.tested_on,
        transfer.model,
        *(percentage_points(row.share_error) for row in _alternatives_shown(transfer)),
        percent(success.proportion),
        fixed_point(success.index, 3),
        fixed_point(transfer.prediction.log_loss, 3),
    ]
