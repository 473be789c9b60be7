"""The records of latent classes. They are apart from `latent_classes`, which is imported lazily."""

from nnlogit_cli.records import Omitted, record


@record
class LatentClass:
    """A class's share of the respondents, with its standard error."""

    name: str
    share: float
    se: float | None = None
    low: float | None = None  # the 95% interval
    high: float | None = None


@record
class ClassProbabilities:
    """The posterior class probabilities of a respondent or, if the data name none, of a case."""

    respondent: Omitted[str] = None
    case: Omitted[str] = None
    probability: dict[str, float]
