"""The derivatives of V in the parameters, without the zeros."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, inner

_MANY = 24  # columns, from which symmetry pays
_WIDE = 100  # columns, from which it pays to look for those that are all 0


@dataclass(frozen=True)
class Design:
    """X[p, j, n] = dV[j, n] / dtheta[p], stored as each alternative's own few columns.

    The first `shared` columns have one parameter for all alternatives. Each later one belongs to
    a parameter of that alternative alone, or to none (`size`).
    """

    columns: Floats  # (J, D, n)
    slots: Ints  # (J, D): the parameter of each column
    shared: int
    size: int

    @classmethod
    def of(cls, derivatives: Floats) -> "Design":
        """From all of X, (P, J, n)."""
        size, alternatives, _ = derivatives.shape
        slots = np.broadcast_to(np.arange(size), (alternatives, size))
        return cls(derivatives.transpose(1, 0, 2), slots, size, size)

    def centre(self, choice: Ints) -> None:
        """Takes the chosen one's from the shared columns, in place: large values stay exact."""
        _, width, cases = self.columns.shape
        chosen = choice * (width * cases) + np.arange(cases)
        own = self.columns.take(chosen + cases * np.arange(self.shared)[:, None])
        self.columns[:, : self.shared] -= own

    def forward(self, theta: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """From theta (S, P) to the sum of theta times X (S, J, n), with its pullback."""
        padded = np.concatenate([theta, np.zeros((len(theta), 1), theta.dtype)], axis=1)
        v = padded[:, self.slots].transpose(1, 0, 2) @ self.columns

        def pullback(dv: Floats) -> Floats:
            slope = np.zeros((self.size + 1, len(theta)), theta.dtype)
            np.add.at(slope, self.slots, self.columns @ dv.transpose(1, 2, 0))
            return slope[:-1].T

        return v.transpose(1, 0, 2), pullback

    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        """Sum over the alternatives `rows` of weights[j, n] X[p, j, n]: (P, n)."""
        columns, slots, shared = self.columns[rows], self.slots[rows], self.shared
        total = np.zeros((self.size + 1, weights.shape[-1]), np.result_type(columns, weights))
        total[slots[0, :shared]] = np.einsum("jdn,jn->dn", columns[:, :shared], weights)
        total[slots[:, shared:]] = columns[:, shared:] * weights[:, None]
        return total[:-1]

    def total(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        """`weighted`, summed over the cases: (P,)."""
        parts = self.columns[rows] @ weights[..., None]
        return np.bincount(self.slots[rows].ravel(), parts.ravel(), self.size + 1)[:-1]

    def gram(self, weights: Floats) -> Floats:
        """Sum of weights[j, n] X[p, j, n] X[q, j, n]: (P, P)."""
        if self.columns.shape[1] >= _WIDE:
            return self._sparse_gram(weights)
        parts = _weighted_gram(self.columns, weights[:, None])
        side = self.size + 1
        cells = self.slots[:, :, None] * side + self.slots[:, None, :]
        return np.bincount(cells.ravel(), parts.ravel(), side**2).reshape(side, side)[:-1, :-1]

    def _sparse_gram(self, weights: Floats) -> Floats:
        """Leaves out each alternative's columns of zeros, as of levels that it never has."""
        total = np.zeros((self.size + 1, self.size + 1))
        for columns, slots, weight in zip(self.columns, self.slots, weights, strict=True):
            used = columns.any(axis=1)
            total[np.ix_(slots[used], slots[used])] += _weighted_gram(columns[used], weight)
        return total[:-1, :-1]

    def outer(self, weights: Floats) -> Floats:
        """Sum over the cases of the outer product of `weighted` with itself: (P, P)."""
        mean = self.weighted(weights)
        return inner(mean, mean)

    def extended(self, columns: Floats) -> "Design":
        """With further shared columns (J, L, n), whose parameters come last."""
        count, size = columns.shape[1], self.size + columns.shape[1]
        added = np.broadcast_to(np.arange(self.size, size), columns.shape[:2])
        slots = np.hstack([added, np.where(self.slots == self.size, size, self.slots)])
        columns = np.concatenate([columns, self.columns], 1)
        return replace(self, columns=columns, slots=slots, shared=self.shared + count, size=size)

    def repeated(self, rows: list[int]) -> "Design":
        """With these alternatives, some of them several times."""
        columns, slots = self.columns[rows], self.slots[rows]
        return _Repeated(columns, slots, self.shared, self.size)

    def dense(self) -> Floats:
        """(n, J, P)"""
        alternatives, _, cases = self.columns.shape
        full = np.zeros((alternatives, self.size + 1, cases))
        full[np.arange(alternatives)[:, None], self.slots] = self.columns
        return full[:, :-1].transpose(2, 0, 1)


def _weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """The product of many columns with themselves takes half the work of any other."""
    if columns.shape[-2] < _MANY or weights.min() < 0:
        return inner(columns * weights, columns)
    rooted = columns * np.sqrt(weights)
    return inner(rooted, rooted)


class Layout:
    """Where a `Design` has each parameter, given the alternatives that use it."""

    def __init__(self, users: Sequence[Sequence[int]], alternatives: int) -> None:
        self.size = len(users)
        self.shared = [p for p, own in enumerate(users) if len(own) > 1]
        rows = [list(self.shared) for _ in range(alternatives)]
        for p, own in enumerate(users):
            if len(own) == 1:
                rows[own[0]].append(p)
        width = max(map(len, rows))
        self.slots = np.array([row + [self.size] * (width - len(row)) for row in rows], dtype=int)
        columns = np.zeros(self.size + 1, dtype=int)
        columns[self.slots] = np.arange(width)
        self.columns = columns[:-1]  # of each parameter

    def design(self, columns: Floats) -> Design:
        return Design(columns, self.slots, len(self.shared), self.size)


class _Repeated(Design):
    def weighted(self, weights: Floats, rows: Any = slice(None)) -> Floats:
        """Rows that have the same parameter add up."""
        total = np.zeros((self.size + 1, weights.shape[-1]))
        for columns, slots, own in zip(self.columns[rows], self.slots[rows], weights, strict=True):
            total[slots] += columns * own
        return total[:-1]
