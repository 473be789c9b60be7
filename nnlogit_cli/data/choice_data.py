"""The checked arrays that models read.

Shapes are given for J alternatives, N cases, A attributes and C characteristics.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, blocks, dense_ranks
from nnlogit_cli.data.clusters import Clusters, least_in_group, linked_units
from nnlogit_cli.data.groups import ALL, Grouping
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.spec.checks.unlabelled import is_slot

WORST = -1  # in `ChoiceData.ranks`, marks the alternative that was picked as the worst
_CROSSED_CELLS = 100_000  # cases times alternatives in a block of a lazy array: fits in the cache
_SHORT_BLOCK = 128  # cases: a shorter block of a lazy array spends its time on NumPy's calls

# The arrays of `ChoiceData` whose last axis is the cases, apart from `inputs` and the groupings.
_CASE_ARRAYS = (
    "x",
    "z",
    "available",
    "choice",
    "weight",
    "count",
    "case",
    "respondent",
    "market",
    "ranks",
    "order",
)


@dataclass(frozen=True)
class Feature:
    """One row of `ChoiceData.x` or `ChoiceData.z`.

    It is a variable, one level of a category, one stretch of a piecewise variable, or one level of
    a stretch. `ChoiceData.fingerprint` hashes the repr, so that shows the first two fields only.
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
        """The name in results, such as `time(<30)` or `purpose=work`."""
        stretch = "" if self.stretch is None else f"({self.stretch})"
        level = "" if self.level is None else f"={self.level}"
        return self.variable + stretch + level


@dataclass(frozen=True)
class Stage:
    """One of the successive choices that a ranking or a best-worst answer is exploded into."""

    offered: Bools  # (J, N)
    taken: Bools  # (J, N); all False in a case that has no such stage
    sign: int = 1  # -1 where the worst is taken


@dataclass(frozen=True)
class ChoiceData:
    """The variables, availability, choices and weights of the cases, with the case axis last."""

    alternatives: tuple[str, ...]  # some may be slots: see `spec.checks.unlabelled`
    attributes: tuple[Feature, ...]
    characteristics: tuple[Feature, ...]
    defined: Bools  # (A, J): the spec gives this attribute for this alternative
    x: Floats  # (A, J, N); 0 where not defined or not available
    z: Floats  # (C, N)
    inputs: dict[str, Floats]  # by model: (I, N) for an ANN, and (I, J, N) for a formula
    available: Bools  # (J, N)
    choice: Ints  # (N,); -1 where it is not known
    weight: Floats  # (N,): the count times the sampling weight, which has mean 1
    count: Floats  # (N,): how many identical cases each one stands for
    case: Ints | None  # (N,): the rank of the case's id in sorted order
    respondent: Ints | None  # (N,): the rank of its respondent's id
    compiled_utilities: dict[str, CompiledUtilities] = field(
        default_factory=dict
    )  # by formula model
    ranks: Ints | None = None  # (J, N): 1 at the choice, then 2, 3... or WORST; 0 if unranked
    labels: Grouping | None = None  # the alternative in each cell, where some are in slots
    groups: Grouping | None = None  # by data.group
    order: Ints | None = None  # (N,): each case's rank in `content_order`, if known in advance
    market: Ints | None = None  # (N,): each case's market, named by the spec or found in the data
    is_market_named: bool = False  # only then are a model's own errors clustered by market

    def __len__(self) -> int:
        return len(self.choice)

    @property
    def is_in_memory(self) -> bool:
        """Whether `x` and `inputs` are in memory. If not, they are lazy: read them by `blocks`."""
        return isinstance(self.x, np.ndarray)

    def in_memory_pieces(self) -> Iterator["ChoiceData"]:
        """Yield all the cases: in one piece if the arrays are in memory, and else in blocks."""
        pieces = [slice(None)] if self.is_in_memory else crossed_blocks(*self.available.shape)
        return (self[piece] for piece in pieces)

    def blocks(self, width: int) -> Iterator[slice]:
        """Yield cache-sized slices of the cases, for work that holds `width` values a case."""
        return (
            blocks(len(self), width) if self.is_in_memory else crossed_blocks(*self.available.shape)
        )

    @property
    def is_slot(self) -> Bools:
        """A mask (J,) of the rows that no one alternative owns. A model must treat them alike."""
        return np.array([is_slot(name) for name in self.alternatives])

    @property
    def alternative_of_cell(self) -> Grouping:
        """The alternative in each cell. Unlabelled rows all have one name."""
        if self.labels is not None:
            return self.labels
        if is_slot(self.alternatives[0]):
            return Grouping((ALL,), np.broadcast_to(0, self.available.shape))
        return Grouping(self.alternatives)

    @property
    def reported_groups(self) -> Grouping:
        """The groups or alternatives that shares, elasticities and success tables are given for."""
        return self.alternative_of_cell if self.groups is None else self.groups

    def base(self, row: int) -> str:
        """Return the name of the alternative with no constant, given the base row.

        A base that the spec names has a row of its own. If the row is a slot, and the alternatives
        in slots have constants, the base is the first alternative.
        """
        if self.alternative_of_cell.have_constants and is_slot(self.alternatives[row]):
            return self.alternative_of_cell.names[0]
        return self.alternatives[row]

    def rearranged_groupings(self, rearrange: Callable[[Ints], Ints]) -> dict[str, Any]:
        """Apply a function to the indices of `labels` and `groups`, as keywords for `replace`."""
        groupings = {"labels": self.labels, "groups": self.groups}
        return {
            name: grouping.of_cases(rearrange)
            for name, grouping in groupings.items()
            if grouping is not None
        }

    @property
    def n(self) -> int:
        """The number of cases, counts included."""
        return round(self.count.sum())

    @property
    def named_market(self) -> Ints | None:
        """Each case's market (N,) if the spec names it, and None if it was only found."""
        return self.market if self.is_market_named else None

    @property
    def named_clusters(self) -> Clusters:
        """The respondents and markets that the spec names, which a model's own errors allow for."""
        return Clusters.of(self.respondent, self.named_market)

    @property
    def clusters(self) -> Clusters:
        """The respondents, and the markets whether named or found, for nnlogit's own judgements."""
        return Clusters.of(self.respondent, self.market)

    def with_markets_named(self) -> "ChoiceData":
        """Return the data as if the spec named any found markets, so that errors allow for them."""
        return replace(self, is_market_named=self.market is not None)

    def respondent_count(self, cases: Any = slice(None)) -> int | None:
        """Count the respondents among these cases. Return None if the data name none."""
        if self.respondent is None:
            return None
        return int(np.count_nonzero(np.bincount(self.respondent[cases])))

    def respondent_weights(self) -> Floats:
        """Return weights (N,) of the cases by which each respondent counts once."""
        if self.respondent is None:
            return self.weight
        return self.weight / np.bincount(self.respondent, self.count)[self.respondent]

    def __getitem__(self, cases: Any) -> "ChoiceData":
        """Select cases by a slice or by indices, keeping their weights. A slice copies nothing."""

        def pick(array: Any) -> Any:
            if array is None:
                return None
            if isinstance(cases, slice):
                return array[..., cases]
            if not self.is_in_memory and array.ndim == 2 and array.strides[-1] == 0:
                # It is broadcast over the cases to take no memory, and should stay so.
                return np.broadcast_to(array[:, :1], (len(array), len(cases)))
            return array.take(cases, axis=-1)

        inputs = {model: pick(array) for model, array in self.inputs.items()}
        arrays = {name: pick(getattr(self, name)) for name in _CASE_ARRAYS}
        return replace(self, inputs=inputs, **arrays, **self.rearranged_groupings(pick))

    def sample(self, rows: Bools | Ints) -> "ChoiceData":
        """Select cases as a sample of their own, with its sampling weights rescaled to mean 1."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return self[rows].rescaled()

    def rescaled(self) -> "ChoiceData":
        """Scale the weights so that they sum to the number of cases, counts included."""
        return replace(self, weight=self.weight * (self.count.sum() / self.weight.sum()))

    def in_order(self, order: list[int]) -> "ChoiceData":
        """Return the data with the alternatives in this order. `inputs` are left as they are."""
        if order == sorted(order):
            return self
        new_row = np.append(np.argsort(order), -1)  # the last keeps an unknown choice at -1
        return replace(
            self,
            alternatives=tuple(self.alternatives[j] for j in order),
            defined=self.defined[:, order],
            x=self.x[:, order],
            available=self.available[order],
            choice=new_row[self.choice],
            ranks=None if self.ranks is None else self.ranks[order],
            **self.rearranged_groupings(lambda index: index[order]),
        )

    def chosen(self) -> Bools:
        """Return a mask (J, N) of each case's chosen alternative."""
        return self.choice == np.arange(len(self.alternatives))[:, None]

    def stages(self) -> Iterator[Stage]:
        """Yield the choice, and then each later rank or the worst, among the alternatives left."""
        stage = Stage(self.available, self.chosen())
        yield stage
        if self.ranks is None:
            return
        # Rank J is no choice, since one alternative is left by then.
        last_rank = min(self.ranks.max(initial=0), len(self.ranks) - 1)
        for rank in (*range(2, last_rank + 1), WORST):
            taken = self.ranks == rank
            if taken.any():
                stage = Stage(stage.offered & ~stage.taken, taken, -1 if rank == WORST else 1)
                yield stage

    def preferred(self) -> Bools:
        """Return a mask (J, N) of the alternatives that each case puts above some other."""
        preferred = np.zeros_like(self.available)
        for stage in self.stages():
            # Where the worst is taken, it is all the others that are put above it.
            above = stage.taken if stage.sign > 0 else ~stage.taken & stage.taken.any(axis=0)
            has_rivals = stage.offered.sum(axis=0) > 1
            preferred |= above & stage.offered & has_rivals
        return preferred

    def attribute(self, name: str) -> int:
        """Return the row of `x` that holds a plain numeric attribute."""
        return self.attributes.index(Feature(name))

    def fingerprint(self) -> str:
        """Return a SHA-256 of what a fit depends on, apart from the `inputs` of single models."""
        names = (self.alternatives, self.attributes, self.characteristics)
        digest = hashlib.sha256(repr(names).encode())
        for array in (
            self.defined,
            self.x,
            self.z,
            self.available,
            self.choice,
            self.weight,
            self.count,
            self.case,
            self.respondent,
            self.ranks,
            self.named_market,
        ):
            if array is not None:
                add_to_hash(digest, array)
        return digest.hexdigest()

    def content_order(self) -> Ints:
        """Return the cases' indices (N,), in an order that follows from their values.

        It depends neither on the order of the file's rows nor on the units of the variables.
        """
        if self.order is not None:
            return np.argsort(self.order, kind="stable")
        values = [*self.x.reshape(-1, len(self)), *self.z, *self.available]
        values += [self.weight, self.choice]
        # What a formula alone reads only breaks ties, so that it changes no other model's folds.
        tie_breakers: list[Floats] = []
        for inputs in self.inputs.values():
            if inputs.ndim == 2:
                values.extend(inputs)
            elif inputs.ndim == 3:
                tie_breakers.extend(inputs.reshape(-1, len(self)))
        if self.ranks is not None:
            values.extend(self.ranks)
        return np.lexsort([_random_projection(rows) for rows in (tie_breakers, values) if rows])

    def subsample_rows(self, most: int) -> Ints:
        """Return the indices of a systematic sample of `most` cases, or of all if they are fewer.

        It is the same sample in whatever order the file has its rows.
        """
        if len(self) <= most:
            return np.arange(len(self))
        steps = np.arange(most) * len(self) // most
        return np.sort(self.content_order()[steps])

    def subsample(self, most: int) -> "ChoiceData":
        """Return the cases of `subsample_rows`, with their weights as they are."""
        return self if len(self) <= most else self[self.subsample_rows(most)]

    def units(self) -> Ints:
        """Number each case's sampling unit (N,): its respondent, or else the case itself.

        The numbers do not depend on the order of the file's rows.
        """
        ids = self.case if self.respondent is None else self.respondent
        return np.argsort(self.content_order()) if ids is None else dense_ranks(ids)

    def split_units(self) -> tuple[Ints, str]:
        """Number what a split keeps whole (N,), and return its name too.

        That is the market, where respondents can be kept whole with it, and else the sampling unit.
        The numbers depend neither on the order of the file's rows nor on the markets' ids.
        """
        units = self.units()
        clusters = self.clusters
        if clusters.market is not None and np.ptp(units):
            if not clusters.is_two_way:
                return dense_ranks(least_in_group(units, clusters.market)), "market"
            linked = linked_units(units, clusters.market)
            if linked is not None:
                return dense_ranks(linked), "respondent and market"
        return units, "case" if self.respondent is None else "respondent"

    def folds(self, count: int, random: np.random.Generator) -> Ints:
        """Deal the `split_units` at random into `count` folds, and return each case's fold (N,)."""
        units, _ = self.split_units()
        fold_of_unit = random.permutation(units.max() + 1) % count
        return fold_of_unit[units]


def crossed_blocks(alternative_count: int, case_count: int) -> Iterator[slice]:
    """Yield cache-sized slices of cases that have very many alternatives.

    To avoid being short, a block may outgrow the cache up to eight times.
    """
    fitting = _CROSSED_CELLS // alternative_count
    longest = 8 * _CROSSED_CELLS // alternative_count
    size = max(fitting, min(longest, _SHORT_BLOCK), 1)
    return (slice(start, start + size) for start in range(0, case_count, size))


def add_to_hash(digest: Any, array: Any) -> None:
    """Add an array's bytes to a hash. A lazy array goes in a block of cases at a time."""
    pieces = [slice(None)] if isinstance(array, np.ndarray) else crossed_blocks(*array.shape[-2:])
    for piece in pieces:
        digest.update(np.ascontiguousarray(array[..., piece]).ravel().data)


def _random_projection(rows: list[Floats]) -> Floats:
    """Return a fixed random combination (N,) of the rows, each scaled to the range 0 to 1."""
    projection = np.zeros(len(rows[0]))
    multipliers = np.random.default_rng(0).random(len(rows))
    for row, multiplier in zip(rows, multipliers, strict=True):
        least = float(row.min())
        span = float(row.max()) - least
        if span:
            projection += (row - least) * (multiplier / span)
    return projection
