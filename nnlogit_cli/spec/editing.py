"""Adding models to the text of a spec, while keeping its comments and layout."""

import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN, expanded
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Key, parse
from nnlogit_cli.text import decode

_ANCHOR = re.compile(r"&\S+\s+")


class _Edit(NamedTuple):
    """The replacement of `text[start:stop]`."""

    start: int
    stop: int
    replacement: str


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people write a spec: multi-line texts as blocks, flat lists in brackets, and
    None as a blank."""

    def represent_none(self, data: None) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:null", "")

    def represent_str(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    def represent_list(self, items: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(type(None), _Dumper.represent_none)
_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def dump(tree: Any, is_flow: bool = False) -> str:
    """Return a tree as YAML, in block style or, if `is_flow`, on one line in brackets."""
    return yaml.dump(
        tree,
        Dumper=_Dumper,
        default_flow_style=is_flow,
        sort_keys=False,
        allow_unicode=True,
        width=math.inf if is_flow else 80,
    )


def _dump_without_brackets(collection: list[Any] | dict[str, Any]) -> str:
    return dump(collection, is_flow=True).strip()[1:-1]


def with_models(
    spec: Spec, models: Mapping[str, Any], remark: str, target: Path, data: Path | None = None
) -> str:
    """Return the text of the spec with `models` added, under `remark` as a comment.

    The text is to be saved at `target`, so relative paths are changed to reach the same files from
    there. `data` replaces the data file.

    The original text is edited and then parsed again. If it does not say what it should, as when an
    edit reaches another key through a YAML alias, the spec is written afresh, without its comments.
    """
    text = decode(spec.file.read_bytes(), spec.origin.name) if spec.file else dump(spec.plain())
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"

    tree, _ = parse(text, spec.origin.name)
    existing_models = tree.get("models") or {}
    if not existing_models:  # the default model must now be stated, or it would be lost
        models = {"linear": {"utility": "linear"}, **models}
    tree["models"] = {**existing_models, **models}
    paths = dict(_changed_paths(tree, spec, target, data))
    for key, path in paths.items():
        file_entry = reduce(getitem, key[:-1], tree)
        file_entry["path"] = path

    rewritten = f"# {remark}\n{dump(tree)}"
    edited = _edit_text(text, paths, models, remark)
    result = edited if _parse_alike(edited, rewritten) else rewritten
    return result.replace("\n", newline)


def _changed_paths(
    tree: dict[str, Any], spec: Spec, target: Path, data: Path | None
) -> Iterator[tuple[Key, str]]:
    """Yield the key of each path that must change, with its new value."""
    old_folder = (spec.file.parent if spec.file else Path()).resolve()
    new_folder = target.resolve().parent
    for key, entry in _file_entries(tree["data"]).items():
        path = entry.get("path") if entry else None
        if not path:
            continue
        if data and key == ("data",):
            yield (*key, "path"), _path_from(new_folder, data)
        elif old_folder != new_folder and path != STDIN and not expanded(path).is_absolute():
            yield (*key, "path"), _path_from(new_folder, old_folder / path)


def _file_entries(data_section: dict[str, Any]) -> dict[Key, Any]:
    """Return the entries that may have a `path`, by key. One that is absent is None."""
    entries: dict[Key, Any] = {
        ("data",): data_section,
        ("data", "alternatives"): data_section.get("alternatives"),
    }
    joins = data_section.get("join")
    if isinstance(joins, list):
        entries |= {("data", "join", index): join for index, join in enumerate(joins)}
    else:
        entries["data", "join"] = joins
    return entries


def _path_from(folder: Path, file: Path) -> str:
    """Return the file's path relative to the folder, or absolute if they share only the root."""
    file = file.parent.resolve() / file.name  # a file that is a symbolic link keeps its name
    is_near = file.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()


def _parse_alike(edited: str, expected: str) -> bool:
    """Return whether the edited text is valid, and has the same content as the expected one."""
    try:
        tree, origin = parse(edited, "")
    except InputError:
        return False
    has_repeated_keys = bool(origin.repeats)
    return not has_repeated_keys and tree == parse(expected, "")[0]


def _edit_text(text: str, paths: Mapping[Key, str], models: Mapping[str, Any], remark: str) -> str:
    """Return the text with the paths replaced and the models inserted."""
    # As `parse` does, take no-break spaces as spaces, and pass over empty documents.
    documents = yaml.compose_all(text.replace("\xa0", " "), yaml.BaseLoader)
    [root] = [node for node in documents if isinstance(node, yaml.MappingNode)]
    edits = {_insert_models(text, root, models, remark)}  # a set, as aliases share their node
    for key, path in paths.items():
        if node := reduce(_child, key, root):
            edits.add(_replace_scalar(text, node, path))
    for edit in sorted(edits, reverse=True):  # last first, so that the others' positions hold
        text = text[: edit.start] + edit.replacement + text[edit.stop :]
    return text


def _child(node: Any, key: str | int) -> Any:
    """Return the node under a key, or None if the key is absent or comes through a YAML merge."""
    if node is None:
        return None
    if isinstance(node, yaml.MappingNode):
        return next((value for name, value in node.value if name.value == key), None)
    return node.value[key]


def _replace_scalar(text: str, node: yaml.Node, value: str) -> _Edit:
    """Replace a scalar, but keep its anchor and the line ends that close a block scalar."""
    anchor = _ANCHOR.match(text, node.start_mark.index)
    start = anchor.end() if anchor else node.start_mark.index
    stop = len(text[: node.end_mark.index].rstrip())
    return _Edit(start, stop, _dump_without_brackets([value]))


def _insert_models(text: str, root: Any, models: Mapping[str, Any], remark: str) -> _Edit:
    """Insert the models after the last one, in the style of the mapping that holds it."""
    mapping = _child(root, "models")
    entries = dict(models)
    if isinstance(mapping, yaml.ScalarNode):  # `models:` with nothing under it
        in_braces = dump(entries, is_flow=True).strip()
        return _Edit(mapping.start_mark.index, mapping.end_mark.index, f" {in_braces}")
    if mapping is None:
        mapping = root
        entries = {"models": entries}
    new_lines = f"# {remark}\n{dump(entries)}"
    if not mapping.flow_style:
        return _append_to_block(text, mapping, new_lines)
    source = text[mapping.start_mark.index : mapping.end_mark.index]
    # Rewriting as a block copies only each entry's text, so it could lose a comment or an alias.
    has_comment_or_alias = any(sign in source for sign in "#*&")
    if root.flow_style or has_comment_or_alias:  # the braces must stay
        _, last_value = mapping.value[-1]
        end = last_value.end_mark.index
        return _Edit(end, end, f", {_dump_without_brackets(entries)}")
    return _rewrite_as_block(text, mapping, new_lines, indent=_key_column(root) + 2)


def _key_column(mapping: Any) -> int:
    first_key, _ = mapping.value[0]
    return first_key.start_mark.column


def _append_to_block(text: str, mapping: Any, new_lines: str) -> _Edit:
    """Add lines to a block mapping, before any blank lines and comments that follow it."""
    # A block's end mark is at whatever comes next, so the line that holds the mark is left out.
    lines = text[: mapping.end_mark.index].split("\n")[:-1]
    while not lines[-1].strip() or lines[-1].startswith("#"):
        lines.pop()
    end = len("\n".join(lines)) + 1
    return _Edit(end, end, textwrap.indent(new_lines, " " * _key_column(mapping)))


def _rewrite_as_block(text: str, mapping: Any, new_lines: str, indent: int) -> _Edit:
    """Rewrite a mapping in braces with one entry a line, and add the new lines after those."""
    old_lines = [text[key.start_mark.index : value.end_mark.index] for key, value in mapping.value]
    block = textwrap.indent("\n".join([*old_lines, new_lines.rstrip()]), " " * indent)
    start = len(text[: mapping.start_mark.index].rstrip(" "))
    line_end = text.index("\n", mapping.end_mark.index)
    trailing_comment = text[mapping.end_mark.index : line_end]
    return _Edit(start, line_end, f"{trailing_comment}\n{block}")
