"""Refuses to guess whether money that raises utility is received or badly estimated.

Money is taken to be paid, but a wage is received. The sign of every willingness to pay depends on
which it is, and only the spec's `signs` can say.
"""

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest


def unstated_direction(name: str) -> str:
    """Return the message that asks for the sign of the money attribute."""
    return (
        f"{name} does not lower utility, and `signs` does not say which way it should go. Add "
        f"{name}: positive there if it is money that is received, and {name}: negative if it "
        "is paid"
    )


def require_stated_direction(data: ChoiceData, request: ModelRequest, fit: Fit) -> None:
    """Refuse a fit in WTP space in which money raises utility on average."""
    model, name = fit.model, str(request.money)
    position = [row.name for row in model.utility.parameters].index(name)
    on_money = model.coefficients(fit.theta)[:, position, None, None]
    if model.average(on_money, fit.theta, data).mean() > 0:
        raise EstimationError(f"{request.where}.space: {unstated_direction(name)}.")
