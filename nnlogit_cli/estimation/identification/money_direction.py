"""Money is taken to be paid. If it raises utility, it is either received, as a wage is, or badly
estimated, and the sign of every willingness to pay depends on which. Only `signs` can say."""

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest


def unstated_direction(name: str) -> str:
    return (
        f"{name} does not lower utility, and `signs` does not say which way it should go. Add "
        f"{name}: positive there if it is money that is received, and {name}: negative if it "
        "is paid"
    )


def require_stated_direction(data: ChoiceData, request: ModelRequest, fit: Fit) -> None:
    """For a fit in WTP space, whose parameters take their signs from that of money."""
    model, name = fit.model, str(request.money)
    position = [row.name for row in model.utility.parameters].index(name)
    on_money = model.coefficients(fit.theta)[:, position, None, None]
    if model.average(on_money, fit.theta, data).mean() > 0:
        raise EstimationError(f"{request.where}.space: {unstated_direction(name)}.")
