"""Finds the columns of a wide file that hold one attribute: time_car and time_bus."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.vocabulary import Words

Families = dict[Words, dict[int, Profile]]  # by the rest of the name, then by alternative
_NOT_ALTERNATIVES = vocabulary.AMOUNT | vocabulary.AVAILABLE | vocabulary.ID | vocabulary.DATE


def group(columns: Sequence[Profile], labels: Sequence[str]) -> Families:
    """The columns whose names hold an alternative's label. None, unless two share an attribute."""
    spellings = _spellings(labels)
    found: Families = defaultdict(dict)
    loose = set()
    for column in columns:
        for stem, j, is_exact in _readings(column.words, spellings):
            if j not in found[stem]:
                found[stem][j] = column
                loose |= set() if is_exact else {column}
                break
    _merge_totals(found)
    if not any(len(members) > 1 for members in found.values()):
        return {}
    return {
        stem: members
        for stem, members in found.items()
        if len(members) > 1 or set(members.values()) - loose
    }


def _spellings(labels: Sequence[str]) -> list[tuple[Words, int, bool]]:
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


def _readings(
    name: Words, spellings: list[tuple[Words, int, bool]]
) -> Iterator[tuple[Words, int, bool]]:
    """The rest of the name and the alternative, for each label that the name may hold."""
    for label, j, is_exact in spellings:
        for start in reversed(range(len(name))):
            if name[start : start + len(label)] == label and name != label:
                yield name[:start] + name[start + len(label) :], j, is_exact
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
        linked = [labels for labels in shared.values() if set(labels) & set(shared[fullest])]
        labels = list(dict.fromkeys(shared[fullest] + [word for part in linked for word in part]))
        in_order = all(label.isdecimal() or len(label) == 1 for label in labels)
        ordered = sorted(labels, key=lambda label: (len(label), label)) if in_order else labels
        sets.append((not known, ordered))
    return [labels for _, labels in sorted(sets)]


def stray_label(name: Words, found: Families) -> str | None:
    """`tram` for time_tram, where time is an attribute and tram is no alternative."""
    for place, word in enumerate(name):
        if len(found.get(name[:place] + name[place + 1 :], ())) > 1:
            return word
    return None
