"""Parsing YAML into plain lists, dicts and strings, with the line of each key.

Every scalar stays text, so `yes`, `None` and `01` are what the user typed. The settings convert
them to the type that each key takes.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError

Key = tuple[str | int, ...]  # a path into the spec, such as ("data", "join", 0, "path")

# Tags are looked for in the text, as PyYAML's nodes lose a bare `!`, as in `keep: ! missing(x)`.
_TAG = re.compile(r"(?:&\S+\s+)?(!\S*)")
_TOO_DEEP = f"nested past the limit of {limits.SPEC_DEPTH} levels."


@dataclass(frozen=True)
class Origin:
    """Where a spec came from, so that messages can name the file and line of a key."""

    name: str = "spec"
    path: Path | None = None
    lines: dict[Key, int] = field(default_factory=dict)
    repeats: list[str] = field(default_factory=list)  # a message for each key that is given twice
    is_saved_fit: bool = False
    rounds_in_binary: bool = False  # a fit saved by 0.2.1 or earlier, in which 1.0 // 0.2 is 4
    # The origin of each key that was taken from another file. Such keys are one or two deep.
    other_origins: dict[Key, "Origin"] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def where(self, *key: str | int) -> str:
        """Return a key's location for a message, as in `survey.yaml:14: attributes.cost.car`."""
        if other_origin := self.other_origins.get(key[:1]) or self.other_origins.get(key[:2]):
            return other_origin.where(*key)
        line = self._nearest_line(key)
        location = f"{self.name}:{line}" if line else self.name
        dotted_key = ".".join(part for part in key if isinstance(part, str))
        return f"{location}: {dotted_key}" if dotted_key else location

    def _nearest_line(self, key: Key) -> int | None:
        """Return the line of the key or, if the file lacks it, of the nearest key above it."""
        for size in range(len(key), 0, -1):
            if line := self.lines.get(key[:size]):
                return line
        return None


def parse(text: str, name: str, path: Path | None = None) -> tuple[Any, Origin]:
    """Return the content of a YAML text, and an `Origin` with the line of each key.

    Repeated keys are only noted in the origin, to be reported with the errors of the settings.
    """
    origin = Origin(name, path)
    text = text.replace("\xa0", " ")  # no-break spaces, as pasted from a web page
    builder = _TreeBuilder(text, origin)
    documents = [builder.build(node, ()) for node in _compose(text, name)]
    if builder.truncations:
        raise InputError(*origin.repeats, *builder.truncations)
    trees = [tree for tree in documents if tree is not None]
    if len(trees) > 1:
        raise InputError(f"{name} holds several YAML documents. Keep one.")
    return (trees[0] if trees else None), origin


def _compose(text: str, name: str) -> list[yaml.Node]:
    """Return PyYAML's root node of each document in the text."""
    try:
        return list(yaml.compose_all(text, yaml.BaseLoader))
    except RecursionError:
        raise InputError(f"{name}: {_TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        lines = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
        start = f", in what starts on line {lines[0]}" if lines[0] < lines[-1] else ""
        raise InputError(
            f"{name}:{lines[-1]}: this is not valid YAML ({error.problem}{start}). Indent with "
            "spaces, and put quotes round an expression that holds any of ` { } [ ] , :"
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: this is not YAML text. Give the spec file.") from error


@dataclass
class _TreeBuilder:
    """Turns PyYAML's nodes into plain values. It expands aliases, within the limits on a spec."""

    text: str
    origin: Origin  # its lines and repeats are filled in here
    value_count: int = 0
    # A message for each expression that YAML has cut short at a comma.
    truncations: list[str] = field(default_factory=list)

    def build(self, node: yaml.Node, key: Key) -> Any:
        """Return the value of the node at `key`. A blank that is not in quotes is None."""
        self.value_count += 1
        if len(key) > limits.SPEC_DEPTH:
            raise self._error(node, _TOO_DEEP)
        if self.value_count > limits.SPEC_VALUES:
            problem = f"past the limit of {limits.SPEC_VALUES:,} values, aliases written out."
            raise self._error(node, problem)
        has_text = node.end_mark.index > node.start_mark.index
        if has_text and (tag := _TAG.match(self.text, node.start_mark.index)):
            raise self._error(node, f"a spec takes no YAML tag ({tag[1]}). Put it in quotes.")
        if isinstance(node, yaml.ScalarNode):
            return node.value.strip() if node.value or node.style else None
        if isinstance(node, yaml.MappingNode):
            return self._build_mapping(node, key)
        return [self.build(item, (*key, index)) for index, item in enumerate(node.value)]

    def _build_mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        """Return a mapping's entries, over any that it merges in with YAML's `<<`."""
        merged: dict[str, Any] = {}
        entries: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name = self.build(name_node, (*key, "?"))
            if not isinstance(name, str):
                raise self._error(name_node, "a key must be a name. Put this one in quotes.")
            entry_key = (*key, name)
            earlier_line = self.origin.lines.get(entry_key)
            self.origin.lines[entry_key] = name_node.start_mark.line + 1
            value = self.build(value_node, entry_key)
            where = self.origin.where(*entry_key)

            # The rest of an expression that was cut short is read as keys with no values.
            may_be_fragment = self.truncations and value is None
            if name in entries and not may_be_fragment:
                repeat = f"{where}: given twice (first on line {earlier_line}). Keep one."
                self.origin.repeats.append(repeat)
            is_bare_in_braces = node.flow_style and isinstance(value, str) and not value_node.style
            if is_bare_in_braces and value.count("(") > value.count(")"):
                self.truncations.append(
                    f"{where}: `{value}` is cut short, since YAML splits at a comma inside {{ }}. "
                    "Put the expression in quotes."
                )

            sources = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    merged = source | merged  # the earlier source wins
            else:
                entries[name] = value
        return merged | entries

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.origin.name}:{node.start_mark.line + 1}: {problem}")
