"""The design matrix: the derivatives of V in the parameters, stored without its zeros."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, inner

_SYMMETRIC_PRODUCT_FROM = 24  # columns. With fewer, symmetry saves less than the square roots cost
_SKIP_ZEROS_FROM = 100  # columns. With fewer, looking for columns of zeros costs more than it saves


@dataclass(frozen=True)
class Design:
    """X[p, j, n] = dV[j, n] / dtheta[p], stored as D columns for each alternative.

    Each of the first `shared` columns has one parameter for all alternatives. Each later column
    belongs to a parameter of that alternative alone, or to none, which `slots` gives as `size`.
    """

    columns: Floats  # (J, D, n)
    slots: Ints  # (J, D): the position in theta of each column's parameter
    shared: int
    size: int  # the number of parameters, P

    @classmethod
    def from_dense(cls, derivatives: Floats) -> "Design":
        """Wrap the whole of X, of shape (P, J, n)."""
        size, alternatives, _ = derivatives.shape
        slots = np.broadcast_to(np.arange(size), (alternatives, size))
        return cls(derivatives.transpose(1, 0, 2), slots, size, size)

    def subtract_chosen(self, choice: Ints) -> None:
        """Subtract the chosen alternative's value from each shared column, in place.

        That moves all of a case's utilities by one amount, and keeps the digits of large values.
        """
        _, width, cases = self.columns.shape
        first_cells = choice * (width * cases) + np.arange(cases)
        chosen_values = self.columns.take(first_cells + cases * np.arange(self.shared)[:, None])
        self.columns[:, : self.shared] -= chosen_values

    def forward(self, theta: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return the sum of theta (S, P) times X, of shape (S, J, n), and its pullback."""
        padded = np.concatenate([theta, np.zeros((len(theta), 1), theta.dtype)], axis=1)
        v = padded[:, self.slots].transpose(1, 0, 2) @ self.columns

        def pullback(dv: Floats) -> Floats:
            gradient = np.zeros((self.size + 1, len(theta)), theta.dtype)
            np.add.at(gradient, self.slots, self.columns @ dv.transpose(1, 2, 0))
            return gradient[:-1].T

        return v.transpose(1, 0, 2), pullback

    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        """Sum weights[j, n] X[p, j, n] over the alternatives in `rows`, giving (P, n)."""
        columns, slots, shared = self.columns[rows], self.slots[rows], self.shared
        total = np.zeros((self.size + 1, weights.shape[-1]), np.result_type(columns, weights))
        total[slots[0, :shared]] = np.einsum("jdn,jn->dn", columns[:, :shared], weights)
        total[slots[:, shared:]] = columns[:, shared:] * weights[:, None]
        return total[:-1]

    def total(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        """Sum weights[j, n] X[p, j, n] over the alternatives in `rows` and all cases: (P,)."""
        by_column = self.columns[rows] @ weights[..., None]
        return np.bincount(self.slots[rows].ravel(), by_column.ravel(), self.size + 1)[:-1]

    def gram(self, weights: Floats) -> Floats:
        """Return the Gram matrix (P, P): the sum of weights[j, n] X[p, j, n] X[q, j, n]."""
        if self.columns.shape[1] >= _SKIP_ZEROS_FROM:
            return self._sparse_gram(weights)
        by_alternative = _weighted_gram(self.columns, weights[:, None])
        side = self.size + 1
        cells = self.slots[:, :, None] * side + self.slots[:, None, :]
        total = np.bincount(cells.ravel(), by_alternative.ravel(), side**2)
        return total.reshape(side, side)[:-1, :-1]

    def _sparse_gram(self, weights: Floats) -> Floats:
        """Skip each alternative's columns of zeros, such as those of levels that it never has."""
        total = np.zeros((self.size + 1, self.size + 1))
        for columns, slots, weight in zip(self.columns, self.slots, weights, strict=True):
            used = columns.any(axis=1)
            total[np.ix_(slots[used], slots[used])] += _weighted_gram(columns[used], weight)
        return total[:-1, :-1]

    def outer(self, weights: Floats) -> Floats:
        """Sum the outer product of `weighted` with itself over the cases, giving (P, P)."""
        by_case = self.weighted(weights)
        return inner(by_case, by_case)

    def extended(self, columns: Floats) -> "Design":
        """Return the design with further shared columns (J, L, n), whose parameters come last."""
        added = columns.shape[1]
        size = self.size + added
        new_slots = np.broadcast_to(np.arange(self.size, size), columns.shape[:2])
        old_slots = np.where(self.slots == self.size, size, self.slots)
        return replace(
            self,
            columns=np.concatenate([columns, self.columns], 1),
            slots=np.hstack([new_slots, old_slots]),
            shared=self.shared + added,
            size=size,
        )

    def repeated(self, rows: list[int]) -> "Design":
        """Return the design of these alternatives, which may be listed several times."""
        return _RepeatedDesign(self.columns[rows], self.slots[rows], self.shared, self.size)

    def dense(self) -> Floats:
        """Return the whole of X, of shape (n, J, P)."""
        alternatives, _, cases = self.columns.shape
        full = np.zeros((alternatives, self.size + 1, cases))
        full[np.arange(alternatives)[:, None], self.slots] = self.columns
        return full[:, :-1].transpose(2, 0, 1)


class _RepeatedDesign(Design):
    """A design in which several rows may have the same parameter outside the shared columns."""

    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        total = np.zeros((self.size + 1, weights.shape[-1]))
        each_row = zip(self.columns[rows], self.slots[rows], weights, strict=True)
        for columns, slots, weight in each_row:
            total[slots] += columns * weight
        return total[:-1]


def _weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """With many columns, use the product of a matrix with itself, which takes half the work."""
    if columns.shape[-2] < _SYMMETRIC_PRODUCT_FROM or weights.min() < 0:
        return inner(columns * weights, columns)
    scaled = columns * np.sqrt(weights)
    return inner(scaled, scaled)


@dataclass(frozen=True)
class Layout:
    """Which parameter each column of a `Design` belongs to. The fields are those of `Design`."""

    slots: Ints
    shared: int
    size: int

    @classmethod
    def packed(cls, users: Sequence[Sequence[int]], alternatives: int) -> "Layout":
        """Return the narrowest layout, given the alternatives that use each parameter."""
        size = len(users)
        shared = [p for p, using in enumerate(users) if len(using) > 1]
        rows = [list(shared) for _ in range(alternatives)]
        for p, using in enumerate(users):
            if len(using) == 1:
                rows[using[0]].append(p)
        width = max(map(len, rows))
        slots = np.array([row + [size] * (width - len(row)) for row in rows], dtype=int)
        return cls(slots, len(shared), size)

    @property
    def shared_positions(self) -> list[int]:
        """The parameters that several alternatives share."""
        return self.slots[0, : self.shared].tolist()

    @cached_property
    def column_of(self) -> Ints:
        """The column of each parameter, (P,)."""
        columns = np.zeros(self.size + 1, dtype=int)
        columns[self.slots] = np.arange(self.slots.shape[1])
        return columns[:-1]

    def design(self, columns: Floats) -> Design:
        return Design(columns, self.slots, self.shared, self.size)
