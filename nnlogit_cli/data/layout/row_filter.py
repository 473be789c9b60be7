"""Which of a file's rows are kept, which are left out by a rule, and which are faulty."""

from collections.abc import Mapping

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.joins.joined_files import Joined
from nnlogit_cli.data.layout.codes import SEVERAL, matched
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.table import Ids
from nnlogit_cli.records import record
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

_PLACE = "\0rows\0"


class RowFilter:
    """Faults in some rows go to `problems`, and the rest is still checked."""

    def __init__(self, spec: Spec, table: Joined, columns: list[str]) -> None:
        self.spec, self.table = spec, table
        self.problems: list[str] = []
        self.left_out: dict[str, int] = {}
        self.kept = np.ones(len(table.lines), dtype=bool)
        self.excluded = np.zeros_like(self.kept)  # by data.keep
        named = {name: table.column(name) for name in columns}
        self.rows = Cases(
            table.name, table.unit, named, table.lines, None, joined=table.joined_lines()
        )

    def _leave_out(self, rule: str, rows: Bools) -> None:
        if count := int((rows & self.kept).sum()):
            self.left_out[rule] = count
            self.kept &= ~rows

    def _reject(self, rows: Bools, problem: str) -> None:
        """Report faulty rows, at `_PLACE` in `problem`, and go on without them."""
        if (rows := rows & self.kept).any():
            self.problems.append(
                f"{self.table.name}: {problem.replace(_PLACE, self.rows.name(rows))}"
            )
            self.kept &= ~rows

    def _reject_unmatched(self, keep: Formula | None) -> str:
        """The rows that a joined file lacks, unless they are an opt-out's or `keep` leaves them
        out. Of those last, it gives words for the ledger."""
        words, data, names = "", self.spec.data, self.spec.alternatives
        for link, rows in self.table.unmatched():
            if not (rows := rows & self.kept).any():
                continue
            if data.alternative:
                codes = [self.spec.codes_of(name) for name in names if names[name].opt_out]
                rows &= matched(self.table.column(data.alternative), codes) < 0
            if keep and (dropped := rows & (self.rows.evaluate(keep).numbers == 0)).any():
                words += f", {dropped.sum():,} of them with no row in {link.table.name}"
                rows &= ~dropped
            found, own = np.flatnonzero(rows), self.table.column_from(link)
            self._reject(
                rows,
                f"{link.lacks(found, 0 * found)}, in {_PLACE}. Correct the keys or add the rows, "
                f"or leave those out with data.keep: not missing({own}).",
            )
        return words

    def _apply(self, keep: Formula, rule: str) -> None:
        truth = self.rows.evaluate(keep).numbers
        if (undecided := np.isnan(truth) & self.kept).any():
            self.problems += formula_faults(self.rows[undecided], keep)
        self.excluded = self.kept & ((truth == 0) | undecided)
        self._leave_out(rule, self.excluded)

    def _require_rows(self) -> None:
        if not self.kept.any():
            refuse(self.problems)
            rules = listing(f"{count:,} by {rule}" for rule, count in self.left_out.items())
            why = f"all rows were left out: {rules}" if self.left_out else "it has only a header"
            raise InputError(f"{self.table.name}: no cases, since {why}. Check the file and rules.")

    def _ids(self, key: str, name: str | None) -> Ids | None:
        if name is None or name not in self.table.cells:
            return None
        ids = self.table.ids(name)
        self._reject(
            ids.codes < 0,
            f"the {key} id {name} is missing in {_PLACE}. Fill it in, or remove a row that holds "
            "notes or totals.",
        )
        return ids

    def _reject_blanks(self, name: str, blank: Bools) -> None:
        self._reject(
            blank,
            f"column {name} is missing in {_PLACE}. Fill it in, or leave those out with "
            f"data.keep: not missing({quoted(name)}).",
        )

    def _alternatives(self, name: str) -> Ints:
        """The alternative that each row's code stands for."""
        column = self.table.column(name)
        found = matched(column, [*map(self.spec.codes_of, self.spec.alternatives)])
        self._reject(found == SEVERAL, f"two alternatives' codes match {name} in {_PLACE}.")
        if (unknown := (found < 0) & self.kept).any():
            self._reject_blanks(name, unknown & column.missing)
            values = column[unknown].examples(5)
            advice = "Correct the codes, or use data.keep."
            if self.spec.data.layout == "wide" and set(column.distinct()[0].numbers) == {0, 1}:
                advice += " If each row is one alternative of a case, set layout: long."
            self._reject(
                unknown,
                f"column {name} has {values} in {_PLACE}, and the alternatives' codes "
                f"are {listing(self.spec.codes)}. {advice}",
            )
        return found

    def _report_repeats(self, case: Ids, keys: Ints, advice: str) -> Bools:
        repeated = np.zeros_like(self.kept)
        ordered = np.sort(keys[self.kept])
        if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
            repeated = self.kept & np.isin(keys, twice)
            ids = listing(case.texts.take(np.unique(case.codes[repeated])).to_pylist(), 6)
            self.problems.append(
                f"{self.table.name}: {self.rows.name(repeated)} are duplicates, in case {ids}. "
                f"Remove the extra rows. {advice}"
            )
        return repeated


@record
class LeftOut:
    rule: str
    rows: int


@record
class RowCounts:
    source: str
    rows_read: int
    rows_kept: int
    left_out: list[LeftOut]
    cases: int

    @classmethod
    def of(cls, source: str, rows: int, left_out: Mapping[str, int], cases: int) -> "RowCounts":
        return cls(
            source=source,
            rows_read=rows,
            rows_kept=rows - sum(left_out.values()),
            left_out=[LeftOut(rule=rule, rows=count) for rule, count in left_out.items()],
            cases=cases,
        )
