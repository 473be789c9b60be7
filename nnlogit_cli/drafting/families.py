"""Finds the columns of a wide file that hold one attribute: time_car and time_bus.

Such columns are a family. In their names, `car` and `bus` are the labels of the alternatives, and
the rest, `time`, is the stem.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.vocabulary import Words

Families = dict[Words, dict[int, Profile]]  # by stem, then by the alternative's index
_NOT_ALTERNATIVES = vocabulary.AMOUNT | vocabulary.AVAILABLE | vocabulary.ID | vocabulary.DATE


class _Spelling(NamedTuple):
    """One way to write an alternative's label."""

    words: Words
    alternative: int
    is_exact: bool  # the label or a form of it, and not a synonym


def group(columns: Sequence[Profile], labels: Sequence[str]) -> Families:
    """Group the columns whose names hold a label. The result is empty unless two share a stem.

    Of two numbers in a name, as in a2_x1, the label is the one that groups more columns, or else
    the one that groups columns of like values.
    """
    spellings = _spellings(labels)
    first, last = (_group(columns, spellings, which_number) for which_number in (0, -1))
    return first if first == last else min(first, last, key=_misfit)


def are_named_after(columns: Sequence[Profile], choice: Profile) -> bool:
    """Tell whether a family has a column for each value of `choice`, bar one for an opt-out."""
    families = group(columns, choice.levels).values() if len(choice.levels) < 10 else ()
    is_member = any(choice in members.values() for members in families)
    return not is_member and any(len(members) >= len(choice.levels) - 1 for members in families)


def _misfit(families: Families) -> tuple[int, float]:
    """Return minus the number of grouped columns, then the spread of log sizes within families."""
    shared = [members.values() for members in families.values() if len(members) > 1]
    # The count of distinct values gives a column of text or zeros a size too.
    sizes = [[np.nansum(np.abs(c.column.numbers)) + c.distinct for c in cs] for cs in shared]
    return -sum(map(len, shared)), sum(np.log(size).var() * len(size) for size in sizes)


def _group(columns: Sequence[Profile], spellings: list[_Spelling], which_number: int) -> Families:
    """Put each column in the first family that its name allows and that has room for it."""
    families: Families = defaultdict(dict)
    exact_matches = set()
    for column in columns:
        for stem, j, is_exact in _readings(column.words, spellings, which_number):
            if j not in families[stem]:
                families[stem][j] = column
                if is_exact:
                    exact_matches.add(column)
                break
    _merge_totals(families)
    if not any(len(members) > 1 for members in families.values()):
        return {}
    # A column that is alone in its family needs an exact label to count as an attribute.
    return {
        stem: members
        for stem, members in families.items()
        if len(members) > 1 or exact_matches.intersection(members.values())
    }


def _spellings(labels: Sequence[str]) -> list[_Spelling]:
    """Return each way to write each label: the exact ones, longest first, and then synonyms."""
    split = [vocabulary.words(label) for label in labels]
    # The labels choice1 and choice2 go with the columns price1 and price2.
    prefix_length = len([*takewhile(lambda words: len(set(words)) == 1, zip(*split, strict=False))])
    exact: list[_Spelling] = []
    inexact: list[_Spelling] = []
    for j, label in enumerate(split):
        if not label or labels[j].startswith("-"):  # words have no sign, so -1 would match time1
            continue
        joined = "".join(label)
        variants = [label, label[prefix_length:], *((form,) for form in vocabulary.forms(joined))]
        exact += [_Spelling(words, j, is_exact=True) for words in variants if words]
        synonyms = {word for words in vocabulary.SYNONYMS if joined in words for word in words}
        forms = [form for word in synonyms for form in vocabulary.forms(word)]
        inexact += [_Spelling((form,), j, is_exact=False) for form in forms]
    return sorted(exact, key=lambda spelling: (-len(spelling.words), spelling)) + sorted(inexact)


def _readings(
    name: Words, spellings: list[_Spelling], which_number: int
) -> Iterator[tuple[Words, int, bool]]:
    """Yield the stem, the alternative and whether the match is exact, for each label in the name.

    Of several numbers in the name, only the first (`which_number` is 0) or the last (-1) can be a
    label. One that follows a word such as `alt` is preferred, and that word leaves the stem.
    """
    number_positions = [i for i, word in enumerate(name) if word.isdecimal()]
    after_alt = [i for i in number_positions if i > 0 and name[i - 1] in vocabulary.ALTERNATIVE]
    for label, j, is_exact in spellings:
        if len(label) == 1 and label[0].isdecimal() and number_positions:
            starts = [(after_alt or number_positions)[which_number]]
        else:
            starts = list(reversed(range(len(name))))
        for start in starts:
            stop = start + len(label)
            if name[start:stop] == label and name != label:
                before = name[: start - 1] if start in after_alt else name[:start]
                yield before + name[stop:], j, is_exact
    # A stem and a label may be run together, as in timecar.
    for label, j, is_exact in spellings:
        if is_exact and len(name) == len(label) == 1 and name != label:
            for rest in (name[0].removeprefix(label[0]), name[0].removesuffix(label[0])):
                if rest != name[0] and (len(label[0]) > 2 or rest in vocabulary.MEASURE):
                    yield (rest,), j, False


def _merge_totals(families: Families) -> None:
    """Move a column such as time_bus_total to the family of time_car, if that has no bus."""
    for stem in list(families):
        bare = tuple(word for word in stem if word not in vocabulary.WHOLE)
        if bare != stem and families.get(bare) and families[bare].keys().isdisjoint(families[stem]):
            families[bare] = dict(sorted((families[bare] | families.pop(stem)).items()))


def label_sets(columns: Sequence[Profile]) -> list[list[str]]:
    """Return up to two lists of possible labels: from the names' first words, and from their last.

    A list that goes with a known measure, such as time or cost, comes first. Numbers and letters
    are sorted, and other labels are in the order of their columns.
    """
    candidates = []
    for end in (0, -1):
        by_stem: dict[Words, list[str]] = defaultdict(list)
        for column in columns:
            name = column.words
            if len(name) > 1 and name[end] not in _NOT_ALTERNATIVES:
                by_stem[name[1:] if end == 0 else name[:-1]].append(name[end])
        shared = {stem: labels for stem, labels in by_stem.items() if len(set(labels)) > 1}
        measures = [stem for stem in shared if vocabulary.MEASURE.intersection(stem)]
        if not measures and len(shared) < 2:
            continue
        fullest = shared[max(measures or shared, key=lambda stem: len(shared[stem]))]
        # Add the labels of each stem that overlaps the fullest. An unknown stem must overlap more.
        linked = list(fullest)
        for stem, labels in shared.items():
            least_overlap = 2 if _NOT_ALTERNATIVES.isdisjoint(stem) else 1
            if len(set(labels) & set(fullest)) >= least_overlap:
                linked += labels
        labels = list(dict.fromkeys(linked))
        if all(label.isdecimal() or len(label) == 1 for label in labels):
            labels.sort(key=lambda label: (len(label), label))
        candidates.append((not measures, labels))
    return [labels for _, labels in sorted(candidates)]


def stray_label(name: Words, families: Families) -> str | None:
    """Return `tram` for time_tram, where time is a family's stem and tram is no alternative."""
    for i, word in enumerate(name):
        if len(families.get(name[:i] + name[i + 1 :], ())) > 1:
            return word
    return None
