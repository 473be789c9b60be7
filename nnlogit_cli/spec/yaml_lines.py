"""YAML text to plain lists, dicts and strings, with the line of each.

Every scalar stays text, so `yes`, `None` and `01` are what the user typed. The settings convert
them to the type that each key takes.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError, refuse

Key = tuple[str | int, ...]

_TAG = re.compile(r"(?:&\S+\s+)?(!\S*)")  # a node forgets a bare `!`, as in `keep: ! missing(x)`
_TOO_DEEP = f"nested past the limit of {limits.SPEC_DEPTH} levels."


@dataclass(frozen=True)
class Origin:
    """Where a spec came from."""

    name: str = "spec"
    path: Path | None = None
    lines: dict[Key, int] = field(default_factory=dict)
    repeats: list[str] = field(default_factory=list)
    is_saved_fit: bool = False
    rounds_in_binary: bool = False  # a fit saved by 0.2.1 or earlier, in which 1.0 // 0.2 is 4
    lenders: dict[Key, "Origin"] = field(default_factory=dict)  # of keys from another file

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def where(self, *key: str | int) -> str:
        """`survey.yaml:14: attributes.cost.car`"""
        if lender := self.lenders.get(key[:1]) or self.lenders.get(key[:2]):
            return lender.where(*key)
        known = (self.lines.get(key[:size]) for size in range(len(key), 0, -1))
        line = next(filter(None, known), None)
        place = f"{self.name}:{line}" if line else self.name
        dotted = ".".join(part for part in key if isinstance(part, str))
        return f"{place}: {dotted}" if dotted else place


def parse(text: str, name: str, path: Path | None = None) -> tuple[Any, Origin]:
    """Repeated keys are left in the origin, to be reported with the settings' own faults."""
    origin = Origin(name, path)
    text = text.replace("\xa0", " ")  # as pasted from a web page
    try:
        nodes = list(yaml.compose_all(text, yaml.BaseLoader))
    except RecursionError:
        raise InputError(f"{name}: {_TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        line = marks[-1].line + 1
        start = f", in what starts on line {marks[0].line + 1}" if marks[0].line + 1 < line else ""
        raise InputError(
            f"{name}:{line}: this is not valid YAML ({error.problem}{start}). Indent with spaces, "
            "and put quotes round an expression that holds any of ` { } [ ] , :"
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: this is not YAML text. Give the spec file.") from error
    walk = _Walk(text, origin)
    trees = [tree for node in nodes if (tree := walk.value(node, ())) is not None]
    refuse(walk.cut_short and origin.repeats + walk.cut_short)
    if len(trees) > 1:
        raise InputError(f"{name} holds several YAML documents. Keep one.")
    return trees[0] if trees else None, origin


@dataclass
class _Walk:
    """Writes out PyYAML's nodes, aliases included, within the limits."""

    text: str
    origin: Origin
    size: int = 0
    cut_short: list[str] = field(default_factory=list)

    def fail(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.origin.name}:{node.start_mark.line + 1}: {problem}")

    def value(self, node: yaml.Node, key: Key) -> Any:
        self.size += 1
        if len(key) > limits.SPEC_DEPTH:
            raise self.fail(node, _TOO_DEEP)
        if self.size > limits.SPEC_VALUES:
            problem = f"past the limit of {limits.SPEC_VALUES:,} values, aliases written out."
            raise self.fail(node, problem)
        if node.end_mark.index > node.start_mark.index and (
            tag := _TAG.match(self.text, node.start_mark.index)
        ):
            raise self.fail(node, f"a spec takes no YAML tag ({tag[1]}). Put it in quotes.")
        if isinstance(node, yaml.ScalarNode):
            return node.value.strip() if node.value or node.style else None
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, key)
        return [self.value(item, (*key, index)) for index, item in enumerate(node.value)]

    def mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name = self.value(name_node, (*key, "?"))
            if not isinstance(name, str):
                raise self.fail(name_node, "a key must be a name. Put this one in quotes.")
            first = self.origin.lines.get((*key, name))
            self.origin.lines[(*key, name)] = name_node.start_mark.line + 1
            value, where = self.value(value_node, (*key, name)), self.origin.where(*key, name)
            if name in own and not (self.cut_short and value is None):
                repeat = f"{where}: given twice (first on line {first}). Keep one."
                self.origin.repeats.append(repeat)
            is_bare = node.flow_style and isinstance(value, str) and not value_node.style
            if is_bare and value.count("(") > value.count(")"):
                self.cut_short.append(
                    f"{where}: `{value}` is cut short, since YAML splits at a comma inside {{ }}. "
                    "Put the expression in quotes."
                )
            shared = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(part, dict) for part in shared):
                for part in shared:
                    merged = part | merged
            else:
                own[name] = value
        return merged | own
