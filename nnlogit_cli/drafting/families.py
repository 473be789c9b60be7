"""Finds the columns of a wide file that hold one attribute: time_car and time_bus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.vocabulary import Words

Families = dict[Words, dict[int, Profile]]  # by the rest of the name, then by alternative
Spellings = list[tuple[Words, int, bool]]
_NOT_ALTERNATIVES = vocabulary.AMOUNT | vocabulary.AVAILABLE | vocabulary.ID | vocabulary.DATE


def group(columns: Sequence[Profile], labels: Sequence[str]) -> Families:
    """The columns whose names hold an alternative's label. None, unless two share an attribute.

    Of two numbers in a name, as in a2_x1, the label is the one that groups more columns, or else
    the one that groups columns of like values.
    """
    spellings = _spellings(labels)
    first, last = (_group(columns, spellings, end) for end in (0, -1))
    return first if first == last else min(first, last, key=_misfit)


def are_named_after(columns: Sequence[Profile], choice: Profile) -> bool:
    """Other columns' names hold its values, but for one that may be an opt-out."""
    found = group(columns, choice.levels).values() if len(choice.levels) < 10 else ()
    is_member = any(choice in members.values() for members in found)
    return not is_member and any(len(members) >= len(choice.levels) - 1 for members in found)


def _misfit(found: Families) -> tuple[int, float]:
    shared = [members.values() for members in found.values() if len(members) > 1]
    sizes = [[np.nansum(np.abs(c.column.numbers)) + c.distinct for c in cs] for cs in shared]
    return -sum(map(len, shared)), sum(np.log(size).var() * len(size) for size in sizes)


def _group(columns: Sequence[Profile], spellings: Spellings, end: int) -> Families:
    found: Families = defaultdict(dict)
    named = set()  # the columns that hold a label itself
    for column in columns:
        for stem, j, is_exact in _readings(column.words, spellings, end):
            if j not in found[stem]:
                found[stem][j] = column
                named |= {column} if is_exact else set()
                break
    _merge_totals(found)
    if not any(len(members) > 1 for members in found.values()):
        return {}
    return {stem: own for stem, own in found.items() if len(own) > 1 or named & {*own.values()}}


def _spellings(labels: Sequence[str]) -> Spellings:
    """Each way to write each label, and whether it is the label itself; the surest first."""
    split = [vocabulary.words(label) for label in labels]
    # The labels choice1 and choice2 go with the columns price1 and price2.
    shared = len([*takewhile(lambda words: len(set(words)) == 1, zip(*split, strict=False))])
    exact, related = [], []
    for j, label in enumerate(split):
        if not label or labels[j].startswith("-"):
            continue
        joined = "".join(label)
        exact += [(label, j), (label[shared:], j), *(((w,), j) for w in vocabulary.forms(joined))]
        others = {word for words in vocabulary.SYNONYMS if joined in words for word in words}
        related += [((form,), j) for word in sorted(others) for form in vocabulary.forms(word)]
    exact.sort(key=lambda pair: (-len(pair[0]), pair))
    return [(w, j, True) for w, j in exact if w] + [(w, j, False) for w, j in sorted(related)]


def _readings(name: Words, spellings: Spellings, end: int) -> Iterator[tuple[Words, int, bool]]:
    """The rest of the name and the alternative, for each label that the name may hold."""
    numbers = [place for place, word in enumerate(name) if word.isdecimal()]
    announced = [place for place in numbers if place and name[place - 1] in vocabulary.ALTERNATIVE]
    for label, j, is_exact in spellings:
        is_number = len(label) == 1 and label[0].isdecimal() and numbers
        for start in [(announced or numbers)[end]] if is_number else reversed(range(len(name))):
            if name[start : start + len(label)] == label and name != label:
                yield name[: start - (start in announced)] + name[start + len(label) :], j, is_exact
    for label, j, is_exact in spellings:
        if is_exact and len(name) == len(label) == 1 and name != label:  # timecar
            for rest in (name[0].removeprefix(label[0]), name[0].removesuffix(label[0])):
                if rest != name[0] and (len(label[0]) > 2 or rest in vocabulary.MEASURE):
                    yield (rest,), j, False


def _merge_totals(found: Families) -> None:
    """time_bus_total joins time_car."""
    for stem in list(found):
        bare = tuple(word for word in stem if word not in vocabulary.WHOLE)
        if bare != stem and found.get(bare) and found[bare].keys().isdisjoint(found[stem]):
            found[bare] = dict(sorted((found[bare] | found.pop(stem)).items()))


def label_sets(columns: Sequence[Profile]) -> list[list[str]]:
    """Words that may name the alternatives, from the names' starts and from their ends.

    Each set is in the order of its attributes' columns.
    """
    sets = []
    for end in (0, -1):
        by_stem: dict[Words, list[str]] = defaultdict(list)
        for column in columns:
            if len(name := column.words) > 1 and name[end] not in _NOT_ALTERNATIVES:
                by_stem[name[1:] if end == 0 else name[:-1]].append(name[end])
        shared = {stem: labels for stem, labels in by_stem.items() if len(set(labels)) > 1}
        known = [stem for stem in shared if vocabulary.MEASURE.intersection(stem)]
        if not known and len(shared) < 2:
            continue
        fullest = max(known or shared, key=lambda stem: len(shared[stem]))
        linked = [
            labels
            for stem, labels in shared.items()
            if len(set(labels) & set(shared[fullest])) > _NOT_ALTERNATIVES.isdisjoint(stem)
        ]
        labels = list(dict.fromkeys(shared[fullest] + [word for part in linked for word in part]))
        if all(label.isdecimal() or len(label) == 1 for label in labels):
            labels.sort(key=lambda label: (len(label), label))
        sets.append((not known, labels))
    return [labels for _, labels in sorted(sets)]


def stray_label(name: Words, found: Families) -> str | None:
    """`tram` for time_tram, where time is an attribute and tram is no alternative."""
    for place, word in enumerate(name):
        if len(found.get(name[:place] + name[place + 1 :], ())) > 1:
            return word
    return None
