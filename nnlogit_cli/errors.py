"""Errors that users can act on. Each says where, what and what to do."""


class NnlogitError(Exception):
    """The base of all errors for users. It holds one or more distinct problems, a line each."""

    exit_status = 2

    def __init__(self, *problems: str) -> None:
        super().__init__(*dict.fromkeys(problems))

    def __str__(self) -> str:
        return "\n".join(self.args)


class InputError(NnlogitError):
    """A bad spec, data file or option."""


class EstimationError(NnlogitError):
    """A model that has no estimate on these data."""

    exit_status = 3


def refuse(problems: list[str]) -> None:
    """Raise an `InputError` with all the problems gathered so far, if there are any."""
    if problems:
        raise InputError(*problems)
