"""The `nnlogit completion` command."""

import click


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script for tab completion in a shell.

    \b
    bash, in ~/.bashrc:   eval "$(nnlogit completion bash)"
    zsh, in ~/.zshrc:     eval "$(nnlogit completion zsh)"
    fish, in config.fish: nnlogit completion fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "nnlogit", "_NNLOGIT_COMPLETE").source())
