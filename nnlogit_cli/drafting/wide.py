"""Guesses for a file with a row for each case."""

from collections.abc import Sequence

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting import families, vocabulary
from nnlogit_cli.drafting.columns import Profile
from nnlogit_cli.drafting.draft import Draft, Guess, Option, Variable
from nnlogit_cli.drafting.families import Families
from nnlogit_cli.drafting.quoting import literal, reference
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.text import listing, plural

_RARE = 0.05  # the share of rows below which an odd code or a contradiction is a slip
_NO_ANSWER = (0, 9, 98, 99, 999, 9999)


def guess_wide(choice: Profile, others: Sequence[Profile]) -> Draft:
    codes, names, found, doubt = _alternatives(choice, others)
    chosen = choice.column.places(codes)
    shape = (len(codes), len(chosen))
    draft = Draft(
        data={"layout": Guess("wide", "no column groups the rows into cases")},
        options=[Option(name, code) for name, code in zip(names, codes, strict=True)],
        rows=np.broadcast_to(np.arange(len(chosen)), shape),
        available=np.ones(shape, dtype=bool),
        choice=chosen,
        variables=[],
    )
    if doubt:
        draft.doubts.append(doubt)
        for option in draft.options:
            option.note = "CHECK that this code goes with these columns"
    draft.keep += _unanswered(choice, codes)
    flags = {stem: members for stem, members in found.items() if _are_flags(stem, members)}
    attributes = {stem: members for stem, members in found.items() if stem not in flags}
    for j in range(len(codes)):
        own = [members[j] for members in flags.values() if j in members]
        if not (own and _use_flag(draft, j, own[0], choice)):
            _use_blanks(draft, j, attributes)
    draft.variables = _variables(attributes, found, others)
    draft.restrict((chosen >= 0) & draft.available[chosen, np.arange(len(chosen))])
    return draft


def _alternatives(
    choice: Profile, others: Sequence[Profile]
) -> tuple[list[str], list[str], Families, str]:
    """Their codes, names and columns, and a doubt if the codes do not name the columns."""
    levels = choice.levels
    codes = [level for level in levels if not _is_no_answer(choice, level)]
    label_sets = families.label_sets(others)
    numbered = all(level.lstrip("-").isdecimal() for level in levels)
    fitting = [
        (listed, labels)
        for labels in label_sets
        for listed in (levels, codes)
        if numbered and len(labels) == len(listed)
    ]
    found = families.group(others, levels)
    covered = {levels[j] for members in found.values() if len(members) > 1 for j in members}
    if found and not any(len(labels) > len(covered) for _, labels in fitting):
        codes = [level for level in levels if level in codes or level in covered]
        return codes, codes, families.group(others, codes), ""
    for listed, labels in fitting:
        if found := families.group(others, labels):
            labels = [labels[j] for j in _pairing(choice.column.places(listed), len(labels), found)]
            pairs = listing(f"{c} is {name}" for c, name in zip(listed, labels, strict=True))
            doubt = f"the file does not say which code of {choice.name} is which: guessed {pairs}"
            names = [f"alt{label}" if label.isdecimal() else label for label in labels]
            return listed, names, families.group(others, labels), doubt
    return codes, codes, {}, ""


def _is_no_answer(choice: Profile, level: str) -> bool:
    """A rare code such as 0, -1 or 99, beside two or more others that run from 1."""
    number, count = literal_number(level), len(choice.levels)
    odd = number < 0 or (number in _NO_ANSWER and not 0 < number <= count)
    return count > 2 and odd and bool(choice.column.holds(level).mean() < _RARE / 5)


def _pairing(chosen: Ints, count: int, found: Families) -> Ints:
    """The label for each code: in order, but so that nobody chooses what is not there."""
    absent = np.zeros((count, len(chosen)), dtype=bool)
    for stem, members in found.items():
        for j, column in members.items():
            absent[j] |= column.column.numbers == 0 if _are_flags(stem, members) else column.missing
    clashes = np.array([absent[:, chosen == k].sum(axis=1) for k in range(count)])
    if not clashes.trace():
        return np.array([1, 0]) if count == 2 and _is_reversed(chosen, found) else np.arange(count)
    from scipy.optimize import linear_sum_assignment

    shares = clashes / np.bincount(chosen[chosen >= 0])[:, None]
    moves = np.subtract.outer(np.arange(count), np.arange(count)) ** 2
    return linear_sum_assignment(shares + _RARE * moves / count**2)[1]


def _is_reversed(chosen: Ints, found: Families) -> bool:
    """Of two alternatives, the second code is chosen more as the second gets slower or dearer."""
    scores = []
    for stem, members in found.items():
        if len(members) == 2 and (vocabulary.TIME | vocabulary.COST).intersection(stem):
            gap = members[1].column.numbers - members[0].column.numbers
            known = (np.abs(gap) < 1e100) & (chosen >= 0)
            if known.any() and np.ptp(gap[known]) and np.ptp(chosen[known]):
                scores.append(np.corrcoef(gap[known], chosen[known])[0, 1] * np.sqrt(known.sum()))
    return sum(scores) > 3 * np.sqrt(len(scores))


def _unanswered(choice: Profile, codes: list[str]) -> list[Guess]:
    name, clauses = reference(choice.name), []
    if blank := choice.missing.sum():
        clauses.append(Guess(f"not missing({name})", f"no choice in {plural(blank, 'row')}"))
    for level in choice.levels:
        if level not in codes:
            rows = plural(choice.column.holds(level).sum(), "row")
            clauses.append(Guess(f"{name} != {literal(level)}", f"{level} is no answer ({rows})"))
    return clauses


def _are_flags(stem: vocabulary.Words, members: dict[int, Profile]) -> bool:
    named = set(stem) - {"is"} <= vocabulary.AVAILABLE
    return named and all(column.is_flag for column in members.values())


def _use_flag(draft: Draft, j: int, flag: Profile, choice: Profile) -> bool:
    offered, option, name = flag.column.numbers == 1, draft.options[j], reference(flag.name)
    clashes = ~offered[draft.choice == j]
    if clashes.mean() > _RARE:
        draft.doubts.append(f"{flag.name} is not used: it is often 0 where {option.name} is chosen")
        return False
    option.available = f"not missing({name}) and {name} == 1" if flag.missing.any() else name
    draft.available[j] = offered
    if clashes.any():
        rule = f"({reference(choice.name)} != {literal(option.code)} or {option.available})"
        reason = f"{option.name} is chosen but unavailable in {plural(clashes.sum(), 'row')}"
        draft.keep.append(Guess(rule, reason))
    return True


def _use_blanks(draft: Draft, j: int, attributes: Families) -> None:
    """An alternative is unavailable where its attributes are blank, if nobody there chose it."""
    columns = [members[j] for members in attributes.values() if j in members and len(members) > 1]
    gapped = [column for column in columns if column.missing.any() and not column.missing.all()]
    for column in gapped:
        together = all(other.missing[column.missing].all() for other in gapped)
        if together and means_absent(column.missing, draft.choice == j):
            draft.options[j].available = f"not missing({reference(column.name)})"
            draft.available[j] = ~column.missing
            return


def means_absent(blank: Bools, chosen: Bools) -> bool:
    """No blank cell is a chosen alternative's, and chance would not explain that."""
    return not (blank & chosen).any() and bool(blank.sum() * chosen.mean() > 3)


def _variables(attributes: Families, found: Families, others: Sequence[Profile]) -> list[Variable]:
    variables = []
    shared = [stem for stem, members in attributes.items() if len(members) > 1]
    for stem, members in sorted(attributes.items(), key=lambda item: item[0] not in shared):
        if stem in shared:
            variables.append(Variable(stem, dict(sorted(members.items())), True))
            continue
        [(j, column)] = members.items()
        wholes = [attributes[s][j] for s in shared if set(s) < set(stem) and j in attributes[s]]
        objection = f"it may be a part of {wholes[0].name}" if wholes else ""
        variables.append(Variable(column.words, members, True, objection))
    used = {column for members in found.values() for column in members.values()}
    for column in others:
        if column not in used:
            label = families.stray_label(column.words, found)
            objection = f"it may belong to {label}, which nobody chose" if label else ""
            variables.append(Variable(column.words, {0: column}, False, objection))
    return variables
