"""The `nnlogit init` command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import DEFAULT_SPEC, say

if TYPE_CHECKING:
    from pathlib import Path

EXAMPLES = ("giveway", "travelmode", "commuter", "fares", "coffee")


@click.command("init")
@click.argument("file", required=False, type=options.UserPath(exists=True, dir_okay=False))
@click.option(
    "--choice", metavar="COLUMN", help="The column of choices or counts, if the guess is wrong."
)
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number.")
@click.option(
    "--example",
    type=click.Choice(EXAMPLES, case_sensitive=False),
    metavar="NAME",
    help=f"Copy a bundled spec and its data: {', '.join(EXAMPLES)}.",
)
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    default=DEFAULT_SPEC,
    show_default=True,
    help="The spec to write.",
)
def command(
    file: str | None, choice: str | None, sheet: str | None, example: str | None, output: str
) -> None:
    """Draft a spec for a data file, or copy an example.

    It guesses the layout, choice, alternatives and variables of FILE from its names and values,
    and marks each guess. Variables that would spoil a first fit become comments that say why. It
    never overwrites a file.
    """
    import shlex
    from pathlib import Path

    from nnlogit_cli.files import check_target

    if bool(file) == bool(example):
        raise click.UsageError("Give either a data FILE or --example NAME.")
    if example and (choice or sheet):
        raise click.UsageError("--choice and --sheet go with a data FILE, not with --example.")
    if output == "-":
        raise click.UsageError("--output takes a file, since the data's path is relative to it.")
    target = Path(output)
    check_target(target, overwrite=False)
    if example:
        _copy_example(example, target)
    else:
        _write_draft(Path(str(file)), target, choice, sheet)
    argument = "" if target == Path(DEFAULT_SPEC) else f" {shlex.quote(output)}"
    say(f"Next: `nnlogit check{argument}`, then `nnlogit fit{argument}`.")


def _write_draft(file: Path, target: Path, choice: str | None, sheet: str | None) -> None:
    """Guess a spec for the data file, write it to `target`, and say what was guessed."""
    import os

    from nnlogit_cli.drafting.guessing import guess
    from nnlogit_cli.drafting.writing import as_yaml
    from nnlogit_cli.files import write_atomically
    from nnlogit_cli.paths import relative_text
    from nnlogit_cli.reading.sources import read_table
    from nnlogit_cli.text import listing, plural

    draft = guess(read_table(file, None, sheet), choice)
    data_path = relative_text(target.parent, file)
    if file.is_absolute() and data_path.startswith(os.pardir):
        data_path = str(file)  # outside the spec's folder, an absolute path stays absolute
    write_atomically(target, as_yaml(draft, file.name, data_path, sheet).encode())

    used = [variable for variable in draft.variables if not variable.objection]
    left_out = [variable.name for variable in draft.variables if variable.objection]
    attribute_count = sum(variable.is_attribute for variable in used)
    alternatives = plural(len(draft.options), "alternative")
    if not draft.is_listed:
        alternatives = f"up to {alternatives}"
    say(
        f"Wrote {target}: {draft.data['layout'].value} data, {plural(len(draft.choice), 'case')}, "
        f"{alternatives}, {plural(attribute_count, 'attribute')} and "
        f"{plural(len(used) - attribute_count, 'characteristic')}. Read its guesses."
    )
    if left_out:
        say(f"Left out, each with its reason: {listing(left_out)}.")
    say(*(f"Check: {warning}." for warning in dict.fromkeys(draft.doubts)))


def _copy_example(name: str, target: Path) -> None:
    """Copy a bundled spec to `target`, with its data beside it unless they are there already."""
    from nnlogit_cli.errors import InputError
    from nnlogit_cli.files import bundled, check_target, write_atomically
    from nnlogit_cli.spec.load import load_spec

    spec = bundled("configs", f"{name}.yaml")
    data_path = str(load_spec(spec).data.path)
    data_file = spec.parent / data_path
    content = data_file.read_bytes()
    copy = target.with_name(data_file.name)
    if copy == target:
        raise InputError(f"{target} is the name of the example's data. Give the spec another.")
    is_new = not (copy.is_file() and copy.read_bytes() == content)
    if is_new:
        check_target(copy, overwrite=False)
        write_atomically(copy, content)
    try:
        write_atomically(target, spec.read_bytes().replace(data_path.encode(), copy.name.encode()))
    except BaseException:
        if is_new:  # write both files or neither
            copy.unlink()
        raise
    say(f"Wrote {target} and {copy}." if is_new else f"Wrote {target}, for the existing {copy}.")
