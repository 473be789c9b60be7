"""From a file's rows to cases: the rows kept, the alternative of each, and the choice made."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints, dense_ranks
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.faults import formula_faults
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.formulas import Formula
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import Ids, Table
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

_PLACE = "\0rows\0"


@dataclass(frozen=True)
class Arrangement:
    cases: Cases
    choice: Ints  # -1 where it is unknown or faulty
    case: Ints | None
    respondent: Ints | None
    respondent_ids: Ids | None
    left_out: dict[str, int]  # rows, by the rule that left them out


class Layout:
    """Arranges one table. Faults in some cases go to `problems`, and the rest is still checked."""

    def __init__(self, spec: Spec, table: Table, columns: list[str], with_choice: bool) -> None:
        self.spec, self.table, self.with_choice = spec, table, with_choice
        self.problems: list[str] = []
        self.left_out: dict[str, int] = {}
        self.kept = np.ones(len(table.lines), dtype=bool)
        self.excluded = np.zeros_like(self.kept)  # by data.keep
        named = {name: table.column(name) for name in columns}
        self.rows = Cases(table.name, table.unit, named, table.lines, None)

    def arrange(self, keep: Formula | None, weights: Iterable[Formula]) -> Arrangement:
        data, table = self.spec.data, self.table
        self._leave_out("empty", table.blank_rows())
        filled = self.kept.copy()
        if keep:
            self._apply(keep, f"data.keep ({keep.expression.text})")
        for formula in weights if data.layout == "wide" else ():
            self._leave_out(f"a {formula.variable} of 0", self.rows.evaluate(formula).numbers == 0)
        case, person = (self._ids(key) for key in ("case", "respondent"))
        if data.layout == "long" and case:
            rows, choice = self._long(case, filled, weights)
        else:
            rows, choice = self._wide(case)
        first = rows.max(axis=0) if rows.ndim == 2 else rows
        lines = table.lines[rows]
        lines[rows < 0] = 0
        cases = Cases(
            table.name,
            table.unit,
            self._gather(rows),
            lines,
            (case.texts, case.codes[first]) if case else None,
            int(table.lines[0]) - 1,
        )
        if person and (mixed := cases.varies(Column(person.codes[rows].astype(float)))).any():
            self.problems.append(
                f"{table.name}: {data.respondent} differs between the rows of {cases.name(mixed)}. "
                "A case belongs to one respondent: give each case its own id."
            )
        ranks = [ids.ranks[ids.codes[first]] if ids else None for ids in (case, person)]
        return Arrangement(cases, choice, ranks[0], ranks[1], person, self.left_out)

    def _gather(self, rows: Ints) -> dict[str, Column]:
        """The columns by case. Each is let go as it is done, to keep the peak of memory low."""
        columns = self.rows.columns
        if rows.ndim == 2 or len(rows) < len(self.kept):
            for name in columns:
                columns[name] = columns[name][rows]
                pa.default_memory_pool().release_unused()
        return columns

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

    def _ids(self, key: str) -> Ids | None:
        name = getattr(self.spec.data, key)
        if name not in self.table.cells:
            return None
        ids = self.table.ids(name)
        self._reject(
            ids.codes < 0,
            f"the {key} id {name} is missing in {_PLACE}. Fill it in, or remove a row that holds "
            "notes or totals.",
        )
        return ids

    def _alternatives(self, name: str) -> Ints:
        """The alternative that each row's code stands for."""
        column = self.table.column(name)
        distinct, rows = column.distinct()
        codes = map(self.spec.codes_of, self.spec.alternatives)
        holds = np.array([np.any([distinct.holds(code) for code in own], axis=0) for own in codes])
        matches = holds.sum(axis=0)
        if matches.max(initial=0) > 1:
            self._reject((matches > 1)[rows], f"two alternatives' codes match {name} in {_PLACE}.")
        found = np.where(matches, holds.argmax(axis=0), -1)[rows]
        if (unknown := (found < 0) & self.kept).any():
            self._reject(
                unknown & column.missing,
                f"column {name} is missing in {_PLACE}. Fill it in, or leave those out with "
                f"data.keep: not missing({quoted(name)}).",
            )
            values = [value[:40] for value in column[unknown].levels()]
            advice = "Correct the codes, or use data.keep."
            if self.spec.data.layout == "wide" and set(distinct.numbers) == {0, 1}:
                advice += " If each row is one alternative of a case, set layout: long."
            self._reject(
                unknown,
                f"column {name} has {listing(values, 5)} in {_PLACE}, and the alternatives' codes "
                f"are {listing(self.spec.codes)}. {advice}",
            )
        return found

    def _wide(self, case: Ids | None) -> tuple[Ints, Ints]:
        choice = np.full(len(self.kept), -1)
        if self.with_choice:
            choice = self._alternatives(str(self.spec.data.choice))
        self._require_rows()
        if case:
            self._report_repeats(
                case, case.codes, "If each row is one alternative of a case, set layout: long."
            )
        rows = np.flatnonzero(self.kept)
        return rows, choice[rows]

    def _long(self, case: Ids, filled: Bools, weights: Iterable[Formula]) -> tuple[Ints, Ints]:
        alternative = self._alternatives(str(self.spec.data.alternative))
        count = len(self.spec.alternatives)
        chosen = self._chosen_rows(case)
        for formula in weights:
            weighed = self.kept & (self.rows.evaluate(formula).numbers != 0)
            self._leave_out(f"a {formula.variable} of 0", ~_cases_with(case, weighed))
        self._require_rows()
        kept = np.flatnonzero(self.kept)
        number = dense_ranks(case.codes[kept])
        cells = 8 * count * (number.max() + 1) * (2 * len(self.rows.columns) + 2)
        limits.require_memory(cells, self.table.name, "Use fewer cases or alternatives.")
        rows = np.full((count, number.max() + 1), -1)
        rows[alternative[kept], number] = kept
        repeated = np.zeros_like(self.kept)
        if np.count_nonzero(rows >= 0) < len(kept):
            advice = "If case ids start again for each person, make a column of unique ids."
            repeated = self._report_repeats(case, case.codes * count + alternative, advice)
        choice = np.full(rows.shape[1], -1)
        if self.with_choice:
            picked = chosen[kept]
            choice[number[picked]] = alternative[kept][picked]
            choices = np.bincount(number[picked], minlength=len(choice))
            # A case with a rejected row has been reported already.
            rejected = repeated | (filled & chosen & ~self.kept)
            sound = ~_cases_with(case, rejected)[rows.max(axis=0)]
            if (filled & chosen & (case.codes < 0)).any():
                sound &= choices > 0  # its chosen row may be one of those with no id
            self._report_choices(case, rows, np.where(sound, choices, 1))
        return rows, choice

    def _chosen_rows(self, case: Ids) -> Bools:
        if not self.with_choice:
            return np.zeros_like(self.kept)
        name = str(self.spec.data.choice)
        flags = self.table.column(name).numbers
        lost = _cases_with(case, self.excluded & (flags == 1))
        self._leave_out("data.keep removed the case's chosen row", lost)
        if (odd := self.kept & (flags != 0) & (flags != 1)).any():
            self.problems.append(
                f"{self.table.name}: column {name} is not 1 or 0 (true or false, yes or no) in "
                f"{self.rows.name(odd)}. In long data it marks each case's chosen row."
            )
            self.kept &= ~_cases_with(case, odd)
        return flags == 1

    def _report_repeats(self, case: Ids, keys: Ints, advice: str) -> Bools:
        repeated = np.zeros_like(self.kept)
        kept = keys[self.kept]
        if (times := np.bincount(kept)).max() > 1:
            repeated[self.kept] = times[kept] > 1
            ids = listing(case.texts.take(np.unique(case.codes[repeated])).to_pylist(), 6)
            self.problems.append(
                f"{self.table.name}: {self.rows.name(repeated)} are duplicates, in case {ids}. "
                f"Remove the extra rows. {advice}"
            )
        return repeated

    def _report_choices(self, case: Ids, rows: Ints, choices: Ints) -> None:
        for fault, faulty in (
            ("no chosen row", choices == 0),
            ("two or more chosen rows", choices > 1),
        ):
            if faulty.any():
                lines = np.where(rows < 0, 0, self.table.lines[rows])
                ids = (case.texts, case.codes[rows.max(axis=0)])
                named = Cases(self.table.name, self.table.unit, {}, lines, ids).name(faulty)
                self.problems.append(
                    f"{self.table.name}: {fault} in {named}. Mark one row of each case in column "
                    f"{self.spec.data.choice}."
                )


def _cases_with(case: Ids, rows: Bools) -> Bools:
    """Every row of the cases that these rows belong to."""
    if not rows.any():
        return rows
    marked = np.zeros(len(case.ranks) + 1, dtype=bool)
    marked[case.codes[rows]] = True
    return marked[case.codes]
