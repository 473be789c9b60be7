"""The checked arrays that models read: J alternatives, N cases."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, blocks, dense_ranks
from nnlogit_cli.data.groups import ALL, Grouping
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.spec.checks.unlabelled import is_slot

WORST = -1  # among `ranks`
_CROSSED_CELLS = 100_000


@dataclass(frozen=True)
class Feature:
    """A variable, one level of a category, one stretch of a piecewise, or a level of a stretch.

    `ChoiceData.fingerprint` hashes the repr, which therefore shows the first two fields only.
    """

    variable: str
    level: str | None = None
    stretch: str | None = field(default=None, repr=False)  # <30, 30..60 or >60
    base: str | None = field(default=None, repr=False, compare=False)  # None: the most frequent
    is_effects_coded: bool = field(default=False, repr=False, compare=False)  # -1 at the base
    is_product: bool = field(default=False, repr=False, compare=False)  # the level times a number

    @property
    def is_base(self) -> bool:
        return self.level is not None and self.level == self.base

    @property
    def name(self) -> str:
        stretch = "" if self.stretch is None else f"({self.stretch})"
        return self.variable + stretch + ("" if self.level is None else f"={self.level}")


@dataclass(frozen=True)
class Stage:
    """One of the choices that an outcome is made of."""

    offered: Bools  # (J, N)
    taken: Bools  # (J, N); none where a case has no such stage
    sign: int = 1  # -1 where the worst is taken


@dataclass(frozen=True)
class ChoiceData:
    alternatives: tuple[str, ...]  # some may be places: see `spec.places`
    attributes: tuple[Feature, ...]
    characteristics: tuple[Feature, ...]
    defined: Bools  # (A, J): the spec gives this attribute for this alternative
    x: Floats  # (A, J, N); 0 where not defined or not available
    z: Floats  # (C, N)
    inputs: dict[str, Floats]  # of single models: (I, N) for an ANN, and (I, J, N) for a formula
    available: Bools  # (J, N)
    choice: Ints  # (N,); -1 where it is not known
    weight: Floats  # (N,): the count times the sampling weight, which has mean 1
    count: Floats  # (N,)
    case: Ints | None  # (N,): the place of the case's id in sorted order
    respondent: Ints | None  # (N,): likewise
    written: dict[str, CompiledUtilities] = field(
        default_factory=dict
    )  # the utilities of formula models
    ranks: Ints | None = None  # (J, N): 1 at the choice, then 2, 3... or WORST; 0 if unranked
    labels: Grouping | None = None  # the alternative in each cell, where some stand in places
    groups: Grouping | None = None  # by data.group
    order: Ints | None = None  # (N,): each case's place in `content_order`, if that is known

    def __len__(self) -> int:
        return len(self.choice)

    @property
    def is_whole(self) -> bool:
        """If not, `x` and `inputs` are made on demand, and should be read a block at a time."""
        return isinstance(self.x, np.ndarray)

    def runs(self) -> Iterator["ChoiceData"]:
        """All the cases, in as few pieces as memory allows."""
        return (self[run] for run in ([slice(None)] if self.is_whole else self.blocks(0)))

    def blocks(self, width: int) -> Iterator[slice]:
        """Cache-sized runs of cases, for work that holds `width` values a case."""
        return blocks(len(self), width) if self.is_whole else crossed_blocks(*self.available.shape)

    @property
    def is_slot(self) -> Bools:
        """(J,): the rows that no one alternative owns. A model must treat them all alike."""
        return np.array([is_slot(name) for name in self.alternatives])

    @property
    def named(self) -> Grouping:
        """The alternative in each cell."""
        if self.labels is not None:
            return self.labels
        if is_slot(self.alternatives[0]):
            return Grouping((ALL,), np.broadcast_to(0, self.available.shape))
        return Grouping(self.alternatives)

    @property
    def reported(self) -> Grouping:
        """What shares, elasticities and success tables are given for."""
        return self.named if self.groups is None else self.groups

    def base(self, row: int) -> str:
        """The alternative with no constant. One that the spec names has a row of its own."""
        is_first = self.named.have_constants and is_slot(self.alternatives[row])
        return self.named.names[0] if is_first else self.alternatives[row]

    def groupings(self, pick: Any) -> dict[str, Any]:
        """Those fields, with this done to their arrays."""
        own = {"labels": self.labels, "groups": self.groups}
        return {key: value.of_cases(pick) for key, value in own.items() if value is not None}

    @property
    def n(self) -> int:
        """The number of cases, counts included."""
        return round(self.count.sum())

    def respondent_count(self, cases: Any = slice(None)) -> int | None:
        if self.respondent is None:
            return None
        return int(np.count_nonzero(np.bincount(self.respondent[cases])))

    def respondent_weights(self) -> Floats:
        """(N,): weights of the cases, by which each respondent counts once."""
        if self.respondent is None:
            return self.weight
        return self.weight / np.bincount(self.respondent, self.count)[self.respondent]

    def __getitem__(self, cases: Any) -> "ChoiceData":
        """Some cases, with their weights as they are. A slice copies nothing."""

        def pick(array: Any) -> Any:
            if array is None:
                return None
            if isinstance(cases, slice):
                return array[..., cases]
            if not self.is_whole and array.ndim == 2 and not array.strides[-1]:
                return np.broadcast_to(array[:, :1], (len(array), len(cases)))
            return array.take(cases, axis=-1)

        names = ("x", "z", "available", "choice", "weight", "count", "case", "respondent")
        inputs = {model: pick(array) for model, array in self.inputs.items()}
        picked = {name: pick(getattr(self, name)) for name in (*names, "ranks", "order")}
        return replace(self, inputs=inputs, **picked, **self.groupings(pick))

    def sample(self, rows: Bools | Ints) -> "ChoiceData":
        """Some cases as a sample of their own, its sampling weights scaled to mean 1 again."""
        if rows.dtype == bool and rows.all():
            return self
        return self[np.flatnonzero(rows) if rows.dtype == bool else rows].rescaled()

    def rescaled(self) -> "ChoiceData":
        return replace(self, weight=self.weight * (self.count.sum() / self.weight.sum()))

    def in_order(self, order: list[int]) -> "ChoiceData":
        """With the alternatives in this order."""
        if order == sorted(order):
            return self
        return replace(
            self,
            alternatives=tuple(self.alternatives[j] for j in order),
            defined=self.defined[:, order],
            x=self.x[:, order],
            available=self.available[order],
            choice=np.append(np.argsort(order), -1)[self.choice],
            ranks=None if self.ranks is None else self.ranks[order],
            **self.groupings(lambda index: index[order]),
        )

    def chosen(self) -> Bools:
        """(J, N)"""
        return self.choice == np.arange(len(self.alternatives))[:, None]

    def stages(self) -> Iterator[Stage]:
        """The choice, and then each later rank or the worst, among the alternatives left."""
        stage = Stage(self.available, self.chosen())
        yield stage
        if self.ranks is None:
            return
        for rank in (*range(2, min(self.ranks.max(initial=0) + 1, len(self.ranks))), WORST):
            if (taken := self.ranks == rank).any():
                stage = Stage(stage.offered & ~stage.taken, taken, -1 if rank == WORST else 1)
                yield stage

    def preferred(self) -> Bools:
        """(J, N): the alternatives that a case puts above some other."""
        found = np.zeros_like(self.available)
        for stage in self.stages():
            above = stage.taken if stage.sign > 0 else ~stage.taken & stage.taken.any(axis=0)
            found |= above & stage.offered & (stage.offered.sum(axis=0) > 1)
        return found

    def attribute(self, name: str) -> int:
        return self.attributes.index(Feature(name))

    def fingerprint(self) -> str:
        """A hash of all that a fit depends on, but for an ANN's own inputs."""
        digest = hashlib.sha256(
            repr((self.alternatives, self.attributes, self.characteristics)).encode()
        )
        ids = [ids for ids in (self.case, self.respondent, self.ranks) if ids is not None]
        for array in (
            self.defined,
            self.x,
            self.z,
            self.available,
            self.choice,
            self.weight,
            self.count,
            *ids,
        ):
            feed(digest, array)
        return digest.hexdigest()

    def content_order(self) -> Ints:
        """An order of the cases that depends on their values, not on their rows or units."""
        if self.order is not None:
            return np.argsort(self.order, kind="stable")
        parts = [*self.x.reshape(-1, len(self)), *self.z, *self.available, self.weight, self.choice]
        parts += [row for listed in self.inputs.values() if listed.ndim == 2 for row in listed]
        parts += [] if self.ranks is None else [*self.ranks]
        # What a formula alone reads only breaks ties, so that it changes no other model's folds.
        own = (listed.reshape(-1, len(self)) for listed in self.inputs.values() if listed.ndim > 2)
        ties = [row for listed in own for row in listed]
        keys = [_mixed(rows) for rows in (ties, parts) if rows]
        return np.lexsort(keys)

    def subsample_rows(self, most: int) -> Ints:
        """The rows of a systematic sample of so many cases, or all rows if they are fewer.

        It is the same sample in whatever order the file has its rows.
        """
        if len(self) <= most:
            return np.arange(len(self))
        steps = np.arange(most) * len(self) // most
        return np.sort(self.content_order()[steps])

    def subsample(self, most: int) -> "ChoiceData":
        """The cases of `subsample_rows`, with their weights as they are."""
        return self if len(self) <= most else self[self.subsample_rows(most)]

    def units(self) -> Ints:
        """Each case's respondent, or the case itself, numbered in an order free of the file's."""
        ids = self.case if self.respondent is None else self.respondent
        return np.argsort(self.content_order()) if ids is None else dense_ranks(ids)

    def folds(self, count: int, random: np.random.Generator) -> Ints:
        """Each case's fold. A respondent's cases share one."""
        units = self.units()
        return (random.permutation(units.max() + 1) % count)[units]


def crossed_blocks(alternatives: int, cases: int) -> Iterator[slice]:
    """Runs of cases for very many alternatives: short for the cache, yet long enough for NumPy."""
    size = max(_CROSSED_CELLS // alternatives, min(8 * _CROSSED_CELLS // alternatives, 128), 1)
    return (slice(start, start + size) for start in range(0, cases, size))


def feed(digest: Any, array: Any) -> None:
    """Adds an array to a hash. One that is made on demand goes in a block at a time."""
    is_whole = isinstance(array, np.ndarray)
    for run in [slice(None)] if is_whole else crossed_blocks(*array.shape[-2:]):
        digest.update(np.ascontiguousarray(array[..., run]).ravel().data)


def _mixed(parts: list[Floats]) -> Floats:
    """One number for each case, whatever the units of its values."""
    key = np.zeros(len(parts[0]))
    for part, mixer in zip(parts, np.random.default_rng(0).random(len(parts)), strict=True):
        if span := float(part.max()) - float(part.min()):
            key += (part - float(part.min())) * (mixer / span)
    return key
