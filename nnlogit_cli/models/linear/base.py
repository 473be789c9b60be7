"""The one implementation of a utility that is linear in its parameters: V = X theta."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design, Layout
from nnlogit_cli.models.protocols.utility import ColumnRanges, Forward, Inputs, Utility


class ColumnValues(NamedTuple):
    """What goes into `columns[rows, column]` of a design matrix."""

    rows: Any  # an alternative, a slice of them, or an array
    column: Any  # one column, or an array with one for each of `rows`
    values: Any  # broadcasts to (rows, n). A constant's is one number


@dataclass(frozen=True)
class CentredData(ChoiceData):
    """Data on which one utility's columns have their centres subtracted, during estimation.

    Any sample or block of the cases keeps the centres. The variables themselves are unchanged.
    """

    utility: Utility = field(kw_only=True)
    # (K + 1, G), as in `ColumnRanges`. The last row is 0, for the cells that have no parameter.
    centres: Floats = field(kw_only=True)

    @classmethod
    def of(cls, data: ChoiceData, utility: Utility, centres: Floats) -> "CentredData":
        """`centres` has the shape (K, G) of the utility's `column_ranges`."""
        arrays = {entry.name: getattr(data, entry.name) for entry in fields(data)}
        padded = np.vstack([centres, np.zeros_like(centres[:1])])
        return cls(**arrays, utility=utility, centres=padded)


class LinearInParameters(Utility):
    """A weighted sum of columns that no parameter changes.

    A subclass gives `layout` and `column_values`. It then has the forward pass, exact derivatives,
    and the centring of variables that lie far from 0. Its first input is the columns (J, D, n).
    """

    reads_rivals: ClassVar[bool] = False
    is_linear_in_parameters: ClassVar[bool] = True
    fills_every_cell: ClassVar[bool] = False  # if so, the columns need not be cleared first

    if TYPE_CHECKING:  # a subclass may inherit it from another base

        @property
        def layout(self) -> Layout: ...

    @abstractmethod
    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        """Yield what the coefficients multiply. Cells that are left out are 0.

        Any arithmetic on the variables may be done in `dtype`.
        """

    @property
    def width(self) -> int:
        slots = self.layout.slots
        return max(slots.size, len(slots))

    def batch_width(self, thetas: int) -> int:
        """The columns serve every theta, so each adds only its V."""
        return min(super().batch_width(thetas), self.width + thetas * len(self.layout.slots))

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        # Centres are subtracted in double precision, before the digits are lost.
        working_dtype = dtype if self._centres(data) is None else float
        return (self.columns(self.column_values(data, working_dtype), data, dtype),)

    def columns(self, parts: Iterable[ColumnValues], data: ChoiceData, dtype: Any) -> Floats:
        """Assemble the design matrix's columns (J, D, n), less any centres that the data carry."""
        allocate = np.empty if self.fills_every_cell else np.zeros
        columns = allocate((*self.layout.slots.shape, len(data)), dtype)
        if (centres := self._centres(data)) is not None:
            parts = self._less_centres(parts, centres, data)
        for rows, column, values in parts:
            columns[rows, column] = values
        return columns

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        return self.layout.design(inputs[0])

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        return self.jacobian(theta, inputs).forward(theta)

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> float:
        return 0.0

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        self.layout.design(inputs[0]).subtract_chosen(choice)
        return inputs

    def column_ranges(self, data: ChoiceData) -> ColumnRanges:
        slots = self.layout.slots
        parts = list(self.column_values(data, float))
        is_filled = np.zeros(slots.shape, dtype=bool)
        is_one = np.zeros(slots.shape, dtype=bool)
        for rows, column, values in parts:
            is_filled[rows, column] = True
            is_one[rows, column] = np.ndim(values) == 0 and values == 1

        def by_parameter(cells: Any, elsewhere: float) -> Any:
            """Rearrange (J, D) as (P, J)."""
            table = np.full((self.size + 1, len(slots)), elsewhere)
            table[slots, np.arange(len(slots))[:, None]] = cells
            return table[:-1]

        columns = self.columns(parts, data, float)
        is_seen = is_filled[..., None] & data.available[:, None]
        is_present = by_parameter(is_filled, False)
        constants = np.flatnonzero((by_parameter(is_one, False) == is_present).all(axis=1))
        return ColumnRanges(
            utility=self,
            positions=np.arange(self.size),
            is_present=is_present,
            low=by_parameter(np.where(is_seen, columns, np.inf).min(axis=-1), np.inf),
            high=by_parameter(np.where(is_seen, columns, -np.inf).max(axis=-1), -np.inf),
            constants={p: np.flatnonzero(is_present[p]) for p in constants.tolist()},
        )

    def alternative_index(self, data: ChoiceData) -> Ints:
        """Return each cell's alternative, as `column_ranges` numbers them: (J, n or 1)."""
        return np.arange(len(data.alternatives))[:, None]

    def _centres(self, data: ChoiceData) -> Floats | None:
        if isinstance(data, CentredData) and data.utility == self:
            return data.centres
        return None

    def _less_centres(
        self, parts: Iterable[ColumnValues], centres: Floats, data: ChoiceData
    ) -> Iterator[ColumnValues]:
        alternatives = self.alternative_index(data)
        for rows, column, values in parts:
            positions = self.layout.slots[rows, column]
            if centres[positions].any():
                values = values - centres[positions[..., None], alternatives[rows]]
            yield ColumnValues(rows, column, values)
