"""YAML text to plain lists, dicts and strings, with the line of each.

Every scalar stays text, so `yes`, `None` and `01` are what the user typed. The settings convert
them to the type that each key takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError, refuse

Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Origin:
    """Where a spec came from."""

    name: str = "spec"
    path: Path | None = None
    lines: dict[Key, int] = field(default_factory=dict)
    repeats: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def where(self, *key: str | int) -> str:
        """`survey.yaml:14: attributes.cost.car`"""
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
        return _Reader(yaml.parse(text, yaml.BaseLoader), origin).document(), origin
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


def _height(tree: Any) -> int:
    if not isinstance(tree, dict | list):
        return 0
    return 1 + max(map(_height, tree.values() if isinstance(tree, dict) else tree), default=0)


class _Reader:
    """Builds the tree from YAML's events, so that the limits stop a huge one early."""

    def __init__(self, events: Iterator[Any], origin: Origin) -> None:
        self.events, self.origin = events, origin
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.problems: list[str] = []

    def document(self) -> Any:
        starts = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        trees = [self.value(event, ()) for event in starts]
        trees = [tree for tree in trees if tree is not None]
        refuse(self.problems and self.origin.repeats + self.problems)
        if len(trees) > 1:
            raise InputError(f"{self.origin.name} holds several YAML documents. Keep one.")
        return trees[0] if trees else None

    def fail(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.origin.name}:{event.start_mark.line + 1}: {problem}")

    def value(self, event: Any, key: Key) -> Any:
        before = self.size
        self.size += 1
        self.check_depth(event, len(key))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, key)
        if event.tag:
            raise self.fail(event, f"a spec takes no YAML tag ({event.tag}). Put it in quotes.")
        self.check_size(event)
        result = self.build(event, key)
        if event.anchor:
            self.anchors[event.anchor] = (result, self.size - before)
        return result

    def build(self, event: Any, key: Key) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            return event.value.strip() if event.value or event.style else None
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.value(item, (*key, i)) for i, item in enumerate(self.members())]
        return self.mapping(key, flow=bool(event.flow_style))

    def members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def alias(self, event: Any, key: Key) -> Any:
        if event.anchor not in self.anchors:
            raise self.fail(event, f"*{event.anchor} follows no finished &{event.anchor}.")
        result, size = self.anchors[event.anchor]
        self.size += size
        self.check_size(event)
        self.check_depth(event, len(key) + _height(result))
        return result

    def check_depth(self, event: Any, depth: int) -> None:
        if depth > limits.SPEC_DEPTH:
            raise self.fail(event, f"nested past the limit of {limits.SPEC_DEPTH} levels.")

    def check_size(self, event: Any) -> None:
        if self.size > limits.SPEC_VALUES:
            problem = f"past the limit of {limits.SPEC_VALUES:,} values, aliases written out."
            raise self.fail(event, problem)

    def mapping(self, key: Key, flow: bool) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        is_cut = False
        for event in self.members():
            name = self.value(event, (*key, "?"))
            if not isinstance(name, str):
                raise self.fail(event, "a key must be a name. Put this one in quotes.")
            first = self.origin.lines.get((*key, name))
            self.origin.lines[(*key, name)] = event.start_mark.line + 1
            start = next(self.events)
            value = self.value(start, (*key, name))
            where = self.origin.where(*key, name)
            if name in own and not (is_cut and value is None):
                repeat = f"{where}: given twice (first on line {first}). Keep one."
                self.origin.repeats.append(repeat)
            is_bare = flow and isinstance(value, str) and not getattr(start, "style", True)
            if is_bare and value.count("(") > value.count(")"):
                is_cut = True
                self.problems.append(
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
