"""From a file's rows to cases: the rows kept, the alternative of each, and the choice made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Ints, dense_ranks
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.groups import Grouping
from nnlogit_cli.data.joins.joined_files import Joined
from nnlogit_cli.data.layout import case_ids
from nnlogit_cli.data.layout.choice_sets import Axis, arranged_rows, content_key
from nnlogit_cli.data.layout.codes import found_in
from nnlogit_cli.data.layout.row_filter import RowFilter
from nnlogit_cli.expressions.variables import Formula, Formulas, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import Ids

_SEVERAL = "If case ids start again for each person, name both columns, as in case: [person, task]."


@dataclass(frozen=True)
class Arrangement:
    cases: Cases
    choice: Ints  # -1 where it is unknown or faulty
    case: Ints | None
    respondent: Ints | None
    respondent_ids: Ids | None
    left_out: dict[str, int]  # rows, by the rule that left them out
    case_columns: tuple[str, ...]
    axis: Sequence[str]  # the alternatives with a row of their own, and any places
    labels: Grouping | None  # where alternatives stand in places


class Layout(RowFilter):
    """Arranges the rows that it keeps."""

    def __init__(self, axis: Axis, table: Joined, columns: list[str], with_choice: bool) -> None:
        super().__init__(axis.spec, table, columns)
        self.axis, self.with_choice = axis, with_choice
        self.case_columns = self.spec.data.case_columns
        self.sorted_by: list[str] = []

    def arrange(self, formulas: Formulas) -> Arrangement:
        keep, weights = formulas.rules.get("keep"), formulas.weights()
        self.sorted_by = sorted(columns_of(formulas.attributes))
        data, table = self.spec.data, self.table
        self._leave_out("empty", table.blank_rows())
        filled = self.kept.copy()
        unmatched = self._reject_unmatched(keep)
        if keep:
            self._apply(keep, f"data.keep ({keep.expression.text}){unmatched}")
        for formula in weights if data.layout == "wide" else ():
            self._leave_out(f"a {formula.variable} of 0", self.rows.evaluate(formula).numbers == 0)
        case, person = self._case_and_person()
        axis, labels = list(self.spec.alternatives), None
        if data.layout == "long" and case:
            rows, choice, axis, labels = self._long(case, filled, weights)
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
            self.spec.is_unlabelled,
            self.rows.joined,
        )
        if person and (mixed := cases.varies(Column(person.codes[rows].astype(float)))).any():
            self.problems.append(
                f"{table.name}: {data.respondent} differs between the rows of {cases.name(mixed)}. "
                "A case belongs to one respondent: give each case its own id."
            )
        ranks = [ids.ranks[ids.codes[first]] if ids else None for ids in (case, person)]
        return Arrangement(
            cases,
            choice,
            ranks[0],
            ranks[1],
            person,
            self.left_out,
            self.case_columns,
            axis,
            labels,
        )

    def _gather(self, rows: Ints) -> dict[str, Column]:
        """The columns by case. Each is let go as it is done, to keep the peak of memory low."""
        columns = self.rows.columns
        if rows.ndim == 2 or len(rows) < len(self.kept):
            for name in columns:
                columns[name] = columns[name][rows]
                pa.default_memory_pool().release_unused()
        return columns

    def _case_and_person(self) -> tuple[Ids | None, Ids | None]:
        """Task numbers that start again for each respondent name a case together with them."""
        data = self.spec.data
        parts = [ids for name in self.case_columns if (ids := self._ids("case", name))]
        person = self._ids("respondent", data.respondent)
        if not parts or len(parts) < len(self.case_columns):
            return None, person
        case = case_ids.together(parts)
        if person and case_ids.starts_again(case, person, self.kept, data.layout == "long"):
            self.case_columns = (str(data.respondent), *self.case_columns)
            case = case_ids.together([person, case])
        return case, person

    def _wide(self, case: Ids | None) -> tuple[Ints, Ints]:
        choice = np.full(len(self.kept), -1)
        if self.with_choice:
            choice = self._alternatives(str(self.spec.data.choice))
        self._require_rows()
        if case:
            advice = "If each row is one alternative of a case, set layout: long."
            self._report_repeats(case, case.codes, advice)
        rows = np.flatnonzero(self.kept)
        return rows, choice[rows]

    def _long(
        self, case: Ids, filled: Bools, weights: Iterable[Formula]
    ) -> tuple[Ints, Ints, list[str], Grouping | None]:
        name, names = self.spec.data.alternative, list(self.spec.alternatives)
        label = self._alternatives(str(name)) if names else np.zeros(len(self.kept), dtype=int)
        column = self.table.column(name) if name and not names else None
        if name and column:
            self._reject_blanks(name, column.missing)
        chosen = self._chosen_rows(case)
        self._leave_out_weightless(case, weights)
        self._require_rows()
        if column:
            names, label = found_in(column, self.kept, self.axis.known, self.table.name)
        axis, rows = self._rows(case, names, label, [label] if names else self._contents(chosen))
        repeated = np.zeros_like(self.kept)
        if names and (axis != names or np.count_nonzero(rows >= 0) < self.kept.sum()):
            keys = case.codes * np.int64(len(names)) + label
            repeated = self._report_repeats(case, keys, _SEVERAL)
        labels = None
        if names and axis != names:
            index = np.where(rows < 0, 0, label[rows]).astype(np.int32)
            looked_up = self.axis.has_placed_constants(names, label[self.kept], axis)
            labels = Grouping(tuple(names), index, have_constants=looked_up)
        choice = np.full(rows.shape[1], -1)
        if self.with_choice:
            picked = chosen[rows] & (rows >= 0)
            choices = picked.sum(axis=0)
            choice = np.where(choices, picked.argmax(axis=0), -1)
            # A case with a rejected row has been reported already.
            rejected = repeated | (filled & chosen & ~self.kept)
            sound = ~_cases_with(case, rejected)[rows.max(axis=0)]
            if (filled & chosen & (case.codes < 0)).any():
                sound &= choices > 0  # its chosen row may be one of those with no id
            self._report_choices(case, rows, np.where(sound, choices, 1))
        return rows, choice, axis, labels

    def _contents(self, chosen: Bools) -> list[Ints]:
        """Keys to sort unlabelled rows by. What only some commands read just breaks ties."""
        columns = self.rows.columns
        parts = [name for name in columns if name not in self.sorted_by], self.sorted_by
        return [chosen, *(content_key([columns[n] for n in p], len(chosen)) for p in parts if p)]

    def _leave_out_weightless(self, case: Ids, weights: Iterable[Formula]) -> None:
        for formula in weights:
            weighed = self.kept & (self.rows.evaluate(formula).numbers != 0)
            self._leave_out(f"a {formula.variable} of 0", ~_cases_with(case, weighed))
        if (counts := self.spec.data.counts) in self.rows.columns:
            taken = self.kept & (self.rows.columns[counts].numbers != 0)
            self._leave_out("nobody took any row of the case", ~_cases_with(case, taken))

    def _rows(
        self, case: Ids, names: list[str], label: Ints, keys: list[Ints]
    ) -> tuple[list[str], Ints]:
        """The axis, and the file's row in each of its cells (J, N), or -1."""
        kept = np.flatnonzero(self.kept)
        number = dense_ranks(case.codes[kept])
        some = kept if len(kept) < len(self.kept) else slice(None)
        axis = self.axis.rows(names, label[some], number)
        cells = 8 * len(axis) * (number.max() + 1) * (2 * len(self.rows.columns) + 2)
        if cells > limits.memory():
            limits.require_memory(cells, self.table.name, self.axis.remedy(axis, number))
        row_of = {name: j for j, name in enumerate(axis)}
        own = np.array([row_of.get(name, -1) for name in names] or [-1])[label[some]]
        rows = arranged_rows(axis, own, number, [key[some] for key in keys])
        return axis, rows if len(kept) == len(self.kept) else np.append(kept, -1)[rows]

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
                f"{self.rows.name(odd)}. In long data it marks each case's chosen row. If it "
                "tells how many took the row, name it as data.counts, in place of data.choice."
            )
            self.kept &= ~_cases_with(case, odd)
        return flags == 1

    def _report_choices(self, case: Ids, rows: Ints, choices: Ints) -> None:
        for fault, faulty, advice in (
            ("no chosen row", choices == 0, ""),
            ("two or more chosen rows", choices > 1, f" {_SEVERAL}" * self.spec.is_unlabelled),
        ):
            if faulty.any():
                lines = np.where(rows < 0, 0, self.table.lines[rows])
                ids = (case.texts, case.codes[rows.max(axis=0)])
                named = Cases(self.table.name, self.table.unit, {}, lines, ids).name(faulty)
                self.problems.append(
                    f"{self.table.name}: {fault} in {named}. Mark one row of each case in column "
                    f"{self.spec.data.choice}.{advice}"
                )


def _cases_with(case: Ids, rows: Bools) -> Bools:
    """Every row of the cases that these rows belong to."""
    if not rows.any():
        return rows
    marked = np.zeros(len(case.ranks) + 1, dtype=bool)
    marked[case.codes[rows]] = True
    return marked[case.codes]
