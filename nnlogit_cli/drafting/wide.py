"""Guesses for a file with a row for each case."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nnlogit_cli.arrays import Ints
from nnlogit_cli.drafting import families, vocabulary
from nnlogit_cli.drafting.columns import MOST_CONSTANTS, RARE, Profile
from nnlogit_cli.drafting.draft import Draft, Guess, Option, Variable
from nnlogit_cli.drafting.families import Families
from nnlogit_cli.expressions.syntax import quoted
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.text import listing, plural

_CLEAR = 3  # standard errors


def guess_wide(choice: Profile, others: Sequence[Profile]) -> Draft:
    codes, labels = _alternatives(choice, others)
    is_paired = labels != codes
    names = [f"alt{a}" if a.isdecimal() and is_paired else a for a in labels]
    options = [Option(name or code, code) for name, code in zip(names, codes, strict=True)]
    draft = _draft(
        options, choice.column.level_indices(codes), families.group(others, labels), others
    )
    if is_paired:
        pairs = listing(f"{option.code} is {option.name}" for option in options)
        doubt = f"the file does not say which code of {choice.name} is which: guessed {pairs}"
        draft.doubts.append(doubt)
    for column in next((v.profiles for v in draft.variables if v.shared), [])[:1]:
        if sum(map(str.isdecimal, column.words)) > 1 and not column.says(vocabulary.ALTERNATIVE):
            draft.doubts.append(f"guessed which number in {column.name} is the alternative's")
    name = quoted(choice.name)
    if blank := choice.missing.sum():
        draft.keep[f"not missing({name})"] = f"no choice in {plural(blank, 'row')}"
    for level in (level for level in choice.levels if level not in codes):
        rows = plural(choice.column.equals(level).sum(), "row")
        draft.keep[choice.other_than(level)] = f"{level} is no answer ({rows})"
    return draft


def guess_ranks(columns: Sequence[Profile]) -> Draft | None:
    """A column for each alternative, and in every row their values run 1, 2, 3."""
    groups: dict[tuple[int, str], dict[str, Profile]] = defaultdict(dict)
    for column in columns:
        if len(name := column.words) > 1 and 0 < len(column.levels) <= MOST_CONSTANTS:
            for end, label in ((0, name[1:]), (-1, name[:-1])):
                groups[end, name[end]]["_".join(label)] = column
    for members in (members for members in groups.values() if len(members) > 2):
        ranks = np.array([column.column.numbers for column in members.values()])
        ordered = np.sort(ranks, axis=0) - np.arange(len(members))[:, None]
        if ((ordered[0] == 1) & ((ordered == 1) | np.isnan(ordered)).all(axis=0)).mean() > 0.9:
            rest = [column for column in columns if column not in members.values()]
            options, best = [Option(a, a) for a in members], (ranks == 1).argmax(axis=0)
            draft = _draft(options, best, families.group(rest, list(members)), rest)
            names = {label: column.name for label, column in members.items()}
            draft.data["ranks"] = Guess(names, "CHECK that 1 is the best")
            return draft
    return None


def _draft(options: list[Option], chosen: Ints, found: Families, rest: Sequence[Profile]) -> Draft:
    rows = np.flatnonzero(chosen >= 0)
    draft = Draft(options, np.broadcast_to(rows, (len(options), len(rows))), chosen[rows])
    draft.data["layout"] = Guess("wide", "no column groups the rows into cases")
    shared = [stem for stem, members in found.items() if len(members) > 1]
    draft.variables = [Variable(stem, dict(sorted(found[stem].items())), True) for stem in shared]
    for stem, members in found.items():
        for j, column in members.items() if stem not in shared else ():
            wholes = [found[s][j] for s in shared if set(s) < set(stem) and j in found[s]]
            objection = f"it may be a part of {wholes[0].name}" if wholes else ""
            draft.variables.append(Variable(column.words, members, True, objection))
    used = {column for members in found.values() for column in members.values()}
    for column in (column for column in rest if column not in used):
        label = families.stray_label(column.words, found)
        objection = f"it may belong to {label}, which nobody chose" if label else ""
        draft.variables.append(Variable(column.words, {0: column}, False, objection))
    return draft


def _alternatives(choice: Profile, others: Sequence[Profile]) -> tuple[list[str], list[str]]:
    """Their codes, and the label that each has in the columns' names, or none."""
    levels = choice.levels
    codes = [level for level in levels if not _is_no_answer(choice, level)]
    numbered = all(level.lstrip("-").isdecimal() for level in levels)
    label_sets = families.label_sets(others)
    for labels in label_sets:
        if len(labels) > MOST_CONSTANTS and set(codes) <= set(labels):
            return labels, labels  # with no constants, those that nobody chose can stay
    fitting = [
        (listed, labels)
        for labels in label_sets
        for listed in ([level for level in levels if literal_number(level) >= 0], codes)
        if numbered and len(labels) == len(listed)
    ]
    found = families.group(others, levels)
    covered = {levels[j] for members in found.values() if len(members) > 1 for j in members}
    if found and not any(len(labels) > len(covered) for _, labels in fitting):
        codes = [level for level in levels if level in codes or level in covered]
        return codes, codes
    fewer = [(codes, labels) for labels in label_sets if numbered and len(labels) < len(codes)]
    for listed, labels in fitting + fewer:
        found = families.group(others, labels)
        if found and (
            paired := _pairing(choice.column.level_indices(listed), len(listed), labels, found)
        ):
            return listed, paired
    return codes, codes


def _is_no_answer(choice: Profile, level: str) -> bool:
    """A code such as -1 or 99, or a rare 0 or 9, beside two or more others."""
    number, numbers = literal_number(level), {literal_number(code) for code in choice.levels}
    count = len(choice.levels)
    is_scale = count > 3 and numbers == {-code for code in numbers}
    is_apart = number < 0 or (number in (9, 98, 99, 998, 999, 9999) and number > 2 * count)
    is_rare = number in (0, 9) and number - 1 not in numbers
    is_rare = is_rare and bool(choice.column.equals(level).mean() < RARE / 5)
    return count > 2 and not is_scale and (is_apart or is_rare)


def _pairing(chosen: Ints, count: int, labels: list[str], found: Families) -> list[str]:
    """The label for each code: in order, unless people then choose the absent, slow or dear."""
    from scipy.optimize import linear_sum_assignment

    absent = np.zeros((len(labels), len(chosen)), dtype=bool)
    burden = np.zeros(absent.shape)
    for stem, members in found.items():
        values = np.array([column.column.numbers for column in members.values()])
        is_flag = all(column.says_available for column in members.values())
        absent[list(members)] |= values == 0 if is_flag else [c.missing for c in members.values()]
        if len(members) > 1 and (vocabulary.TIME | vocabulary.COST).intersection(stem):
            ranks = values.argsort(axis=1).argsort(axis=1) / len(chosen) - 0.5
            burden[list(members)] += (ranks - ranks.mean(axis=0)) * (values > 0).all(axis=0)
    burden = (burden - burden.mean(axis=1, keepdims=True)) / (burden.std() or 1)
    groups = [chosen == k for k in range(count)]
    deterred = np.array([burden[:, group].sum(axis=1) / np.sqrt(group.sum()) for group in groups])
    clashes = np.array([absent[:, group].mean(axis=1) for group in groups])
    moved = np.subtract.outer(np.arange(count), np.arange(len(labels))) != 0
    cost = deterred + _CLEAR * moved * (count == len(labels)) + clashes * len(chosen)
    codes, places = linear_sum_assignment(cost)
    if count > len(labels) and deterred[codes, places].mean() > -_CLEAR:
        return []
    paired = dict(zip(codes, places, strict=True))
    return [labels[paired[k]] if k in paired else "" for k in range(count)]
