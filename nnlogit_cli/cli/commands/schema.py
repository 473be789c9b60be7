"""The `nnlogit schema` command."""

import click


@click.command("schema")
def command() -> None:
    """Print the spec's JSON Schema, for an editor."""
    import json

    from nnlogit_cli.spec.load import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
