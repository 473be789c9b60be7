"""Writes the pages that come from the code: `python tasks.py docs`."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from click.testing import CliRunner

from nnlogit_cli.cli.main import cli
from nnlogit_cli.models.networks import ann, monotone, nn_logit
from nnlogit_cli.spec.load import json_schema
from nnlogit_cli.spec.model_settings import SETTINGS, utilities_with

FOLDER = Path(__file__).parent
Schema = dict[str, Any]

_NOTICE = "<!-- Written by docs/generate.py. Change that or the code: `python tasks.py docs`. -->"

# What --table takes: in the formats for reading, and in CSV, whose default comes first.
TABLES = {
    "check": ("counts ranges utilities giveaways problems", "ranges counts models giveaways"),
    "fit": (
        "models coefficients tastes weights success side_by_side ratios curves "
        "conditional_means classes class_counts class_probabilities intervals odds_ratios",
        "coefficients models ratios tastes conditional_means classes class_probabilities success "
        "odds_ratios",
    ),
    "compare": (
        "models prediction respondents likelihood_ratios ratios intervals steps answers verdict",
        "models coefficients ratios tastes success likelihood_ratios steps answers giveaways",
    ),
    "improve": (
        "steps prediction ladder coefficients ratios elasticities answers",
        "steps ladder models coefficients ratios elasticities success likelihood_ratios answers "
        "giveaways",
    ),
    "transfer": ("transfers success", "transfers"),
    "elasticities": ("direct cross marginal cross_marginal discrete", "elasticities"),
    "scenario": (
        "scenarios sweeps totals ranges optima constants welfare",
        "scenarios totals optima constants welfare extrapolation",
    ),
    "predict": ("predictions", "predictions"),
    "export": ("utilities", "utilities membership nests cuts availability coefficients covariance"),
}

_CLI = """\
# Command reference

{commands}

`SPEC` is a [spec](spec.md). With none named, a command takes `nnlogit.yaml` in the current folder,
or else the bundled give-way example (simulated data). Every command takes `-h` or `--help`, and
`nnlogit --version` prints the version.

{sections}

## Formats and tables

Results go to standard output; progress and notes go to standard error. `--format` is `table`,
`json`, `csv`, `markdown` or `latex`: see [output](output.md). JSON always holds the whole result.
CSV holds one table, by default the first listed here. A table exists only where the result has
something to put in it.

{tables}

## Exit status

| status | meaning |
|---|---|
| 0 | Done. |
| 2 | A bad spec, data file or option. |
| 3 | A model has no estimate or did not converge. The other models still print. |
| 130 | Interrupted. |
"""

EXAMPLE = """\
title: Sydney to Melbourne
data:
  path: travelmode.csv        # relative to the spec
  layout: long                # a row for each case and alternative
  case: individual
  alternative: mode
  choice: choice              # 1 on the chosen row
alternatives:
  air: {code: 1}              # its value in the column `mode`
  train: {code: 2}
  bus: {code: 3}
  car: {code: 4}
base: car
attributes:                   # differ by alternative
  cost: invc
  time: invt / 60             # an expression over columns
  wait: {air: ttme, train: ttme, bus: ttme}   # 0 for the one left out
characteristics:              # one value a case
  income: log(hinc)
signs: {cost: negative, time: negative}
ratios:
  value_of_time: {of: time, per: cost}
split: {folds: 5}
scenarios:
  dearer_air:
    set: {invc: {air: invc * 1.2}}
models:
  linear: {utility: linear}
  nested: {utility: linear, nests: {ground: [train, bus, car]}}
  nn1: {utility: nn1, nodes: [1, 2]}          # the rows nn1-1 and nn1-2
"""

_SPEC = """\
# Spec reference

A spec is a YAML file that names the data, the variables and the models. `nnlogit init FILE` drafts
one. This one runs on the data that `nnlogit init --example travelmode` copies:

```yaml
{example}```

An unknown or repeated key is an error, and a key left blank takes its default. `yes`, `no` and
`None` are ordinary names. Put quotes round an expression that starts with a backtick or `{{`, or
that holds a comma or `{{alt}}` inside `{{ }}`.

This page lists the keys. For what they mean, see [data](data.md) (files, layouts),
[variables](variables.md),
[models](models.md), [comparing](compare.md) (splits, signs) and [forecasting](forecasting.md)
(scenarios). [Python](python.md) takes the same keys as a dict.

{sections}

## Coefficient names

Results use these names, as do `fixed` and `random` for the coefficients that they take.

| name | what it is |
|---|---|
| `asc[car]` | The constant of an alternative other than the base. |
| `time` | An attribute. |
| `time[car]` | An attribute listed in `specific`, for one alternative. |
| `income[car]` | A characteristic, for an alternative other than the base. |
| `purpose=work[car]` | A level of a `category()`. |
| `lambda[ground]` | A nest's parameter; `lambda` with `shared_lambda`. |
| `sd[time]` | The spread of a random coefficient. |
| `mean[time,income]` | How the mean of a random coefficient depends on a characteristic. |
| `corr[time,cost]` | The correlation of two random coefficients. |
| `node1<-time`, `node1 threshold`, `output<-node1` | The weights of an NN logit. |

## Checking in an editor

[nnlogit.schema.json](nnlogit.schema.json) is the spec's JSON Schema. Put a copy beside the spec:

```sh
nnlogit schema > nnlogit.schema.json
```

An editor that uses the YAML language server then completes keys and flags misspelt ones, once the
spec starts with this line:

```yaml
# yaml-language-server: $schema=nnlogit.schema.json
```

The schema knows keys and types only. `nnlogit check` also tests the names, expressions and data.
"""

# Model keys whose default is set by the utility, not by the settings.
_MODEL_DEFAULTS = {
    "nodes": f"{nn_logit.NODES} (nn1, nn2), {ann.NODES} (ann), {monotone.NODES} (monotone)",
    "penalty": f"{nn_logit.PENALTY} (nn1, nn2), 0 (ann), tuned (monotone)",
    "characteristic_penalty": "tuned",
}
_TYPES = {"boolean": "true or false", "integer": "whole number", "string": "text"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}
_HUGE = 1e9  # a bound that only guards against overflow is not shown


def pages() -> dict[str, str]:
    return {
        "cli.md": f"{_NOTICE}\n\n{_cli_page()}",
        "spec.md": f"{_NOTICE}\n\n{_spec_page()}",
        "nnlogit.schema.json": CliRunner().invoke(cli, ["schema"], catch_exceptions=False).stdout,
    }


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in [header, *rows]
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _codes(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _cli_page() -> str:
    commands = cli.commands.items()
    summaries = [(f"[{name}](#{name})", c.get_short_help_str(200)) for name, c in commands]
    tables = [(name, *(_codes(part.split()) for part in both)) for name, both in TABLES.items()]
    return _CLI.format(
        commands=_table(("command", "what it does"), summaries),
        sections="\n\n".join(part for pair in commands for part in _command(*pair)),
        tables=_table(("command", "`--table`", "`--table` with `--format csv`"), tables),
    )


def _command(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command, info_name=name)
    yield f"## {name}"
    yield f"```\nnnlogit {name} {' '.join(command.collect_usage_pieces(context))}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```\n{paragraph[2:]}\n```" if paragraph.startswith("\b") else paragraph
    records = [
        option.get_help_record(context)
        for option in command.params
        if isinstance(option, click.Option)
    ]
    if rows := [(f"`{usage}`", " ".join(text.split())) for usage, text in filter(None, records)]:
        yield _table(("option", "meaning"), rows)


def _spec_page() -> str:
    schema = json_schema()
    sections = _sections(schema, "", schema["$defs"])
    return _SPEC.format(example=EXAMPLE, sections="\n\n".join(sections))


def _sections(settings: Schema, path: str, definitions: Schema) -> Iterator[str]:
    """A table of these settings' keys, and then one for each group of settings inside them."""
    keys, is_model = settings["properties"], path == "models.NAME"
    rows = [
        [f"`{key}`", _type(node), _default(key, settings, is_model), node["description"]]
        + [_utilities(key)] * is_model
        for key, node in keys.items()
    ]
    yield f"## `{path}`" if path else "## Top level"
    yield _table(["key", "type", "default", "meaning"] + ["utilities"] * is_model, rows)
    for key, node in keys.items():
        for inner, name in dict.fromkeys(_references(node, f"{path}.{key}".lstrip("."))):
            yield from _sections(definitions[name], inner, definitions)


def _variants(node: Schema) -> list[Schema]:
    listed = node.get("anyOf") or node.get("oneOf")
    found = [part for one in listed for part in _variants(one)] if listed else [node]
    return [part for part in found if part.get("type") != "null"]


def _references(node: Schema, path: str) -> Iterator[tuple[str, str]]:
    for variant in _variants(node):
        if "$ref" in variant:
            yield path, variant["$ref"].rpartition("/")[2]
        elif isinstance(values := variant.get("additionalProperties"), dict):
            yield from _references(values, f"{path}.NAME")
        elif "items" in variant:
            yield from _references(variant["items"], path)


def _type(node: Schema) -> str:
    return " or ".join(dict.fromkeys(map(_one_type, _variants(node))))


def _one_type(node: Schema) -> str:
    kind = node.get("type")
    if "$ref" in node:
        return "keys below"
    if "enum" in node:
        return _codes(node["enum"])
    if kind == "array":
        return f"[{_type(node['items'])}, …]"
    if kind == "object":
        return f"{{name: {_type(node['additionalProperties'])}}}"
    if isinstance(kind, list):
        return "text"
    bounds = [
        f"{s} {node[key]:,.10g}" for key, s in _BOUNDS.items() if node.get(key, _HUGE) < _HUGE
    ]
    return f"{_TYPES.get(str(kind), kind)} {', '.join(bounds)}".strip()


def _default(key: str, settings: Schema, is_model: bool) -> str:
    if key in settings.get("required", ()):
        return "required"
    if is_model and key in _MODEL_DEFAULTS:
        return _MODEL_DEFAULTS[key]
    value = settings["properties"][key].get("default")
    return "" if value in (None, [], {}) else "`" + json.dumps(value).strip('"') + "`"


def _utilities(key: str) -> str:
    takers = utilities_with(key)
    return "all" if len(takers) in (0, len(SETTINGS)) else ", ".join(takers)


if __name__ == "__main__":
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
