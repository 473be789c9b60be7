"""Drafts a spec for a wide file, which has a row for each case.

An alternative's code is its value in the choice column. Its label is its part of other columns'
names, as `car` is in time_car.
"""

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

_CLEAR_Z = 3  # the standard errors that count as clear evidence in pairing codes with labels
_LEAST_RANKED_SHARE = 0.9  # of the rows, for a group of columns to be taken as ranks


def guess_wide(choice: Profile, others: Sequence[Profile]) -> Draft:
    """Draft the alternatives and variables, and rules that drop the rows with no answer."""
    codes, labels = _codes_and_labels(choice, others)
    is_pairing_guessed = labels != codes
    names = [f"alt{a}" if a.isdecimal() and is_pairing_guessed else a for a in labels]
    options = [Option(name or code, code) for name, code in zip(names, codes, strict=True)]
    chosen = choice.column.level_indices(codes)
    draft = _draft(options, chosen, families.group(others, labels), others)
    if is_pairing_guessed:
        pairs = listing(f"{option.code} is {option.name}" for option in options)
        doubt = f"the file does not say which code of {choice.name} is which: guessed {pairs}"
        draft.doubts.append(doubt)
    if example := next((v.profiles[0] for v in draft.variables if v.shared), None):
        has_several_numbers = sum(map(str.isdecimal, example.words)) > 1
        if has_several_numbers and not example.says(vocabulary.ALTERNATIVE):
            draft.doubts.append(f"guessed which number in {example.name} is the alternative's")
    if blanks := choice.missing.sum():
        draft.keep[f"not missing({quoted(choice.name)})"] = f"no choice in {plural(blanks, 'row')}"
    for level in choice.levels:
        if level not in codes:
            rows = plural(choice.column.equals(level).sum(), "row")
            draft.keep[choice.other_than(level)] = f"{level} is no answer ({rows})"
    return draft


def guess_ranks(columns: Sequence[Profile]) -> Draft | None:
    """Draft ranked data, if three or more columns such as rank_car hold 1, 2, 3 in most rows."""
    # Group the columns by their first word, and also by their last. The rest is the label.
    groups: dict[tuple[int, str], dict[str, Profile]] = defaultdict(dict)
    for column in columns:
        name = column.words
        if len(name) > 1 and 0 < len(column.levels) <= MOST_CONSTANTS:
            for end, label in ((0, name[1:]), (-1, name[:-1])):
                groups[end, name[end]]["_".join(label)] = column
    for members in (members for members in groups.values() if len(members) > 2):
        ranks = np.array([column.column.numbers for column in members.values()])  # (J, N)
        ordered = np.sort(ranks, axis=0)  # the blanks of a partial ranking come last
        is_in_sequence = ordered == np.arange(1, len(members) + 1)[:, None]
        is_ranking = is_in_sequence[0] & (is_in_sequence | np.isnan(ordered)).all(axis=0)
        if is_ranking.mean() > _LEAST_RANKED_SHARE:
            others = [column for column in columns if column not in members.values()]
            options = [Option(label, label) for label in members]
            best = (ranks == 1).argmax(axis=0)
            draft = _draft(options, best, families.group(others, list(members)), others)
            names = {label: column.name for label, column in members.items()}
            draft.data["ranks"] = Guess(names, "CHECK that 1 is the best")
            return draft
    return None


def _draft(
    options: list[Option], chosen: Ints, by_stem: Families, others: Sequence[Profile]
) -> Draft:
    """Make each family an attribute, and each other column a characteristic.

    `chosen` is the index of each row's alternative, or -1 where there is no answer.
    """
    answered = np.flatnonzero(chosen >= 0)
    rows = np.broadcast_to(answered, (len(options), len(answered)))  # one row holds a whole case
    draft = Draft(options, rows, chosen[answered])
    draft.data["layout"] = Guess("wide", "no column groups the rows into cases")
    shared = {stem: members for stem, members in by_stem.items() if len(members) > 1}
    for stem, members in shared.items():
        draft.variables.append(Variable(stem, dict(sorted(members.items())), is_attribute=True))
    for stem, members in by_stem.items():
        if len(members) == 1:
            [(j, column)] = members.items()
            # A lone walk_time_bus may be counted in time_bus already.
            wholes = [shared[s][j] for s in shared if set(s) < set(stem) and j in shared[s]]
            objection = f"it may be a part of {wholes[0].name}" if wholes else ""
            draft.variables.append(
                Variable(column.words, members, is_attribute=True, objection=objection)
            )
    grouped = {column for members in by_stem.values() for column in members.values()}
    for column in others:
        if column not in grouped:
            label = families.stray_label(column.words, by_stem)
            objection = f"it may belong to {label}, which nobody chose" if label else ""
            draft.variables.append(
                Variable(column.words, {0: column}, is_attribute=False, objection=objection)
            )
    return draft


def _codes_and_labels(choice: Profile, others: Sequence[Profile]) -> tuple[list[str], list[str]]:
    """Return the alternatives' codes and their labels. An opt-out's label may be empty."""
    levels = choice.levels
    codes = [level for level in levels if not _is_no_answer(choice, level)]
    label_sets = families.label_sets(others)
    for labels in label_sets:
        if len(labels) > MOST_CONSTANTS and set(codes) <= set(labels):
            return labels, labels  # with no constants, those that nobody chose can stay

    # Only whole-number codes are paired with other labels. A 0 or 9 that looked like no answer is
    # an alternative after all, if there is a label for it.
    are_numbers = all(level.lstrip("-").isdecimal() for level in levels)
    pairable_sets = label_sets if are_numbers else []
    non_negative = [level for level in levels if literal_number(level) >= 0]
    one_to_one = [
        (candidate_codes, labels)
        for labels in pairable_sets
        for candidate_codes in (non_negative, codes)
        if len(labels) == len(candidate_codes)
    ]
    with_opt_outs = [(codes, labels) for labels in pairable_sets if len(labels) < len(codes)]

    # Codes that are in the columns' names are their own labels, unless other labels cover more.
    by_stem = families.group(others, levels)
    in_names = {levels[j] for members in by_stem.values() if len(members) > 1 for j in members}
    if by_stem and not any(len(labels) > len(in_names) for _, labels in one_to_one):
        codes = [level for level in levels if level in codes or level in in_names]
        return codes, codes

    for candidate_codes, labels in one_to_one + with_opt_outs:
        if by_stem := families.group(others, labels):
            chosen = choice.column.level_indices(candidate_codes)
            if paired := _pairing(chosen, len(candidate_codes), labels, by_stem):
                return candidate_codes, paired
    return codes, codes


def _is_no_answer(choice: Profile, level: str) -> bool:
    """Tell whether this is a code such as -1 or 99, or a rare 0 or 9, beside two or more others."""
    number = literal_number(level)  # NaN for text
    numbers = {literal_number(code) for code in choice.levels}
    count = len(choice.levels)
    is_symmetric_scale = count > 3 and numbers == {-code for code in numbers}  # such as -2 to 2
    if count <= 2 or is_symmetric_scale:
        return False
    if number < 0 or (number in (9, 98, 99, 998, 999, 9999) and number > 2 * count):
        return True
    continues_the_codes = number - 1 in numbers  # as 9 does after 8
    if number not in (0, 9) or continues_the_codes:
        return False
    return bool(choice.column.equals(level).mean() < RARE / 5)


def _pairing(chosen: Ints, code_count: int, labels: list[str], by_stem: Families) -> list[str]:
    """Return the label of each code, by solving an assignment problem.

    Codes and labels are paired in order, unless people would then choose what is unavailable, or
    clearly slow or dear. With more codes than labels the order counts for nothing: the codes left
    over get an empty label, and the list is empty unless the evidence is clear.
    """
    from scipy.optimize import linear_sum_assignment

    # These two are (labels, N). The burden is the rank of a time or cost within its column, less
    # the mean of those ranks in the case.
    unavailable = np.zeros((len(labels), len(chosen)), dtype=bool)
    burden = np.zeros(unavailable.shape)
    for stem, members in by_stem.items():
        values = np.array([column.column.numbers for column in members.values()])
        if all(column.says_available for column in members.values()):
            unavailable[list(members)] |= values == 0
        else:
            unavailable[list(members)] |= [column.missing for column in members.values()]
        if len(members) > 1 and (vocabulary.TIME | vocabulary.COST).intersection(stem):
            ranks = values.argsort(axis=1).argsort(axis=1) / len(chosen) - 0.5
            burden[list(members)] += (ranks - ranks.mean(axis=0)) * (values > 0).all(axis=0)
    burden = (burden - burden.mean(axis=1, keepdims=True)) / (burden.std() or 1)

    # These are (codes, labels). A z-score is negative if the code is chosen where the label's
    # burden is low, as it should be in a true pair.
    choosers = [chosen == k for k in range(code_count)]
    z_scores = np.array([burden[:, rows].sum(axis=1) / np.sqrt(rows.sum()) for rows in choosers])
    unavailable_share = np.array([unavailable[:, rows].mean(axis=1) for rows in choosers])
    is_out_of_order = np.arange(code_count)[:, None] != np.arange(len(labels))
    order_penalty = _CLEAR_Z if code_count == len(labels) else 0
    cost = z_scores + order_penalty * is_out_of_order + unavailable_share * len(chosen)
    code_indices, label_indices = linear_sum_assignment(cost)
    if code_count > len(labels) and z_scores[code_indices, label_indices].mean() > -_CLEAR_Z:
        return []
    paired = dict(zip(code_indices, label_indices, strict=True))
    return [labels[paired[k]] if k in paired else "" for k in range(code_count)]
