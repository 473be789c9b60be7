"""The verdict's sentences on which answers hold."""

from collections.abc import Iterator, Sequence

from nnlogit_cli.analysis.answers.results import Answer, Status
from nnlogit_cli.text import listing

_MOST_NAMED = 3  # in one clause; the table has them all


def summary(answers: Sequence[Answer]) -> str:
    """Return which answers are settled, which depend on the model, and which are not measured.

    Elasticities and the shares of rivals are named only if the spec asks for nothing else.
    """
    principal = [answer for answer in answers if answer.is_principal] or answers
    return " ".join(_sentences(principal))


def _sentences(answers: Sequence[Answer]) -> Iterator[str]:
    def names(status: Status) -> list[str]:
        return [answer.name for answer in answers if answer.status == status]

    clauses = []
    if settled := names("settled"):
        clauses.append(f"settle {listing(settled, _MOST_NAMED)}")
    if rough := names("rough"):
        clauses.append(f"give {listing(rough, _MOST_NAMED)} only roughly")
    if dependent := names("depends on the model"):
        clauses.append(f"leave {listing(dependent, _MOST_NAMED)} depending on the model")
    if clauses:
        yield f"The data {'; they '.join(clauses)}."
    if unmeasured := [answer for answer in answers if not answer.measured]:
        subject = "They" if clauses else "The data"
        listed = listing([answer.name for answer in unmeasured], _MOST_NAMED)
        # A scenario's cause is more telling than a ratio's, since it names an alternative.
        example = next((answer for answer in unmeasured if answer.scenario), unmeasured[0])
        reasons = {answer.reason for answer in unmeasured}
        cause = example.reason if len(reasons) == 1 else f"for example, {example.reason}"
        yield f"{subject} do not measure {listed}: {cause}."
