"""Which of a file's rows are kept, which are left out by a rule, and which are faulty."""

from collections.abc import Mapping

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.cases import CASES_SHOWN, Cases
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.joins.joined_files import JoinedTable
from nnlogit_cli.data.layout.codes import SEVERAL, matched
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.table import Ids
from nnlogit_cli.records import record
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

LONG_LAYOUT_ADVICE = "If each row is one alternative of a case, set layout: long."
_ROWS = "\0rows\0"  # is replaced by a description of the rows; no cell or name has a NUL


class RowFilter:
    """Narrows the mask `kept` over a file's rows. `Layout` extends it, and calls its steps.

    Rows that a rule leaves out are counted in `left_out`. Faulty rows are rejected: their fault is
    added to `problems`, and the other rows are still checked.
    """

    def __init__(
        self, spec: Spec, table: JoinedTable, columns: list[str], problems: list[str]
    ) -> None:
        self.spec = spec
        self.table = table
        self.problems = problems
        self.left_out: dict[str, int] = {}
        self.kept = np.ones(len(table.lines), dtype=bool)
        self.excluded = np.zeros_like(self.kept)  # by data.keep
        # Each row as a case of its own, so that rules can be evaluated and rows described.
        self.rows = Cases(
            source=table.name,
            unit=table.unit,
            columns={name: table.column(name) for name in columns},
            lines=table.lines,
            ids=None,
            joined=table.joined_lines(),
        )

    def _leave_out(self, rule: str, rows: Bools) -> None:
        if count := int((rows & self.kept).sum()):
            self.left_out[rule] = count
            self.kept &= ~rows

    def _reject(self, rows: Bools, problem: str) -> None:
        """Report faulty rows, described at `_ROWS` in `problem`, and go on without them."""
        rows = rows & self.kept
        if rows.any():
            described = problem.replace(_ROWS, self.rows.name(rows))
            self.problems.append(f"{self.table.name}: {described}")
            self.kept &= ~rows

    def _reject_blanks(self, name: str, blank: Bools) -> None:
        self._reject(
            blank,
            f"column {name} is missing in {_ROWS}. Fill it in, or leave those out with "
            f"data.keep: not missing({quoted(name)}).",
        )

    def _reject_unmatched(self, keep: Formula | None) -> str:
        """Reject the rows that a joined file lacks, unless they are an opt-out's or fail `keep`.

        Return a note of how many fail `keep`, to follow that rule's name in the row counts.
        """
        note = ""
        for link, rows in self.table.unmatched():
            rows = rows & self.kept
            if not rows.any():
                continue
            if self.spec.data.alternative:
                rows &= ~self._opt_out_rows(self.spec.data.alternative)
            if keep:
                dropped = rows & (self.rows.evaluate(keep).numbers == 0)
                if dropped.any():
                    note += f", {dropped.sum():,} of them with no row in {link.table.name}"
                    rows &= ~dropped
            indices = np.flatnonzero(rows)
            missing_keys = link.describe_missing(indices, np.zeros_like(indices))
            self._reject(
                rows,
                f"{missing_keys}, in {_ROWS}. Correct the keys or add the rows, or leave those "
                f"out with data.keep: not missing({self.table.example_column(link)}).",
            )
        return note

    def _opt_out_rows(self, column: str) -> Bools:
        alternatives = self.spec.alternatives
        codes = [self.spec.codes_of(name) for name in alternatives if alternatives[name].opt_out]
        return matched(self.table.column(column), codes) >= 0

    def _apply_keep(self, keep: Formula, rule: str) -> None:
        """Leave out the rows that fail `data.keep`, and report those that it cannot decide."""
        truth = self.rows.evaluate(keep).numbers
        undecided = np.isnan(truth) & self.kept
        if undecided.any():
            self.problems += formula_faults(self.rows[undecided], keep)
        self.excluded = self.kept & ((truth == 0) | undecided)
        self._leave_out(rule, self.excluded)

    def _require_rows(self) -> None:
        """Stop if no row is left: with the problems so far, or else with the rules to blame."""
        if self.kept.any():
            return
        refuse(self.problems)
        rules = listing(f"{count:,} by {rule}" for rule, count in self.left_out.items())
        why = f"all rows were left out: {rules}" if self.left_out else "it has only a header"
        raise InputError(f"{self.table.name}: no cases, since {why}. Check the file and rules.")

    def _read_ids(self, role: str, name: str | None) -> Ids | None:
        """Return the ids in a column, if the file has it, and reject the rows that lack one."""
        if name is None or name not in self.table.cells:
            return None
        ids = self.table.ids(name)
        self._reject(
            ids.codes < 0,
            f"the {role} id {name} is missing in {_ROWS}. Fill it in, or remove a row that holds "
            "notes or totals.",
        )
        return ids

    def _read_alternatives(self, name: str) -> Ints:
        """Return the alternative that each row's code stands for, and reject other codes."""
        column = self.table.column(name)
        codes = [self.spec.codes_of(alternative) for alternative in self.spec.alternatives]
        alternatives = matched(column, codes)
        self._reject(alternatives == SEVERAL, f"two alternatives' codes match {name} in {_ROWS}.")
        unknown = (alternatives < 0) & self.kept
        if unknown.any():
            self._reject_blanks(name, unknown & column.missing)
            values = column[unknown].examples(5)
            advice = "Correct the codes, or use data.keep."
            if self.spec.data.layout == "wide" and set(column.distinct()[0].numbers) == {0, 1}:
                advice += f" {LONG_LAYOUT_ADVICE}"
            self._reject(
                unknown,
                f"column {name} has {values} in {_ROWS}, and the alternatives' codes "
                f"are {listing(self.spec.codes)}. {advice}",
            )
        return alternatives

    def _report_duplicates(self, case: Ids, keys: Ints, advice: str) -> Bools:
        """Report the kept rows that share their key with another, and return their mask."""
        ordered = np.sort(keys[self.kept])
        repeated_keys = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated_keys):
            return np.zeros_like(self.kept)
        duplicates = self.kept & np.isin(keys, repeated_keys)
        ids = case.texts.take(np.unique(case.codes[duplicates])).to_pylist()
        self.problems.append(
            f"{self.table.name}: {self.rows.name(duplicates)} are duplicates, in case "
            f"{listing(ids, CASES_SHOWN)}. Remove the extra rows. {advice}"
        )
        return duplicates


@record
class LeftOut:
    """The number of rows that one rule left out."""

    rule: str
    rows: int


@record
class RowCounts:
    """How many of the file's rows were read, kept and left out, and how many cases they make."""

    source: str
    rows_read: int
    rows_kept: int
    left_out: list[LeftOut]
    cases: int

    @classmethod
    def of(cls, source: str, rows: int, left_out: Mapping[str, int], cases: int) -> "RowCounts":
        """Make the record from the rows read and the number that each rule left out."""
        return cls(
            source=source,
            rows_read=rows,
            rows_kept=rows - sum(left_out.values()),
            left_out=[LeftOut(rule=rule, rows=count) for rule, count in left_out.items()],
            cases=cases,
        )
