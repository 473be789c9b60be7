"""A `Draft` as commented YAML. Every suggestion is valid once its `# ` is taken away."""

import math
import re
from collections.abc import Iterator

import yaml

from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.draft import Draft, Option, Variable
from nnlogit_cli.expressions.syntax import quoted

_COMMENT_COLUMN = 34
_WIDEST_FLOW = 70
_DATA_KEYS = "layout choice ranks counts count case alternative respondent market missing"
_HEAD = """\
# Drafted by `nnlogit init` from the file's names and values. Check each line marked "guess".
# To use a suggestion, take away its "# ". `nnlogit check` shows what the spec then means.
"""


def as_yaml(draft: Draft, title: str, path: str, sheet: str | None = None) -> str:
    used = [v for v in draft.variables if v.is_attribute and not v.objection and not v.is_category]
    lines = [
        *_HEAD.splitlines(),
        f"title: {scalar(title)}",
        *_data(draft, path, sheet),
        *_alternatives(draft),
        *_variables(draft, "attributes", "guess: these differ by alternative"),
        *_variables(draft, "characteristics", "guess: these have one value a case"),
        *_signs(used),
        *_ratios(used),
        *_models(draft, used),
    ]
    return "\n".join(lines) + "\n"


def _line(text: str, comment: str = "") -> str:
    inline = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in comment)
    return f"{text:<{_COMMENT_COLUMN - 2}}  # {inline}" if comment else text


def scalar(text: str) -> str:
    """YAML that any reader takes for this text, also inside [ ] and { }."""
    plain = re.fullmatch(r"-?\w[\w./-]*|\.{0,2}/[\w./-]+|[^\W\d][\w.()=!<> -]*[\w)]", text)
    try:
        if plain and str(yaml.safe_load(text)) == text and text not in ("True", "False"):
            return text
    except ValueError:  # it looks like a date, and is none
        pass
    style = "'" if '"' in text and text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, allow_unicode=True, width=math.inf).strip()


def _data(draft: Draft, path: str, sheet: str | None) -> Iterator[str]:
    yield "data:"
    yield f"  path: {scalar(path)}"
    if sheet:
        yield f"  sheet: {scalar(sheet)}"
    for key in _DATA_KEYS.split():
        if guess := draft.data.get(key):
            yield _line(f"  {key}: {_flow(guess.value)}", guess.reason and f"guess: {guess.reason}")
    if keep := draft.keep:
        yield _line(f"  keep: {scalar(' and '.join(keep))}", f"guess: {'; '.join(keep.values())}")
    if weight := draft.weight:
        yield _line(f"  # weight: {scalar(quoted(weight.name))}", "if it is a sampling weight")


def _flow(value: str | tuple[str, ...] | dict[str, str]) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{scalar(key)}: {scalar(text)}' for key, text in value.items())}}}"
    return scalar(value) if isinstance(value, str) else f"[{', '.join(map(scalar, value))}]"


def _alternatives(draft: Draft) -> Iterator[str]:
    if not draft.is_listed:
        return
    first = draft.options[0].name
    naming = f". Name one as in `car: {{code: {first}}}`" if first.isdecimal() else ""
    yield _line("alternatives:", f"guess: the first is the base{naming}")
    is_paired = any(option.code != option.name for option in draft.options)
    for option in draft.options:
        entries = {"code": option.code} if option.code != option.name else {}
        entries |= {"available": option.available} if option.available else {}
        note = "availability" if option.available else ""
        note = "CHECK that this code goes with these columns" if is_paired else note
        yield _line(f"  {scalar(option.name)}: {_flow(entries)}", note and f"guess: {note}")


def _variables(draft: Draft, section: str, comment: str) -> Iterator[str]:
    listed = [v for v in draft.variables if v.is_attribute == (section == "attributes")]
    if not listed:
        return
    # An editor would flag a key that has only comments under it.
    is_empty = all(variable.objection for variable in listed)
    yield f"# {section}:" if is_empty else _line(f"{section}:", comment)
    for variable in sorted(listed, key=lambda variable: bool(variable.objection)):
        first, *rest = _entry(variable, draft.options)
        note = "guess: level codes. For amounts, drop category() or use map()" * variable.is_coded
        indent = "#   " if is_empty else "  # " if variable.objection else "  "
        note = f"left out: {variable.objection}" if variable.objection else note
        yield _line(indent + first, note)
        yield from (indent + line for line in rest)


def _entry(variable: Variable, options: list[Option]) -> list[str]:
    key, form = scalar(variable.name), "category({})" if variable.is_category else "{}"
    if column := _one_pattern(variable, options):
        return [f"{key}: {scalar(form.format(quoted(column)))}"]
    each = {options[j].name: form.format(quoted(c.name)) for j, c in variable.columns.items()}
    if len(flow := f"{key}: {_flow(each)}") <= _WIDEST_FLOW:
        return [flow]
    return [f"{key}:", *(f"  {scalar(name)}: {scalar(text)}" for name, text in each.items())]


def _one_pattern(variable: Variable, options: list[Option]) -> str | None:
    """One column name that serves every alternative, with {alt} in it if need be."""
    names = [column.name for column in variable.columns.values()]
    if variable.is_attribute and len(names) < len(options):
        return None
    if len(set(names)) == 1:
        return names[0]
    for split in (names[0].partition, names[0].rpartition):
        start, _, end = split(options[0].name)
        if names == [start + option.name + end for option in options]:
            return f"{start}{{alt}}{end}"
    return None


def _saying(attributes: list[Variable], meaning: frozenset[str]) -> list[str]:
    return [variable.name for variable in attributes if meaning.intersection(variable.words)]


def _signs(attributes: list[Variable]) -> Iterator[str]:
    signs = dict.fromkeys(_saying(attributes, vocabulary.BURDEN), "negative")
    signs |= dict.fromkeys(_saying(attributes, vocabulary.BENEFIT), "positive")
    if signs:
        yield _line("# signs:", "audited in every model, and enforced by monotone")
        yield from (f"#   {scalar(name)}: {sign}" for name, sign in signs.items())


def _ratios(attributes: list[Variable]) -> Iterator[str]:
    costs = _saying(attributes, vocabulary.COST)
    times = [name for name in _saying(attributes, vocabulary.TIME) if name not in costs]
    if costs and times:
        yield _line("# ratios:", "add times: 60 to turn money a minute into money an hour")
        for name in times:
            yield f"#   {scalar(f'value_of_{name}')}: {_flow({'of': name, 'per': costs[0]})}"


def _models(draft: Draft, attributes: list[Variable]) -> Iterator[str]:
    yield _line("models:", "`nnlogit compare` tests them on unseen cases")
    if not draft.has_constants:
        yield _line("  linear: {utility: linear, constants: false}", "the rows' attributes alone")
        return
    yield "  linear: {utility: linear}"
    yield _line("  # nn1: {utility: nn1, nodes: [1, 2]}", "a small network as the utility")
    yield _line("  # monotone: {utility: monotone}", "a network that keeps to the signs")
    if len(draft.options) > 2:
        pair = ", ".join(scalar(option.name) for option in draft.options[:2])
        nested = f"  # nested: {{utility: linear, nests: {{similar: [{pair}]}}}}"
        yield _line(nested, "list close substitutes")
    if attributes and "respondent" in draft.data:
        taste = [*_saying(attributes, vocabulary.TIME), attributes[0].name][0]
        mixed = f"  # mixed: {{utility: linear, random: {_flow({taste: 'normal'})}}}"
        yield _line(mixed, "tastes that differ between people")
