"""From a file's rows to cases: the rows kept, the alternative of each, and the choice made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.groups import Grouping
from nnlogit_cli.data.joins.joined_files import JoinedTable
from nnlogit_cli.data.layout import case_ids
from nnlogit_cli.data.layout.choice_sets import AlternativeAxis, arrange_rows, content_key
from nnlogit_cli.data.layout.codes import find_alternatives
from nnlogit_cli.data.layout.row_filter import LONG_LAYOUT_ADVICE, RowFilter
from nnlogit_cli.expressions.variables import Formula, Formulas, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.table import Ids
from nnlogit_cli.spec.settings import OPT_OUT

_OTHER_ROWS = "others"  # what results call the unlabelled rows beside an opt-out
_TWO_COLUMNS_ADVICE = (
    "If case ids start again for each person, name both columns, as in case: [person, task]."
)


@dataclass(frozen=True)
class Arrangement:
    """A file's kept rows as N cases, before any variable is worked out."""

    cases: Cases
    choice: Ints  # (N,); -1 where it is unknown or faulty
    case: Ints | None  # (N,): the rank of the case's id in sorted order
    respondent: Ints | None  # (N,): the rank of its respondent's id
    respondent_ids: Ids | None
    market: Ints | None  # (N,): the rank of its market's id
    left_out: dict[str, int]  # the number of rows that each rule left out
    case_columns: tuple[str, ...]  # those that name a case, which may be more than the spec's
    axis: Sequence[str]  # the alternatives with a row of their own, and any slots
    labels: Grouping | None  # the alternative in each cell, where some are in slots


@dataclass(frozen=True)
class _Grid:
    """Where the kept rows go, with the fields of `Arrangement` that depend on the layout."""

    rows: Ints  # the file's row in each cell, or -1: (N,) for wide data, and (J, N) for long
    choice: Ints
    axis: list[str]
    labels: Grouping | None = None


class Layout(RowFilter):
    """Filters the rows of wide or long data, and arranges those that it keeps into cases."""

    def __init__(
        self,
        axis: AlternativeAxis,
        table: JoinedTable,
        columns: list[str],
        with_choice: bool,
        problems: list[str],
    ) -> None:
        super().__init__(axis.spec, table, columns, problems)
        self.axis = axis
        self.with_choice = with_choice
        self.case_columns = self.spec.data.case_columns

    def arrange(self, formulas: Formulas) -> Arrangement:
        """Return the cases, and add any faults to `problems`. It can be called only once."""
        self._leave_out("empty", self.table.blank_rows())
        nonempty = self.kept.copy()
        self._apply_rules(formulas)
        case, respondent = self._read_case_and_respondent()
        market = self._read_combined_ids("market", self.spec.data.market_columns)
        if self.spec.data.layout == "long" and case:
            grid = self._arrange_long(case, nonempty, formulas)
        else:
            grid = self._arrange_wide(case)
        rows = grid.rows
        one_row_each = rows.max(axis=0) if rows.ndim == 2 else rows
        cases = Cases(
            source=self.table.name,
            unit=self.table.unit,
            lines=self._lines(rows),
            columns=self._gather_columns(rows),
            ids=(case.texts, case.codes[one_row_each]) if case else None,
            header_line=int(self.table.lines[0]) - 1,
            is_sorted=self.spec.is_unlabelled,
            joined=self.rows.joined,
        )
        if respondent:
            column = str(self.spec.data.respondent)
            self._check_one_each("respondent", column, cases, respondent.codes[rows])
        if market:
            columns = " or ".join(self.spec.data.market_columns)
            self._check_one_each("market", columns, cases, market.codes[rows])
        return Arrangement(
            cases=cases,
            choice=grid.choice,
            case=_id_ranks(case, one_row_each),
            respondent=_id_ranks(respondent, one_row_each),
            respondent_ids=respondent,
            market=_id_ranks(market, one_row_each),
            left_out=self.left_out,
            case_columns=self.case_columns,
            axis=grid.axis,
            labels=grid.labels,
        )

    def _apply_rules(self, formulas: Formulas) -> None:
        """Apply what judges each row by itself: the joins, `data.keep`, and wide data's weights."""
        keep = formulas.rules.get("keep")
        unmatched_note = self._reject_unmatched(keep)
        if keep:
            self._apply_keep(keep, f"data.keep ({keep.expression.text}){unmatched_note}")
        if self.spec.data.layout == "wide":
            for formula in formulas.weights():
                is_zero = self.rows.evaluate(formula).numbers == 0
                self._leave_out(f"a {formula.variable} of 0", is_zero)

    def _read_case_and_respondent(self) -> tuple[Ids | None, Ids | None]:
        """Read both ids. Task numbers that restart for each respondent are combined with theirs."""
        data = self.spec.data
        case = self._read_combined_ids("case", self.case_columns)
        respondent = self._read_ids("respondent", data.respondent)
        if not case:
            return None, respondent
        is_long = data.layout == "long"
        if respondent and case_ids.restart_for_each_respondent(
            case, respondent, self.kept, is_long
        ):
            self.case_columns = (str(data.respondent), *self.case_columns)
            case = case_ids.combine([respondent, case])
        return case, respondent

    def _read_combined_ids(self, role: str, names: Sequence[str]) -> Ids | None:
        """Return the ids that these columns make together, if the file has them all."""
        columns = [self._read_ids(role, name) for name in names]
        parts = [ids for ids in columns if ids]
        return case_ids.combine(parts) if parts and len(parts) == len(columns) else None

    def _lines(self, rows: Ints) -> Ints:
        """Return the line of the file for each cell, and 0 for an empty one."""
        lines = self.table.lines[rows]
        lines[rows < 0] = 0
        return lines

    def _gather_columns(self, rows: Ints) -> dict[str, Column]:
        """Arrange the columns by case. Each replaces its original, to keep peak memory low."""
        columns = self.rows.columns
        if rows.ndim == 2 or len(rows) < len(self.kept):
            for name in columns:
                columns[name] = columns[name][rows]
                pa.default_memory_pool().release_unused()
        return columns

    def _check_one_each(self, role: str, column: str, cases: Cases, codes: Ints) -> None:
        """Report the cases whose rows name several respondents, or several markets."""
        has_several = cases.varies(Column(codes.astype(float)))
        if has_several.any():
            self.problems.append(
                f"{self.table.name}: {column} differs between the rows of "
                f"{cases.name(has_several)}. A case belongs to one {role}: give each case its "
                "own id."
            )

    def _arrange_wide(self, case: Ids | None) -> _Grid:
        choice = np.full(len(self.kept), -1)
        if self.with_choice:
            choice = self._read_alternatives(str(self.spec.data.choice))
        self._require_rows()
        if case:
            self._report_duplicates(case, case.codes, LONG_LAYOUT_ADVICE)
        rows = np.flatnonzero(self.kept)
        return _Grid(rows, choice[rows], list(self.spec.alternatives))

    def _arrange_long(self, case: Ids, nonempty: Bools, formulas: Formulas) -> _Grid:
        """Arrange long data, whose alternatives are listed, found in a column, or unlabelled."""
        column_name = self.spec.data.alternative
        names = list(self.spec.alternatives)
        label = np.zeros(len(self.kept), dtype=int)  # each row's index into `names`
        unlisted = None  # the column to find the names in, once it is known which rows are kept
        if names:
            label = self._read_alternatives(str(column_name))
        elif column_name:
            unlisted = self.table.column(column_name)
            self._reject_blanks(column_name, unlisted.missing)
        elif opt_out := formulas.rules.get("opt_out"):
            names, label = [_OTHER_ROWS, OPT_OUT], self._read_opt_outs(opt_out)
        chosen = self._read_chosen_rows(case)
        self._leave_out_weightless_cases(case, formulas.weights())
        self._require_rows()
        if unlisted:
            known = self.axis.known_alternatives
            names, label = find_alternatives(unlisted, self.kept, known, self.table.name)

        sort_keys = [label] if column_name else self._content_keys(chosen, formulas)
        axis, rows = self._assign_cells(case, names, label, sort_keys)
        has_slots = bool(names) and axis != names
        duplicates = np.zeros_like(self.kept)
        # Without slots, duplicates overwrite one another, so they show as too few filled cells.
        if has_slots or (names and np.count_nonzero(rows >= 0) < self.kept.sum()):
            pairs = case.codes * np.int64(len(names)) + label
            if not column_name:  # only the opt-out can be there twice
                pairs = np.where(label, pairs, -1 - np.arange(len(label)))
            duplicates = self._report_duplicates(case, pairs, _TWO_COLUMNS_ADVICE)
        labels = None
        if has_slots:
            index = np.where(rows < 0, 0, label[rows]).astype(np.int32)
            have_constants = self.axis.slots_have_constants(names, label[self.kept], axis)
            labels = Grouping(tuple(names), index, have_constants)

        choice = np.full(rows.shape[1], -1)
        if self.with_choice:
            choice = self._find_choices(case, rows, chosen, nonempty, duplicates)
        return _Grid(rows, choice, axis, labels)

    def _read_opt_outs(self, rule: Formula) -> Ints:
        """Return 1 for each row that `data.opt_out` marks, and 0 for the others."""
        truth = self.rows.evaluate(rule).numbers
        undecided = np.isnan(truth) & self.kept
        if undecided.any():
            self.problems += formula_faults(self.rows[undecided], rule)
        if (self.kept & ~undecided & (truth != 0) & (truth != 1)).any():
            self.problems.append(
                f"{rule.where}: the rule must be true or false. Write a comparison, such as "
                "concept == 4, or missing(price)."
            )
        return (truth == 1).astype(int)

    def _read_chosen_rows(self, case: Ids) -> Bools:
        """Return the rows marked as chosen. Drop cases with a bad mark or an excluded choice."""
        if not self.with_choice:
            return np.zeros_like(self.kept)
        name = str(self.spec.data.choice)
        flags = self.table.column(name).numbers
        lost = _whole_cases(case, self.excluded & (flags == 1))
        self._leave_out("data.keep removed the case's chosen row", lost)
        invalid = self.kept & (flags != 0) & (flags != 1)
        if invalid.any():
            self.problems.append(
                f"{self.table.name}: column {name} is not 1 or 0 (true or false, yes or no) in "
                f"{self.rows.name(invalid)}. In long data it marks each case's chosen row. If it "
                "tells how many took the row, name it as data.counts, in place of data.choice."
            )
            self.kept &= ~_whole_cases(case, invalid)
        return flags == 1

    def _leave_out_weightless_cases(self, case: Ids, weights: list[Formula]) -> None:
        """Leave out the cases whose weight, count or `data.counts` is 0 in every row."""
        for formula in weights:
            has_weight = self.kept & (self.rows.evaluate(formula).numbers != 0)
            self._leave_out(f"a {formula.variable} of 0", ~_whole_cases(case, has_weight))
        counts = self.spec.data.counts
        if counts in self.rows.columns:
            is_taken = self.kept & (self.rows.columns[counts].numbers != 0)
            self._leave_out("nobody took any row of the case", ~_whole_cases(case, is_taken))

    def _content_keys(self, chosen: Bools, formulas: Formulas) -> list[Floats]:
        """Return keys to sort unlabelled rows by, of which the last counts most.

        The attributes' columns decide. The others, which only some commands read, break ties.
        """
        columns = self.rows.columns
        attribute_columns = sorted(columns_of(formulas.attributes))
        other_columns = [name for name in columns if name not in attribute_columns]
        keys = [chosen]
        for names in (other_columns, attribute_columns):
            if names:
                keys.append(content_key([columns[name] for name in names], len(chosen)))
        return keys

    def _assign_cells(
        self, case: Ids, names: list[str], label: Ints, sort_keys: list[Floats]
    ) -> tuple[list[str], Ints]:
        """Return the axis, and the file's row in each of its cells (J, N), or -1."""
        kept = np.flatnonzero(self.kept)
        keeps_all = len(kept) == len(self.kept)
        selection = slice(None) if keeps_all else kept  # a slice copies nothing
        case_number = dense_ranks(case.codes[kept])
        axis = self.axis.row_names(names, label[selection], case_number)
        self._require_memory(axis, case_number)
        row_of = {name: j for j, name in enumerate(axis)}
        axis_row = np.array([row_of.get(name, -1) for name in names] or [-1])[label[selection]]
        rows = arrange_rows(axis, axis_row, case_number, [key[selection] for key in sort_keys])
        if not keeps_all:
            rows = np.append(kept, -1)[rows]  # from an index among the kept rows to one in the file
        return axis, rows

    def _require_memory(self, axis: list[str], case_number: Ints) -> None:
        array_count = 2 * len(self.rows.columns) + 2  # two for each column, the rows and the lines
        needed = 8 * len(axis) * (case_number.max() + 1) * array_count
        if needed > limits.memory():  # the remedy takes time to work out
            remedy = self.axis.memory_remedy(axis, case_number)
            limits.require_memory(needed, self.table.name, remedy)

    def _find_choices(
        self, case: Ids, rows: Ints, chosen: Bools, nonempty: Bools, duplicates: Bools
    ) -> Ints:
        """Return each case's chosen row of the axis (N,), and report those with none or several."""
        is_chosen = chosen[rows] & (rows >= 0)
        chosen_count = is_chosen.sum(axis=0)
        # A case with a duplicate, or whose chosen row was rejected, has been reported already.
        rejected = duplicates | (nonempty & chosen & ~self.kept)
        unreported = ~_whole_cases(case, rejected)[rows.max(axis=0)]
        if (nonempty & chosen & (case.codes < 0)).any():
            unreported &= chosen_count > 0  # its chosen row may be one of those with no id
        advice = f" {_TWO_COLUMNS_ADVICE}" if self.spec.is_unlabelled else ""
        self._report_choices(case, rows, unreported & (chosen_count == 0), "no chosen row")
        self._report_choices(
            case, rows, unreported & (chosen_count > 1), "two or more chosen rows", advice
        )
        return np.where(chosen_count, is_chosen.argmax(axis=0), -1)

    def _report_choices(
        self, case: Ids, rows: Ints, faulty: Bools, fault: str, advice: str = ""
    ) -> None:
        if not faulty.any():
            return
        ids = (case.texts, case.codes[rows.max(axis=0)])
        cases = Cases(self.table.name, self.table.unit, {}, self._lines(rows), ids)
        self.problems.append(
            f"{self.table.name}: {fault} in {cases.name(faulty)}. Mark one row of each case in "
            f"column {self.spec.data.choice}.{advice}"
        )


def _id_ranks(ids: Ids | None, rows: Ints) -> Ints | None:
    """Return the rank, in sorted order, of the id in each of these rows."""
    return ids.ranks[ids.codes[rows]] if ids else None


def _whole_cases(case: Ids, rows: Bools) -> Bools:
    """Widen a mask of rows to every row of the cases that they belong to."""
    if not rows.any():
        return rows
    is_marked = np.zeros(len(case.ranks) + 1, dtype=bool)  # the last is for rows with no id
    is_marked[case.codes[rows]] = True
    return is_marked[case.codes]
