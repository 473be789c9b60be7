"""What is reported of latent classes. It stands apart from their analysis, which loads on use."""

from nnlogit_cli.records import Omitted, record


@record
class LatentClass:
    name: str
    share: float  # of the respondents
    se: float | None = None
    low: float | None = None  # the 95% interval
    high: float | None = None


@record
class ClassProbabilities:
    """One respondent's chance of each class, given their choices; with none named, one case's."""

    respondent: Omitted[str] = None
    case: Omitted[str] = None
    probability: dict[str, float]
